"""The parts of the instructions that few requests need. Each has its text in a file of its name, beside this one."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Topic:
    name: str
    #: All that the model knows of it until it is open.
    covers: str
    #: The operations that are offered only while it is open.
    actions: tuple[str, ...] = ()
    #: Matches the start of a word that opens it at once. That only saves a call, so English is enough.
    cues: str

    @property
    def text(self) -> str:
        return Path(__file__).with_name(f"{self.name}.md").read_text(encoding="utf-8")

    def is_mentioned_in(self, text: str) -> bool:
        return bool(re.search(rf"\b({'|'.join([self.cues, *self.actions])})", text, re.IGNORECASE))


TOPICS = (
    Topic(
        name="screens",
        covers="a list's columns, filters, order and totals, saved views, form sections, read-only screens, boards, "
        "calendars, reports and charts, and the order of attributes or values",
        actions=("set_views", "update_views", "set_saved_view", "set_report", "rename_report", "reorder"),
        cues=r"views?\b|screen|column|filter|sort|search|section|board|kanban|calendar|report|chart|graph|dashboard"
        r"|home page|reorder|read.only|(in|on|under|to) the (\w+ )?(list|form)\b",
    ),
    Topic(
        name="automations",
        covers="steps after a create, change or delete, on a button or on a schedule: setting values, creating "
        "records, webhooks, emails and agents",
        actions=("set_automation",),
        cues=r"automat|button|schedul|webhook|notif|remind|alert|send|e?mail (the|them|me|us)\b|when(ever)?\b"
        r"|every (day|morning|night|week|month|\w+day)|daily|weekly|monthly",
    ),
    Topic(
        name="reshaping",
        covers="moving existing values: text to a managed list or an enumeration, attributes to or from a child "
        "entity, and a `many` to a linking entity",
        actions=("make_enumeration",),
        cues=r"mov(e|ing)\b|turn|convert|split|extract|normali[sz]|(its|their) own|separate|free.text|drop.?down"
        r"|(pick|choose|select|chosen|picked)\w* from|(managed|fixed|shared|proper|a) list|enum|keep (the|all|what)"
        r"|get rid of|one list|several|more than one|instead of|linking|look.?up|per link|on each link",
    ),
    Topic(
        name="product",
        covers="how restoring, undo, import, export, users, the API and backups work, and what the product lacks",
        cues=r"how (do|can)|where (do|can|is)|can (i|we)\b|import|export|excel|spreadsheet|back ?up|api\b|token|trash",
    ),
)

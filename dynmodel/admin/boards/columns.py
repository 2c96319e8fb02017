"""A board's columns and cards, as its template draws them."""

from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString
from django.utils.text import Truncator, capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.listing.address import BadAddressError
from dynmodel.admin.screens import access_of
from dynmodel.admin.tabs import OpenTab
from dynmodel.admin.values import record_name, value_html
from dynmodel.admin.values.drawing import EMPTY, MAX_CUT_LENGTH
from dynmodel.records.boards import Board, Column, Stack
from dynmodel.records.queries import is_record_id
from dynmodel.records.rules.locked import find_locks
from dynmodel.schema.formulas.syntax import spell_name
from dynmodel.storage.classes.entity_class import Record

#: A column shows so many cards at first, and so many more each time.
CARDS_PER_STEP = 20
MAX_CARDS = 200
_MAX_DETAILS = 5
_MAX_PAGE = 1_000_000


@dataclass(frozen=True)
class Card:
    key: int
    name: str
    url: str
    #: The key of its value, by which a move tells that somebody else has been quicker.
    source: str
    details: list[tuple[str, SafeString]]
    is_movable: bool
    is_locked: bool


@dataclass(frozen=True)
class DrawnColumn:
    column: Column
    cards: list[Card]
    has_more: bool
    #: How many cards "Show more" asks for. None once only the list can show more.
    next_limit: int | None
    list_url: str | None
    add_url: str | None


class BoardPage:
    def __init__(self, tab: OpenTab) -> None:
        """Raises BadAddressError."""
        self.tab, self.access = tab, access_of(tab.request)
        self.board, self.records = Board(self.access, tab.screens.entity_class, tab.field), tab.selection.queryset
        page = tab.request.GET.get("page", "1")
        if not (is_record_id(page) and 1 <= int(page) <= _MAX_PAGE):
            raise BadAddressError(_("The board has no such page."), "page")
        self.page = int(page)
        self.columns, self.has_next = self.board.columns(self.records, self.page)

    def counts(self) -> dict[Column, int]:
        return self.board.counts(self.records, self.columns)

    def context(self) -> dict[str, Any]:
        tab, limits = self.tab, self._limits()
        including = tab.request.GET.get("_including", "")
        stacks = self.board.stacks(self.records, limits, int(including) if is_record_id(including) else None)
        cards = self._cards([record for stack in stacks.values() for record in stack.records])
        return {
            "by": capfirst(tab.field.field.verbose_name),
            "basis": self.board.basis,
            "columns": [
                self._drawn(column, stack, limits[column], cards)
                for column, stack in stacks.items()
                if stack.records or column.kind != "hidden"
            ],
            "is_computed": not tab.field.is_column or bool(tab.field.attribute.on_save),
            "counts_url": tab.url("board_counts"),
            "move_url": tab.screens.list_url("board_move"),
            "undo_url": tab.screens.list_url("board_undo"),
            "previous_url": self.page > 1 and tab.url(page=self.page - 1),
            "next_url": self.has_next and tab.url(page=self.page + 1),
        }

    def _limits(self) -> dict[Column, int]:
        """Each `_shown` is a number, a colon and the key of a column that has been made longer."""
        pairs = (text.partition(":") for text in self.tab.request.GET.getlist("_shown"))
        asked = {key: int(number) for number, _colon, key in pairs if is_record_id(number)}
        return {each: max(CARDS_PER_STEP, min(asked.get(each.key, 0), MAX_CARDS)) for each in self.columns}

    def _cards(self, records: list[Record]) -> dict[int, Card]:
        tab, access, entity_class = self.tab, self.access, self.board.entity_class
        may_move = tab.takes_input and tab.screens.may(tab.request, "change")
        allowed = access.allowed_among("change", entity_class, [each.pk for each in records]) if may_move else set()
        locks = find_locks(access.state, access.givens, entity_class, allowed)
        fields = [each for at, each in enumerate(tab.details()) if at < _MAX_DETAILS or each.attribute.accept]

        def card(record: Record) -> Card:
            values = ((each, value_html(access, each, record, links=False)) for each in fields)
            return Card(
                key=record.pk,
                name=Truncator(record_name(access, record)).chars(MAX_CUT_LENGTH),
                url=tab.record_url(record.pk),
                source=self.board.key_of_card(record),
                details=[(capfirst(each.field.verbose_name), html) for each, html in values if html is not EMPTY],
                is_movable=record.pk in allowed and record.pk not in locks,
                is_locked=record.pk in locks,
            )

        return {each.pk: card(each) for each in records}

    def _drawn(self, column: Column, stack: Stack, limit: int, cards: dict[int, Card]) -> DrawnColumn:
        is_open = column.kind != "hidden"
        return DrawnColumn(
            column=column,
            cards=[cards[each.pk] for each in stack.records],
            has_more=stack.has_more,
            next_limit=limit + CARDS_PER_STEP if limit < MAX_CARDS else None,
            list_url=self.tab.list_url(self._formula(column.value)) if is_open else None,
            add_url=self.tab.add_url(column.value) if is_open and self.tab.may_add else None,
        )

    def _formula(self, value: Any) -> str:
        name = spell_name(self.tab.field.attribute.name)
        if value is None:
            return f"{name} is null"
        text = str(value).replace("'", "''")
        return f"{name} = {text}" if isinstance(value, int) else f"{name} = '{text}'"

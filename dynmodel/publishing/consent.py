"""What a caller has agreed to, and whether that covers a finding as it is now."""

from collections.abc import Collection, Iterable, Mapping
from math import inf
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from dynmodel.schema import Finding


class Confirmation(BaseModel):
    """Accepts a finding for as long as it affects at most `rows` records. Null suits a finding that has no count."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    rows: Annotated[StrictInt, Field(ge=0)] | None


#: True accepts everything, and a plain id accepts its finding whatever the count. A mapping is read as a Confirmation.
Consent = bool | Collection[str | Confirmation | Mapping[str, Any]]


def accepted_rows(confirm: Consent) -> dict[str, float]:
    """The most records that are accepted for each id that is named, in the order given."""
    limits: dict[str, float] = {}
    items = () if isinstance(confirm, bool) else [confirm] if isinstance(confirm, str) else confirm or ()
    for item in items:
        if isinstance(item, str):
            limits[item] = inf
        else:
            confirmation = Confirmation.model_validate(item)
            limits[confirmation.id] = max(limits.get(confirmation.id, 0), confirmation.rows or 0)
    return limits


def unconfirmed(findings: Iterable[Finding], confirm: Consent) -> list[Finding]:
    if confirm is True:
        return []
    limits = accepted_rows(confirm)
    return [each for each in findings if (each.rows or 0) > limits.get(each.id, -1)]


def format_confirmation(finding_id: str, rows: int | None) -> str:
    """The form that a Confirmation has in a form field or on a command line."""
    return f"{finding_id}={rows or 0}"


def parse_confirmation(text: str) -> str | Confirmation:
    """Reads `ID=ROWS`. Any other text is a plain id."""
    key, _, rows = text.rpartition("=")
    is_counted = key and rows.isascii() and rows.isdigit() and len(rows) < 20
    return Confirmation(id=key, rows=int(rows)) if is_counted else text

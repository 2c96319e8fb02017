"""The bodies that the page's script sends."""

from typing import Annotated
from uuid import UUID

from pydantic import BaseModel, Field

#: In one paste, and in one "Edit selected".
MAX_ROWS = 1000


class Edit(BaseModel):
    text: str
    #: What the user has picked from a list: the uid of an enum's value, or the ids of records of `target`.
    keys: list[str] | None = None
    target: str | None = None
    #: The fingerprint of the value that the user was shown.
    seen: str | None = None
    #: Whether the text comes from another program, whose way to write numbers is unknown.
    pasted: bool = False


class RowEdit(BaseModel):
    #: None for a new record.
    id: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    #: By attribute uid.
    cells: dict[str, Edit]


class Write(BaseModel):
    """Either `rows` to save, or a change set to undo."""

    #: The same in a request that is sent again.
    key: str
    #: Who had opened the page, and in which time zone.
    user: str
    zone: str = ""
    rows: list[RowEdit] = []
    undo: UUID | None = None

"""The comment by which an editor's text names its sample records.

So they go wherever the text goes: through a draft, Undo, Discard and carrying edits over, and into another browser.
"""

import re
from uuid import UUID

_WORDS = "# Publishing adds the sample records "
_LINE = re.compile(rf"^{_WORDS}([0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})[ \t]*(?:\r?\n|\Z)", re.MULTILINE)


def samples_named(text: str) -> UUID | None:
    found = _LINE.search(text) if _WORDS in text else None
    return UUID(found[1]) if found else None


def with_samples(text: str, samples_id: UUID | None) -> str:
    """The text, naming these sample records and no others."""
    rest = _LINE.sub("", text) if _WORDS in text else text
    return f"{_WORDS}{samples_id}\n" + rest.removeprefix("\ufeff") if samples_id else rest

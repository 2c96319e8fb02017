"""Alphabetical order: the Unicode Collation Algorithm, with no language's own rules."""

from bisect import bisect_left
from functools import cache
from typing import Any
from unicodedata import normalize

from django.db.models import Func, TextField
from pyuca import Collator

from dynmodel.storage.text.server import ROOT_COLLATION, has_icu


class Alphabetical(Func):
    """A text expression, or a field's name, as `order_by` takes it: `Alphabetical("name").desc(nulls_last=True)`.

    It is empty where the text is, and equal only for equal texts. It is for ordering alone, and is not the text.
    """

    arity = 1
    function = "dynmodel_sort_key"
    output_field = TextField()

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        sql, params = compiler.compile(self.get_source_expressions()[0])
        if has_icu(connection):
            return f'(({sql}) COLLATE "{ROOT_COLLATION}")', params
        return f"(lower({sql}) || chr(1) || ({sql}))", (*params, *params)


@cache
def _collator() -> Any:
    return Collator()


class _Level(dict[int, str]):
    """For `str.translate`: each character's weights at one level, as bytes in Latin-1. Filled as they are met.

    A weight that an ASCII character has is one even byte, so that `bytes.translate` can weigh most texts. Any other
    is the odd byte that lies between its neighbours among those, and then the weight itself.
    """

    def __init__(self, level: int) -> None:
        self._level = level
        self._short = sorted({weight for code in range(128) for weight in self._weights(code)})
        self.ascii = bytes(ord(self[code] or "\0") for code in range(128)).ljust(256)
        #: Control characters weigh nothing.
        self.ignored = bytes(code for code in range(128) if not self[code])

    def _weights(self, code: int) -> list[int]:
        elements = _collator().collation_elements(normalize("NFD", chr(code)))
        return [element[self._level] for element in elements if element[self._level]]

    def _spell(self, weight: int) -> str:
        rank = bisect_left(self._short, weight)
        return chr(2 * rank + 2) if weight in self._short else chr(2 * rank + 1) + weight.to_bytes(2).decode("latin-1")

    def __missing__(self, code: int) -> str:
        self[code] = found = "".join(map(self._spell, self._weights(code)))
        return found


@cache
def _levels() -> list[_Level]:
    """Letters decide first, then accents, then case."""
    return [_Level(level) for level in range(3)]


def sort_key(text: str) -> bytes:
    """The same order for `sorted`. Weighing a character at a time is many times faster than the library's own key."""
    raw = text.encode()
    if text.isascii():
        keys = [raw.translate(level.ascii, level.ignored) for level in _levels()]
    else:
        composed = normalize("NFC", text)
        keys = [composed.translate(level).encode("latin-1") for level in _levels()]
    return b"\0".join((*keys, raw))

"""Text files in the encodings that editors and spreadsheets save."""

import codecs
import re
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path

from dynmodel.errors import InvalidArgumentError

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CHUNK = 2**20
#: No western language has four such letters in a row, or these pairs, which are UTF-8.
_NOT_WESTERN = re.compile(rb"[\xa1-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80|[\x81\x8d\x8f\x90\x9d]|(?:\x83.){2}")


def marked_encoding(start: bytes) -> str | None:
    return next((name for mark, name in _MARKS if start.startswith(mark)), None)


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    encoding: str
    notes: tuple[str, ...] = ()

    @classmethod
    def at(cls, name: str, path: Path, fallback: str | None) -> "TextFile":
        """Unicode is recognised. Anything else is `fallback`, or Windows-1252 if it reads as that."""
        with path.open("rb") as stream:
            start = stream.read(4096)
        if encoding := marked_encoding(start) or _unmarked_utf16(start):
            return cls(name, path, encoding)
        if _is_utf8(path):
            return cls(name, path, "utf-8")
        if fallback:
            return cls(name, path, fallback)
        with path.open("rb") as stream:
            if any(map(_NOT_WESTERN.search, iter(lambda: stream.read(_CHUNK), b""))):
                raise _undecodable(name, "UTF-8, UTF-16 or Windows-1252")
        return cls(name, path, "cp1252", ("It is not UTF-8, so it is read as Windows-1252. Check the accents.",))

    def lines(self) -> Generator[str, None, None]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as stream:
                yield from stream
        except UnicodeError:
            raise _undecodable(self.name, self.encoding) from None

    def read(self) -> str:
        return "".join(self.lines())


def _unmarked_utf16(start: bytes) -> str | None:
    even, odd = start[::2].count(0), start[1::2].count(0)
    return None if max(even, odd) <= len(start) // 8 else "utf-16-le" if odd > even else "utf-16-be"


def _is_utf8(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            while stream.read(_CHUNK):
                pass
    except UnicodeError:
        return False
    return True


def _undecodable(name: str, tried: str) -> InvalidArgumentError:
    message = f"{name} is not {tried} text throughout. Save it as UTF-8, or name its encoding, such as cp1251."
    return InvalidArgumentError(message, fields={"encoding": [message]})

"""Text files in the encodings that editors and spreadsheets save."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice, zip_longest
from pathlib import Path

from charset_normalizer import from_bytes

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import quote

_BLOCK = 2**16
_SAMPLE = 2**12
#: Hardly any western table shows more disorder than this as Windows-1252, and hardly any in another script less.
_THRESHOLD = 0.4
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
#: Two or more bytes beyond ASCII, with the letters around them. A lone one, such as £, tells no encoding from another.
_PHRASE = re.compile(rb"[\w \xa0]{0,4}(?:[\x80-\x9f\xa1-\xff][\w \xa0]{0,4}){2,40}")
_FENCE = re.compile(r"(```|~~~)[\w -]{0,20}\s*")


@dataclass(frozen=True)
class TextFile:
    name: str
    path: Path
    encoding: str
    notes: tuple[str, ...] = ()

    @classmethod
    def at(cls, name: str, path: Path, named: str | None) -> "TextFile":
        """`named` overrules the guess, unless the file is plainly Unicode. So one name serves a mixed set of files."""
        with path.open("rb") as stream:
            start = stream.read(_SAMPLE)
        # A stray zero byte must not put UTF-16 to the library, since nearly any bytes read as Chinese in that.
        if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or start.count(0) > len(start) // 8:
            whole_characters = start[: start.rfind(0) // 2 * 2 + 2] or start
            if wide := _detect(whole_characters, "utf_16", "utf_32", "utf_16_le", "utf_16_be") or named:
                return cls(name, path, wide)
            raise _refusal(f"{name}: Its encoding is unclear.", "utf-16-le")
        # The library has no say on UTF-8, since it takes some for Windows-1252.
        are_utf8 = {not _NOT_UTF8.search(line) for line in _lines_beyond_ascii(path)}
        if all(are_utf8) or start.startswith(BOM_UTF8):
            return cls(name, path, "utf-8")
        if named:
            return cls(name, path, named)
        phrases = list(dict.fromkeys(islice(_phrases(path), 1000)))
        # The library overlooks disorder in a text of a few words, so they are repeated. An empty sample passes.
        if any(are_utf8) or not _detect(b"\n".join(phrases * 4), "cp1252"):
            # Reading it finds the line to name in the refusal.
            return cls(name, path, "utf-8")
        first = next(_lines_beyond_ascii(path)).encode(errors="surrogateescape").decode("cp1252", errors="replace")
        word = next(filterfalse(str.isascii, re.split(r'[\t\n,;|"]', first)))
        note = f"It is not UTF-8, so it is read as Windows-1252, which gives {quote(word)}."
        return cls(name, path, "cp1252", (f"{note} If that is wrong, name its encoding.",))

    def lines(self) -> Generator[str, None, None]:
        """A Markdown fence around the whole text, as copied from a chat, gives empty lines."""
        try:
            with self.path.open(encoding=self.encoding, newline="") as stream:
                line = stream.readline().removeprefix("\ufeff")
                while line.isspace():
                    yield line
                    line = stream.readline()
                if fence := _FENCE.fullmatch(line):
                    yield "\n"
                    yield from ("\n" if each.rstrip() == fence[1] else each for each in stream)
                else:
                    yield line
                    yield from stream
        except UnicodeError:
            raise self._undecodable() from None

    def read(self) -> str:
        return "".join(self.lines())

    def _undecodable(self) -> InvalidArgumentError:
        place = self.name
        with (
            suppress(UnicodeError),
            self.path.open(encoding=self.encoding, errors="replace") as marked,
            self.path.open(encoding=self.encoding, errors="ignore") as dropped,
        ):
            lines = enumerate(zip_longest(marked, dropped), start=1)
            place += next((f", line {number}" for number, (one, other) in lines if one != other), "")
        return _refusal(f"{place}: This is not {self.encoding} text.", "cp1251")


def _refusal(cause: str, example: str) -> InvalidArgumentError:
    message = f"{cause} Save it as UTF-8, or name its encoding, such as {example}."
    return InvalidArgumentError(message, fields={"encoding": [message]})


def _detect(sample: bytes, *encodings: str) -> str | None:
    """The one in which the sample reads best, or None if it is disorderly in all."""
    best = from_bytes(
        sample[:_SAMPLE], steps=1, chunk_size=_SAMPLE, threshold=_THRESHOLD, cp_isolation=list(encodings)
    ).best()
    return None if best is None else best.encoding.replace("_", "-")


def _lines_beyond_ascii(path: Path) -> Iterator[str]:
    """As UTF-8, with a surrogate for each byte that is not. A long line comes in parts, so memory stays flat."""
    with path.open(encoding="utf-8", errors="surrogateescape") as stream:
        yield from filterfalse(str.isascii, iter(partial(stream.readline, _BLOCK), ""))


def _phrases(path: Path) -> Iterator[bytes]:
    """All that tells of the encoding. In a whole table, the library would lose it among the numbers."""
    for line in _lines_beyond_ascii(path):
        yield from _PHRASE.findall(line.encode(errors="surrogateescape"))

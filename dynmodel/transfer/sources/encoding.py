"""Text files in the encodings that editors and spreadsheets save."""

import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse, islice, zip_longest
from pathlib import Path

import chardet

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import quote

#: With more to choose from, chardet takes some short western texts for another script.
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_SAMPLE_BLOCKS, _BLOCK_BYTES = 64, 4096
#: What Windows-1252 makes of another script, or of UTF-8 with a stray byte. It would be stored without an error.
_GARBLED = re.compile(rb"[\xa1-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80|(?:\x83.){2}")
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
        sample = _sample(path)
        guess = chardet.detect(sample, include_encodings=("ascii", "cp1252", *_UNICODE), compat_names=False)
        if (encoding := guess["encoding"]) in _UNICODE:
            return cls(name, path, encoding.removesuffix("-sig"))
        if sample.isascii():
            return cls(name, path, "utf-8")
        if named:
            return cls(name, path, named)
        if encoding is None or _GARBLED.search(sample):
            # Reading it finds the line to name in the refusal.
            return cls(name, path, "utf-8")
        cell = next(filterfalse(str.isascii, re.split(r'[\t\r\n,;|"]', sample.decode("cp1252", errors="replace"))))
        note = f"It is not UTF-8, so it is read as Windows-1252, which gives {quote(cell)}."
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
        message = f"{place}: This is not {self.encoding} text. Save it as UTF-8, or name its encoding, such as cp1251."
        return InvalidArgumentError(message, fields={"encoding": [message]})


def _sample(path: Path) -> bytes:
    """The start, and what is beyond ASCII. The first accent may stand far down in a large file."""
    with path.open("rb") as stream:
        blocks = iter(partial(stream.read, _BLOCK_BYTES), b"")
        return next(blocks, b"") + b"".join(islice((each for each in blocks if not each.isascii()), _SAMPLE_BLOCKS))

"""The parts of an XLSX archive, for what the workbook library does not pass on."""

import posixpath
import re
from collections.abc import Iterator
from functools import reduce
from html import unescape
from typing import IO
from zipfile import ZipFile

WORKBOOK = "xl/workbook.xml"

_MAX_PART_BYTES = 20_000_000


def column_position(letters: bytes) -> int:
    return reduce(lambda at, code: at * 26 + code % 32, letters, 0) - 1


def tags(name: str, text: str) -> Iterator[dict[str, str]]:
    """The attributes of each element of that name."""
    for tag in re.findall(rf"<(?:\w+:)?{name}\s([^<>]*)>", text):
        yield {key: unescape(value) for key, _, value in re.findall(r"""\b(\w+)=(["'])(.*?)\2""", tag)}


def _plain(name: str) -> str:
    """Names have no letter case, and some programs on Windows write them with backslashes."""
    return name.replace("\\", "/").lstrip("/").lower()


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._parts = archive, {_plain(each.filename): each for each in archive.infolist()}

    def __contains__(self, name: str) -> bool:
        return _plain(name) in self._parts

    def open(self, name: str) -> IO[bytes]:
        return self._archive.open(self._parts[_plain(name)])

    def text(self, name: str) -> str:
        """Empty if there is no such part."""
        if name not in self:
            return ""
        with self.open(name) as part:
            return part.read(_MAX_PART_BYTES).decode(errors="replace")

    def targets(self, name: str) -> dict[str | None, str]:
        """What a part points at, by the id that it uses for each."""
        folder, file = posixpath.split(name)
        links = tags("Relationship", self.text(f"{folder}/_rels/{file}.rels"))
        return {each.get("Id"): each.get("Target", "") for each in links}

    def sheets(self) -> dict[str, str]:
        """The name of each sheet's part, by its title."""
        parts = {key: posixpath.join("xl", target.replace("\\", "/")) for key, target in self.targets(WORKBOOK).items()}
        found = {each.get("name", ""): parts.get(each.get("id"), "") for each in tags("sheet", self.text(WORKBOOK))}
        return {title: part for title, part in found.items() if part in self}

"""The number formats that change what a cell means to its reader. The workbook library does not pass them on."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from html import unescape
from zipfile import ZipFile

_MAX_PART_BYTES = 20_000_000
_BUILT_IN_PERCENT = {"9": "0%", "10": "0.00%"}
_STYLED_NUMBER = re.compile(rb"""<(?:\w+:)?c r=["']([A-Z]{1,3})\d+["'] s=["'](\d+)["'](?: t=["']n["'])?>""")


@dataclass
class Formats:
    """By a column's position in its sheet."""

    #: The digits that whole numbers are filled up to with zeros, as for a postcode.
    padded: dict[int, int] = field(default_factory=dict)
    #: The percent and currency signs that are shown beside the numbers.
    signs: dict[int, set[str]] = field(default_factory=dict)
    #: The columns whose moments are shown with "UTC" after them, as an export writes them.
    in_utc: set[int] = field(default_factory=set)


def column_position(letters: bytes) -> int:
    return reduce(lambda at, code: at * 26 + code % 32, letters, 0) - 1


def read_formats(archive: ZipFile) -> dict[str, Formats]:
    """By sheet name."""
    styles = _text(archive, "xl/styles.xml")
    codes = _BUILT_IN_PERCENT | {each.get("numFmtId"): each.get("formatCode", "") for each in _tags("numFmt", styles)}
    used = _tags("xf", styles.partition("cellXfs")[2].partition("cellXfs>")[0])
    by_style = {b"%d" % at: codes[each["numFmtId"]] for at, each in enumerate(used) if each.get("numFmtId") in codes}
    telling = {
        style: code for style, code in by_style.items() if re.fullmatch("00+", code) or _signs(code) or _says_utc(code)
    }
    links = _tags("Relationship", _text(archive, "xl/_rels/workbook.xml.rels"))
    parts = {each.get("Id"): f"xl/{each.get('Target', '').removeprefix('/xl/')}" for each in links}
    return {
        each.get("name", ""): _of_sheet(archive, parts[each.get("id")], telling)
        for each in _tags("sheet", _text(archive, "xl/workbook.xml"))
        if telling and parts.get(each.get("id")) in archive.namelist()
    }


def _of_sheet(archive: ZipFile, name: str, codes: dict[bytes, str]) -> Formats:
    formats, overlap = Formats(), b""
    with archive.open(name) as part:
        while chunk := part.read(2**20):
            for letters, style in set(_STYLED_NUMBER.findall(overlap + chunk)):
                if (code := codes.get(style)) and _signs(code):
                    formats.signs.setdefault(column_position(letters), set()).update(_signs(code))
                elif code and _says_utc(code):
                    formats.in_utc.add(column_position(letters))
                elif code:
                    formats.padded[column_position(letters)] = min(len(code), 30)
            overlap = chunk[-100:]
    return formats


def _signs(code: str) -> set[str]:
    # `[$€-407]` is a euro sign, and `[$-409]` only a language.
    return set(re.findall("[%$€£¥]", code.replace("[$", "[")))


def _says_utc(code: str) -> bool:
    # A program that saves the workbook again may escape each letter instead of quoting the word.
    return "UTC" in code.replace("\\", "")


def _text(archive: ZipFile, name: str) -> str:
    if name not in archive.namelist():
        return ""
    with archive.open(name) as part:
        return part.read(_MAX_PART_BYTES).decode(errors="replace")


def _tags(name: str, text: str) -> Iterator[dict[str, str]]:
    for tag in re.findall(rf"<(?:\w+:)?{name}\s([^<>]*)>", text):
        yield {key: unescape(value) for key, value in re.findall(r'\b(\w+)="([^"]*)"', tag)}

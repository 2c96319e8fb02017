"""The number formats that change what a cell means to its reader. The workbook library does not pass them on."""

import re
from dataclasses import dataclass, field

from dynmodel.transfer.sources.package import Package, column_position, tags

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


def telling_formats(package: Package) -> dict[bytes, str]:
    """The codes of those formats, by the number of the style that has each."""
    styles = package.text("xl/styles.xml")
    codes = _BUILT_IN_PERCENT | {each.get("numFmtId"): each.get("formatCode", "") for each in tags("numFmt", styles)}
    used = tags("xf", styles.partition("cellXfs")[2].partition("cellXfs>")[0])
    by_style = {b"%d" % at: codes[each["numFmtId"]] for at, each in enumerate(used) if each.get("numFmtId") in codes}
    return {
        style: code for style, code in by_style.items() if re.fullmatch("00+", code) or _signs(code) or _says_utc(code)
    }


def read_formats(package: Package, name: str, codes: dict[bytes, str]) -> Formats:
    formats, overlap = Formats(), b""
    with package.open(name) as part:
        while codes and (chunk := part.read(2**20)):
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

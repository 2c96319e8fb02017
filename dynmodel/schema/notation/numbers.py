"""Numbers with decimal commas, thousands separators, currency signs and accountants' negatives."""

import re
import unicodedata
from decimal import Decimal

from dynmodel.schema.notation.formats import DecimalMark, Number

_UNIT = r"(?:US|[ACR])?\$|[£¥¢\u20a0-\u20bf%]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr\.?|zł|Kč"
_DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_UNIT})? ?(?P<inner>-?)(?P<digits>[0-9.,][0-9.,' ]*?)"
    rf"(?P<exponent>[eE][-+]?[0-9]{{1,3}})?(?P<minus>-?) ?(?P<after>{_UNIT})?"
)
_SAME = str.maketrans("\u2212\u2013\u2019", "--'")


def _digits(point: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>[{group}' ])[0-9]{{3}}(?:(?P=gap)[0-9]{{3}})*"
    indian = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}" if group == "," else "(?!)"
    return re.compile(rf"(?P<whole>[0-9]*|{grouped}|{indian})(?:[{point}](?P<fraction>[0-9]+))?")


_DIGITS = {"point": _digits(".", ","), "comma": _digits(",", ".")}
#: Digits that name something and do not count it: a leading zero, a phone number, a long code, or one such as 12E3.
_CODE = re.compile(r"-?0[0-9].*|\+[0-9 ]{7,}|-?[0-9]{16,}|[0-9]+[eE][0-9]+")


def is_code(cell: str) -> bool:
    return not isinstance(cell, Number) and bool(_CODE.fullmatch(cell.strip()))


def _undressed(cell: str) -> tuple[re.Match[str] | None, bool]:
    text = (cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_SAME)).strip()
    in_brackets = text.startswith("(") and text.endswith(")")
    # NFKC would turn a power such as 10² into 102.
    is_usable = len(text) <= 100 and not any(each.isdigit() and not each.isdecimal() for each in cell)
    return _DRESSED.fullmatch(text[1:-1] if in_brackets else text) if is_usable else None, in_brackets


def unit_of(cell: str) -> str:
    found = _undressed(cell)[0]
    return (found["before"] or found["after"] or "") if found else ""


def read_number(cell: str, mark: DecimalMark) -> Decimal:
    """Raises ValueError."""
    mark = "point" if isinstance(cell, Number) else mark
    found, in_brackets = _undressed(cell)
    digits = found and _DIGITS[mark].fullmatch(found["digits"])
    if found and digits and not (found["before"] and found["after"]):
        minuses = in_brackets + (found["sign"] + found["inner"] + found["minus"]).count("-")
        if minuses <= 1:
            whole = re.sub("[^0-9]", "", digits["whole"]) or "0"
            number = Decimal(f"{whole}.{digits['fraction'] or ''}{found['exponent'] or ''}")
            return number.copy_negate() if minuses and number else number
    raise ValueError(f"Expected a number, with a {mark} before any decimal places.")

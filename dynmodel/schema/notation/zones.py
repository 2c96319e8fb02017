"""The zone after a time of day, as an offset or as an abbreviation that has only one meaning."""

import re
from datetime import timedelta, timezone

#: Hours from UTC. CST, IST, PST and others are missing because several countries use them, each for its own time.
_ABBREVIATIONS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "est": -5,
    "edt": -4,
    "mst": -7,
    "mdt": -6,
    "pdt": -7,
    "akst": -9,
    "akdt": -8,
    "hst": -10,
    "wat": 1,
    "sast": 2,
    "eat": 3,
    "hkt": 8,
    "sgt": 8,
    "jst": 9,
    "kst": 9,
    "awst": 8,
    "acst": 9.5,
    "acdt": 10.5,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
}
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(\d\d?)(?::?([0-5]\d))?")
#: In lower case. Notion puts it in brackets, and JavaScript adds the zone's name after the offset.
ZONE = (
    r"(?P<bracket>\()?(?P<zone>(?:(?:utc|gmt)[+-]\d\d?|[+-]\d\d)(?::?\d\d)?|z|utc|msk|[a-z]{2,3}t)(?(bracket)\))"
    r"(?:(?<=\d{4}) \([^()]+\))?"
)


class UnsureZoneError(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name.upper()} does not tell the offset from UTC for sure. Write one, such as +01:00.")


def read_zone(text: str) -> timezone:
    """Raises ValueError."""
    if text in _ABBREVIATIONS:
        return timezone(timedelta(hours=_ABBREVIATIONS[text]))
    if text.isalpha():
        raise UnsureZoneError(text)
    if (found := _OFFSET.fullmatch(text)) is None:
        raise ValueError
    offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timezone(-offset if found[1] == "-" else offset)

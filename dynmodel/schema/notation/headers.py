"""What the name of a column says of values that could mean several things. Names are given in snake case."""

import re
from datetime import date

from django.utils.timezone import localdate

from dynmodel.conf import installation_zone


def _any_word(words: str, more: str = "(?!)") -> re.Pattern[str]:
    return re.compile(f"(^|_)({'|'.join(words.split())})(_|$)|{more}")


_BIRTH = r"born dob birth\w* bday \w*geburt\w* geboren naissance nacimiento nascita nascimento geboorte\w*"
_PAST = _any_word(f"{_BIRTH} died death deceased founded hired joined created")
_FUTURE = _any_word(r"expir\w+ matur\w+ due deadline until retire\w*")

CODE = _any_word("zip zipcode postcode postal plz phone telephone tel mobile fax isbn iban ip version")
#: Where 1.10 comes after 1.9.
OUTLINE = _any_word("section chapter clause paragraph release wbs")
AMOUNT = _any_word("price amount total cost fee salary balance weight rate sum revenue")
DATE = _any_word(
    "date datum fecha datetime timestamp dob birthday birthdate deadline",
    "_(at|on)$|^(born|due|since|day|created|updated|modified|joined|hired|placed|ordered|shipped|opened|closed|started)$",
)
TIME_OF_DAY = _any_word(r"starts? ends? begins? opens? closes? opening closing depart\w* arriv\w+ at clock uhrzeit")
DURATION = _any_word("duration length elapsed laps? pace runtime split spent hours minutes dauer")
FLAG = re.compile(r"^(is|has|can)_|(^|_)(active|enabled|disabled|deleted|flag|discontinued)$")
NAME = re.compile(r"(^|_)(name|title|surname|description|notes?|comments?|address|street|city)$")


def latest_day(name: str = "") -> date:
    """The last day that a year of two digits can mean in a column of this name. It means the century up to then."""
    today = localdate(timezone=installation_zone())
    if _FUTURE.search(name):
        return date(today.year + 60, 12, 31)
    return today if _PAST.search(name) else date(today.year + 20, 12, 31)

"""Finding words in text, whatever their case, their accents and the way in which their letters are composed."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import groupby
from typing import Any
from unicodedata import combining, is_normalized, normalize

from django.db.models import BooleanField, Func, JSONField, Q
from django.db.models.expressions import Col

from dynmodel.storage.text.server import is_unicode

MAX_SEARCH_WORDS = 10

#: Accents, the optional vowels of Hebrew and Arabic, and invisible characters. Python and PostgreSQL read it alike.
#: The marks of Indic scripts, Thai and kana are not here, since a word is another word without them.
_IGNORED = (
    r"[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670"
    r"\u1ab0-\u1aff\u1dc0-\u1dff\u200b-\u200f\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f]"
)
_IGNORED_PATTERN = re.compile(_IGNORED)
#: What people type for the characters that Unicode does not take apart.
_TYPED_AS = {
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ð": "d",
    "ħ": "h",
    "ŧ": "t",
    "\u0131": "i",
    "æ": "ae",
    "œ": "oe",
    "þ": "th",
    "\u2018": "'",
    "\u2019": "'",
    "\u2010": "-",
    "\u2013": "-",
}
_TYPED_AS_PATTERN = re.compile(f"[{''.join(_TYPED_AS)}]")
#: `fold` changes no character from here on.
_END_OF_FOLDED = 0x30000
#: PostgreSQL is slow to compile a longer pattern.
_MAX_PATTERN_LETTERS = 60
#: Phones and word processors put in the quotation marks of the user's language.
_TERM = re.compile(r'["“„«]([^"“”„«»]*)["“”»](?!\w)|\S+')


def fold(text: str) -> str:
    """The form in which texts are compared."""
    plain = _IGNORED_PATTERN.sub("", normalize("NFKD", text)).casefold()
    return _TYPED_AS_PATTERN.sub(lambda found: _TYPED_AS[found[0]], plain)


def search_terms(text: str, limit: int = MAX_SEARCH_WORDS) -> list[str]:
    """Each word, and each phrase in quotation marks. Past the limit, the rest of the text is one phrase."""
    found = list(_TERM.finditer(text))
    terms = [each[0] if each[1] is None else each[1] for each in found]
    if len(terms) > limit:
        terms[limit - 1 :] = [text[found[limit - 1].start() :].rstrip()]
    return [term for term in terms if term.strip()]


def any_holds(names: Iterable[str], term: str) -> Q:
    """The condition that the term occurs in one of these fields."""
    return Q(*(Holds(name, term) for name in names), pk__in=[], _connector=Q.OR)


class Holds(Func):
    """The condition that a term occurs in a text or in JSON. No character of the term has a special meaning."""

    output_field = BooleanField()

    def __init__(self, expression: Any, term: str) -> None:
        super().__init__(expression)
        # A term of nothing but accents would otherwise occur in every text.
        self.term, self.folded = term, fold(term) or term

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        [source] = self.get_source_expressions()
        sql, params = compiler.compile(source)
        if isinstance(source.output_field, JSONField):
            return f"dynmodel_json_holds({sql}, %s)", (*params, self.folded)
        holds = f"dynmodel_holds({sql}, %s)"
        if not isinstance(source, Col):
            return holds, (*params, self.folded)
        is_ascii = f"length({sql}) = length(CAST({sql} AS BLOB))"
        return f"CASE WHEN {is_ascii} THEN instr(lower({sql}), %s) > 0 ELSE {holds} END", (self.folded, self.folded)

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        [source] = self.get_source_expressions()
        sql, params = compiler.compile(source)
        # A host's column may have a collation under which PostgreSQL refuses to look for a part of a text.
        text = f'(({sql})::text COLLATE "C")'
        if not is_unicode(connection):
            return f"(strpos(lower(({sql})::text), lower(%s)) > 0)", (*params, self.term)
        folded, folding = _folded_for(self.folded, text)
        holds, params = f"strpos({folded}, %s) > 0", (*params, *folding, self.folded)
        # The quicker ways first test the text, for which a formula would be worked out again.
        if not isinstance(source, Col):
            return f"({holds})", params
        cases, first = f"WHEN octet_length({text}) = length({text}) THEN strpos(lower({text}), %s) > 0", [self.folded]
        if len(self.folded) <= _MAX_PATTERN_LETTERS and fold(self.folded) == self.folded:
            cases += f" WHEN {text} !~ %s THEN {text} ~ %s"
            first += [_characters().irregular, _pattern_for(self.folded)]
        return f"CASE {cases} ELSE {holds} END", (*first, *params)


class _Characters:
    """What `fold` does to each character, arranged for writing SQL."""

    def __init__(self) -> None:
        #: The characters that it changes even in a decomposed text, with the result.
        self.after_decomposing: dict[str, str] = {}
        #: By letter: the other characters that fold to just that letter.
        self.variants: dict[str, list[str]] = defaultdict(list)
        irregular = []
        for each in map(chr, range(_END_OF_FOLDED)):
            is_decomposed = is_normalized("NFKD", each)
            if is_decomposed and each.casefold() == each and each not in _TYPED_AS and not combining(each):
                continue
            if not (to := fold(each)):
                continue
            if is_decomposed and to != each:
                self.after_decomposing[each] = to
            if len(to) > 1 or combining(to):
                irregular.append(each)
            else:
                self.variants[to].append(each)
        #: A pattern for those that become several letters, as ß does, or that decomposing may put in another order.
        self.irregular = _one_of(irregular)


_characters = cache(_Characters)


def _one_of(characters: Iterable[str]) -> str:
    """A character class, in ranges and escapes."""
    codes = enumerate(sorted(map(ord, characters)))
    runs = ([code for _, code in run] for _, run in groupby(codes, lambda pair: pair[1] - pair[0]))
    return "[" + "".join(f"\\U{run[0]:08x}-\\U{run[-1]:08x}" for run in runs) + "]"


def _pattern_for(term: str) -> str:
    """Finds a folded term in a text with no irregular character, several times faster than folding the text."""
    return f"{_IGNORED}*".join(_one_of([letter, *_characters().variants.get(letter, ())]) for letter in term)


def _folded_for(term: str, sql: str) -> tuple[str, list[str]]:
    """`fold` in PostgreSQL's SQL, as far as it bears on one folded term.

    `lower` follows the locale, and `unaccent` is an extension. So the SQL names the few characters that fold to the
    term's, and leaves the others, which cannot be part of a match either way.
    """
    letters, changed = set(term), _characters().after_decomposing
    relevant = {each: to for each, to in changed.items() if each in letters or not letters.isdisjoint(to)}
    single = {each: to for each, to in relevant.items() if len(to) == 1}
    sql = f"translate(regexp_replace(normalize({sql}, NFKD), %s, '', 'g'), %s, %s)"
    params = [_IGNORED, "".join(single), "".join(single.values())]
    for each, to in relevant.items():
        if each not in single:
            sql, params = f"replace({sql}, %s, %s)", [*params, each, to]
    return sql, params


def holds(text: Any, folded_term: str) -> bool | None:
    return None if text is None else folded_term in fold(str(text))


def json_holds(stored: Any, folded_term: str) -> bool | None:
    """SQLite's JSON is stored with every letter outside ASCII escaped."""
    return None if stored is None else holds(json.dumps(json.loads(str(stored)), ensure_ascii=False), folded_term)

"""What a name may look like, and how names, labels and typed phrases turn into each other."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import count

from anyascii import anyascii

MAX_NAME_LENGTH = 100

_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")
#: Words that are joined by underscores or by capitals. One small letter before a capital is a unit, as in `kWh`.
_IDENTIFIER = re.compile(r"(?=.*[^\W_])(?=.*(?:_|[A-Za-z][a-z][A-Z]|[A-Z]{2}[a-z]{2}))\w{1,200}")


def name_problem(name: str) -> str | None:
    """Why `name` cannot name an element, as the end of a sentence; None if it can."""
    if len(name) > MAX_NAME_LENGTH:
        return f"is longer than {MAX_NAME_LENGTH} characters"
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return "must start with a letter and hold only ASCII letters, digits and underscores"
    if "__" in name:
        return "must not hold two underscores in a row"
    return None


def words_of(text: str) -> list[str]:
    return _WORD.findall(anyascii(text))


def snake_case(phrase: str) -> str:
    return "_".join(words_of(phrase)).lower()


def pascal_case(phrase: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in words_of(phrase))


def names_from_labels(labels: Iterable[str], *, is_type: bool) -> list[str]:
    """A valid name for each label, in any script, and no two alike. A type is an entity or an enumeration."""
    names: dict[str, str] = {}
    for label in labels:
        # Grades and blood groups differ in nothing but their sign.
        spelt = re.sub(r"-$", " minus", re.sub(r"\+$", " plus", label.strip()))
        stem, prefix = (pascal_case(spelt), "Entity") if is_type else (snake_case(spelt), "value_")
        stem = (stem if stem[:1].isalpha() else prefix + stem)[: MAX_NAME_LENGTH - 10].rstrip("_")
        name = first_free(stem, lambda name: name.lower() in names)
        names[name.lower()] = name
    return list(names.values())


@lru_cache(maxsize=4096)
def humanise(name: str) -> str:
    """The default label: `credit_limit` and `CreditLimit` give "Credit limit"."""
    return upper_first(" ".join(word if word.isupper() else word.lower() for word in words_of(name))) or name


def header_label(header: str, *, is_link: bool = False) -> str:
    """`SupportRepId` and `shipped_date` as words. A header that is written as words stays as it is."""
    if not _IDENTIFIER.fullmatch(header):
        return header
    if not header.isascii():
        return upper_first(header.replace("_", " ").strip())
    label = humanise(header.lower() if header.isupper() else header)
    return without_id(label) if is_link else re.sub(r"\b[Ii]d\b", "ID", label)


def without_id(label: str) -> str:
    """For a link, which shows a record and not its id."""
    return re.sub(r" (id|ID)$", "", label)


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def loose_key(text: str) -> str:
    """Equal for texts that differ only in case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", text).casefold()


def first_free(base: str, is_taken: Callable[[str], bool]) -> str:
    """`base`, or else `base_2`, `base_3` and so on."""
    candidates = (base if number == 1 else f"{base}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if not is_taken(candidate))


def quote(text: object) -> str:
    """`text` in quotes for a message, shortened if it is long."""
    shown = str(text)
    return f"'{shown[:60]}…'" if len(shown) > 60 else f"'{shown}'"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest choice or else lists some. Empty with none."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word[:MAX_NAME_LENGTH].lower(), by_lower, n=1):
        return f" Did you mean {quote(by_lower[nearest[0]])}?"
    listed = list(by_lower.values())
    return f" Choose from: {', '.join(listed[:20])}{' …' if len(listed) > 20 else ''}." if listed else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_words(names: Iterable[str], limit: int = 5) -> str:
    """Such as "A, B and C", in alphabetical order."""
    ordered = sorted(names)
    *first, last = ordered if len(ordered) <= limit else [*ordered[:limit], f"{len(ordered) - limit:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def listed(lines: Sequence[str], limit: int = 30) -> str:
    """The first lines as a dashed list."""
    more = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return "\n".join(f"- {line}" for line in (*lines[:limit], *more))

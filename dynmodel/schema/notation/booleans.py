"""The words for yes and no."""

from collections.abc import Set

_PAIRS = (
    *(("true", "false"), ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0"), ("on", "off"), ("ja", "nein")),
    *(("ja", "nee"), ("wahr", "falsch"), ("oui", "non"), ("vrai", "faux"), ("sí", "no"), ("sì", "no")),
    *(("✓", "✗"), ("checked", "unchecked")),
)
#: A column of checkboxes has one of these where the box is ticked, and nothing elsewhere.
TICKS = frozenset({"checked", "✓", "✔", "☑", "✅"})
BOOLEANS = {word: word == pair[0] for pair in _PAIRS for word in pair} | dict.fromkeys(TICKS, True)


def read_boolean(cell: str) -> bool:
    if (value := BOOLEANS.get(cell.strip().lower())) is None:
        raise ValueError("Expected yes or no.")
    return value


def show_yes_and_no(words: Set[str]) -> bool:
    """Whether these words, in lower case, can be little else. `no` alone may be Norway, and `on` beside it Ontario."""
    if not words.isdisjoint({"true", "false"}) or any(words >= set(pair) for pair in _PAIRS):
        return True
    return len({BOOLEANS.get(word) for word in words}) > 1 and max(map(len, words)) > 2

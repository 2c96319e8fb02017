"""Splits the end of a command that holds formulas, which the commands' grammar cannot tell from its own words."""

import re
from collections.abc import Iterator, Sequence

_CHART = re.compile(r"\sas\s+(?:an?\s+)?(\w+)(?:\s+chart)?\.?\s*$", re.IGNORECASE)


def without_chart(text: str) -> tuple[str, str | None]:
    """The text before a closing `as CHART`, and that chart."""
    chart = _CHART.search(text)
    return (text[: chart.start()], chart[1].lower()) if chart else (text, None)


def split_title(text: str) -> tuple[str, str]:
    """The text before `titled`, and all that follows it."""
    found = next((each for each in _tokens(text, ["titled"]) if each[0].lower() == "titled"), None)
    return (text[: found.start()].rstrip(), text[found.end() :].strip('" ')) if found else (text, "")


def _tokens(text: str, keywords: Sequence[str]) -> Iterator[re.Match[str]]:
    """Quotes come first, so that nothing within them is taken for one of the others."""
    words = "|".join(each.replace(" ", r"\s+") for each in keywords)
    return re.finditer(rf"""'[^']*'|"[^"]*"|`[^`]*`|[(),]|(?<=\s)(?:{words})(?=\s)""", text, re.IGNORECASE)


def split_clauses(text: str, first: str, keywords: Sequence[str]) -> dict[str, list[str]]:
    """The items after each keyword, and under `first` those before any. What is in brackets or quotes stays whole."""
    parts: dict[str, list[str]] = {first: []}
    key, start, depth = first, 0, 0
    for token in _tokens(text, keywords):
        word = " ".join(token[0].lower().split())
        depth += {"(": 1, ")": -1}.get(word, 0)
        ends_an_item = (word == "," and key != "where") or (word in keywords and word not in parts)
        if depth == 0 and ends_an_item:
            parts[key].append(text[start : token.start()].strip())
            key, start = key if word == "," else word, token.end()
            parts.setdefault(key, [])
    parts[key].append(text[start:].strip())
    return parts

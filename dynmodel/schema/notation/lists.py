"""Several names in one cell: a JSON list, or parted by commas, semicolons or line breaks."""

import json
import re
from contextlib import suppress
from typing import Any

#: Airtable quotes a name that has a comma, as CSV does.
_ITEM = r'[ \t]*+"((?:[^"]|"")++)"[ \t\r]*+(?=[{0}]|\Z)|([^{0}]++)'
_ITEMS = {separators: re.compile(_ITEM.format(separators)) for separators in (",;\n", ";")}
#: Notion writes a linked page as its title and then its address, which ends in the page's id.
_NOTION_ADDRESS = re.compile(r" \(\S{0,1000}[0-9a-f]{32}(?:\?pvs=\d+|\.md|\.csv|\.html)?\)(?:, |\Z)")


def split_list(cell: str, separators: str = ",;\n") -> list[str]:
    """With `;` as the separators, it reads the lists of Google Forms, whose names may have commas with no quotes."""
    return [text for item in _items(cell, separators) if (text := str(item).strip())]


def _items(cell: str, separators: str) -> list[Any]:
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return list(json.loads(cell))
    return page_titles(cell) or [
        quoted.replace('""', '"') or plain for quoted, plain in _ITEMS[separators].findall(cell)
    ]


def page_titles(cell: str) -> list[str]:
    """Of the pages that a cell of Notion's links to. Empty for any other cell."""
    *titles, rest = _NOTION_ADDRESS.split(cell)
    return [] if rest else titles


def spellings_of_link(cell: str, *, is_many: bool) -> list[list[str]]:
    """The names that a cell may hold, the likeliest reading first. The records that exist tell which is meant."""
    if is_many:
        return [split_list(cell), split_list(cell, ";")]
    text = cell.strip()
    names = split_list(text) if text.startswith('"') else page_titles(text)
    return [[text] if text else [], *([names] if len(names) == 1 else [])]

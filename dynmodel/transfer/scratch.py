"""Sets of keys in a temporary SQLite file, so that memory does not grow with the rows."""

import json
import sqlite3
from collections.abc import Hashable, Iterable, Sequence


class KeySets:
    """Each set has a name of the caller's choice, and maps texts to numbers."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("PRAGMA journal_mode=OFF")
        self._database.execute("PRAGMA cache_size=-32000")
        self._tables: dict[Hashable, str] = {}

    def close(self) -> None:
        self._database.close()

    def __contains__(self, name: Hashable) -> bool:
        return name in self._tables

    def add(self, name: Hashable, keys: Iterable[str]) -> int:
        """Returns how many of them were new."""
        sql = f"INSERT OR IGNORE INTO {self._table(name)} (key) SELECT value FROM json_each(?)"
        return self._database.execute(sql, [json.dumps(list(keys))]).rowcount

    def number(self, name: Hashable, pairs: Iterable[tuple[str, int]]) -> None:
        """A key that comes twice is left with no number."""
        sql = (
            f"INSERT INTO {self._table(name)} SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') "
            "FROM json_each(?) WHERE true ON CONFLICT (key) DO UPDATE SET number = NULL"
        )
        self._database.execute(sql, [json.dumps(list(pairs))])

    def find(self, name: Hashable, keys: Iterable[str]) -> dict[str, int | None]:
        wanted = list(keys)
        sql = f"SELECT j.key, t.number FROM json_each(?) j CROSS JOIN {self._table(name)} t ON t.key = j.value"
        return {wanted[at]: number for at, number in self._database.execute(sql, [json.dumps(wanted)])}

    def count_missing(self, name: Hashable, among: Hashable) -> int:
        sql = f"SELECT count(*) FROM {self._table(name)} WHERE key NOT IN (SELECT key FROM {self._table(among)})"
        return int(self._database.execute(sql).fetchone()[0])

    def _table(self, name: Hashable) -> str:
        if name not in self._tables:
            table = self._tables[name] = f"keys_{len(self._tables)}"
            self._database.execute(f"CREATE TABLE {table} (key TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID")
        return self._tables[name]


def key_text(cell: str) -> str:
    """Data frames write the whole numbers of a column that has gaps as 1.0."""
    text = cell.strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


def key_texts(columns: Sequence[Sequence[str]], positions: Sequence[int]) -> list[str]:
    """Each row's key over those columns. It is empty if any part is."""
    if len(positions) == 1:
        cells = columns[positions[0]]
        return list(map(key_text if "." in "".join(cells) else str.strip, cells))
    return [json.dumps(parts) if all(parts) else "" for parts in zip(*(columns[at] for at in positions), strict=True)]

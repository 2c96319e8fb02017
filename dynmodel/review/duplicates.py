"""Finds the records that would share a value. The values wait on disk, so memory does not grow with the table."""

import pickle
import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from hashlib import blake2b
from typing import Any

from dynmodel.review.samples import MAX_SAMPLES, Tally
from dynmodel.schema.conversions import Shape
from dynmodel.storage.migration.cells import Cell

#: Each record as soon as it is known to have a twin, which for the first of a value is when the second comes.
_TWINS = """
    SELECT count(*) OVER (), cell FROM (
        SELECT cell, rowid AS position, max(rowid, nth_value(rowid, 2) OVER same) AS noticed
        FROM held WHERE key IN (SELECT key FROM held GROUP BY key HAVING count(*) > 1)
        WINDOW same AS (PARTITION BY key ORDER BY rowid ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING)
    ) ORDER BY noticed, position LIMIT ?
"""


class Duplicates:
    def __init__(self) -> None:
        # An empty name gives a private file, which goes with the connection or its process.
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE held (key BLOB, cell BLOB)")
        self._shapes: dict[int, Shape] = {}

    def add(self, cells: Iterable[Cell]) -> None:
        """Empty values are no duplicates."""
        rows = ((_key(cell.value), self._pack(cell)) for cell in cells if cell.value is not None)
        self._database.executemany("INSERT INTO held VALUES (?, ?)", rows)

    def tally(self) -> Tally:
        found = self._database.execute(_TWINS, [MAX_SAMPLES]).fetchall()
        return Tally(found[0][0] if found else 0, [self._unpack(packed) for _, packed in found])

    def close(self) -> None:
        self._database.close()

    def _pack(self, cell: Cell) -> bytes:
        self._shapes[id(cell.source_shape)] = cell.source_shape
        return pickle.dumps((cell.id, cell.source, id(cell.source_shape), cell.value))

    def _unpack(self, packed: bytes) -> Cell:
        key, source, shape, value = pickle.loads(packed)
        return Cell(key, source, self._shapes[shape], value)


def _key(value: Any) -> bytes:
    """The same for equal values: 1.0 and 1.00, 0 and -0, or one moment in two time zones."""
    if isinstance(value, Decimal | float | int):
        value = value.as_integer_ratio()
    elif isinstance(value, datetime):
        value = value - datetime.min.replace(tzinfo=value.tzinfo and UTC)
    return blake2b(str(value).encode(errors="surrogatepass"), digest_size=16).digest()

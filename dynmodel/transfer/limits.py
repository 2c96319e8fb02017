"""How much one import takes."""

from collections.abc import Sequence

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.schema.validation import MAX_ATTRIBUTES

MAX_IMPORT_BYTES = 200_000_000
MAX_FILES = 100
MAX_UNPACKED_BYTES = 500_000_000
#: Empty ones included, since a sheet is held in memory as a full rectangle.
MAX_SHEET_CELLS = 20_000_000
MAX_SHEET_LINKS = 2_000_000
MAX_SQL_BYTES = 5_000_000
MAX_CELL_CHARACTERS = 10_000_000
MAX_COLUMNS = MAX_ATTRIBUTES


def check_sizes(sizes: Sequence[int]) -> None:
    if not sizes:
        raise InvalidArgumentError.for_fields({"files": ["Send at least one file."]})
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_IMPORT_BYTES:
        raise too_large()


def too_large() -> TooLargeError:
    return TooLargeError(f"One import may have {MAX_IMPORT_BYTES // 10**6} MB at most, in up to {MAX_FILES} files.")


def check_width(title: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLargeError(f"{title} has {columns:,} columns, and an entity may have {MAX_COLUMNS} attributes.")

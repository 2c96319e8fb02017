"""JSON and JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.names import quote
from dynmodel.transfer.cells import Absent, Number, Verbatim, showable
from dynmodel.transfer.limits import check_width
from dynmodel.transfer.options import Layout
from dynmodel.transfer.sources.encoding import TextFile
from dynmodel.transfer.sources.table import Batch, Contents, Table, batch_rows

Records = Callable[[], Iterable[tuple[int, Any]]]
_ABSENT = Absent()


class _Fraction(float):
    """Keeps its digits as they were written, which a float would round."""

    text: str

    @classmethod
    def of(cls, text: str) -> "_Fraction":
        number = cls(text)
        number.text = text
        return number


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        repeated = next(key for key, first in zip(keys, [*result, None], strict=False) if key != first)
        raise ValueError(f"An object has the key {quote(showable(repeated))} twice")
    return result


_DECODER = json.JSONDecoder(parse_float=_Fraction.of, parse_constant=_Fraction.of, object_pairs_hook=_object)


def read_json(text: TextFile) -> Contents:
    """A list of objects, one object on each line, one object alone, or an object that holds such lists."""
    if _has_lines(text):
        return Contents([_table(text, None, partial(_lines, text))])
    if not (content := text.read()).strip():
        raise InvalidArgumentError(f"{text.name} is empty.")
    data = _decode(text.name, content, 0)
    members = data if isinstance(data, dict) else {}
    lists = {key: value for key, value in members.items() if isinstance(value, list) and value}
    lists = {key: value for key, value in lists.items() if isinstance(value[0], dict)}
    if not lists:
        return Contents([_table(text, None, partial(enumerate, data if isinstance(data, list) else [data], 1))])
    return Contents(
        [_table(text, key if len(lists) > 1 else None, partial(enumerate, each, 1)) for key, each in lists.items()],
        [f"{quote(key)} in {text.name} is no list of records." for key in members if key not in lists],
    )


def _has_lines(text: TextFile) -> bool:
    with closing(text.lines()) as lines:
        head = [line.strip() for line in islice(filter(str.strip, lines), 2)]
    if head and head[0].startswith("{") and head[0].endswith("}"):
        return head[-1].startswith("{") if len(head) > 1 else text.name.lower().endswith((".jsonl", ".ndjson"))
    return False


def _lines(text: TextFile) -> Iterator[tuple[int, Any]]:
    for at, line in enumerate(text.lines()):
        if line.strip():
            yield at + 1, _decode(text.name, line.rstrip(), at)


def _decode(name: str, content: str, lines_before: int) -> Any:
    try:
        return _DECODER.decode(content)
    except json.JSONDecodeError as error:
        hint = " JSON allows no comments, and no comma before a closing bracket." * error.msg.startswith("Expecting")
        place = f"line {lines_before + error.lineno}, column {error.colno}"
        raise InvalidArgumentError(f"{name} is not valid JSON at {place}: {error.msg}.{hint}") from None
    except RecursionError:
        raise InvalidArgumentError(f"{name} is nested too deeply.") from None
    except ValueError as error:
        raise InvalidArgumentError(f"{name} is not usable JSON: {error}.") from None


def _table(text: TextFile, sheet: str | None, records: Records) -> Table:
    keys: dict[str, Any] = {}
    for _, record in records():
        if isinstance(record, dict):
            keys |= record
            check_width(text.name, len(keys))
    if not keys:
        raise InvalidArgumentError(f'{text.name} has no records. Expected a list of objects, such as [{{"a": 1}}].')
    headers = [key.strip() for key in keys]
    batches = partial(_batches, text.name, records, list(keys))
    layout = Layout(encoding=text.encoding)
    return Table(file=text.name, sheet=sheet, headers=headers, batches=batches, notes=list(text.notes), layout=layout)


def _batches(name: str, records: Records, keys: list[str]) -> Iterator[Batch]:
    stream = iter(records())
    while chunk := list(islice(stream, batch_rows(len(keys)))):
        faults = [(number, "Expected a JSON object.") for number, each in chunk if not isinstance(each, dict)]
        chunk = [pair for pair in chunk if isinstance(pair[1], dict)]
        try:
            columns = [[_cell(record[key]) if key in record else _ABSENT for _, record in chunk] for key in keys]
        except RecursionError:
            # Python 3.14 decodes deeper nesting than it can encode again.
            raise InvalidArgumentError(f"{name} is nested too deeply.") from None
        yield Batch([number for number, _ in chunk], columns, faults)


def _cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return Verbatim(value) if value.strip() else ""
        case bool() | list() | dict():
            return json.dumps(value, ensure_ascii=False)
        case _Fraction():
            return Number(value.text)
    return Number(value)

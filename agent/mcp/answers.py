"""Keeps each answer small enough for an assistant's context. One that is cut says so, and how to get the rest."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from dynmodel.errors import DynmodelError
from dynmodel.http.paging import Page

Json = dict[str, Any]

#: Of the results in one answer, as JSON. Common clients drop an answer of more than 25,000 tokens.
MAX_ANSWER_CHARACTERS = 40_000
#: What is left of a long value in an answer that has no room for all of it.
MAX_VALUE_CHARACTERS = 1000

#: The key of the object that stands for a value that was cut. A shorter text could be written back as if it were whole.
CUT = "$cut"
_MAX_DEPTH = 4


def as_text(value: Any) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def fits(value: Any, room: int = MAX_ANSWER_CHARACTERS) -> bool:
    return len(as_text(value)) <= room


def has_cut_value(value: Any) -> bool:
    if isinstance(value, dict):
        return CUT in value or any(map(has_cut_value, value.values()))
    return isinstance(value, list) and any(map(has_cut_value, value))


def shortened(item: Json, room: int = MAX_ANSWER_CHARACTERS) -> Json:
    """With its long values cut, and if it is still too large, as few of its keys left out as will make it fit."""
    for limit, depth in ((MAX_VALUE_CHARACTERS, _MAX_DEPTH), (100, _MAX_DEPTH), (MAX_VALUE_CHARACTERS, 0), (40, 0)):
        short = {key: _shortened(value, limit, depth) for key, value in item.items()}
        if fits(short, room):
            return short
    kept = dict(next(in_batches(short.items(), room)))
    return {**kept, CUT: f"{len(item) - len(kept)} more keys. Name those that you need in `fields`."}


def _shortened(value: Any, limit: int, depth: int) -> Any:
    text = value if isinstance(value, str) else as_text(value)
    if len(text) <= limit:
        return value
    if depth and isinstance(value, dict):
        return {key: _shortened(each, limit, depth - 1) for key, each in value.items()}
    return {CUT: text[:limit], "length": len(text)}


def in_batches(items: Iterable[Any], room: int = MAX_ANSWER_CHARACTERS) -> Iterator[list[Any]]:
    """As many items at a time as fit, and at least one. With no items, one empty batch."""
    batch: list[Any] = []
    used = 1
    for item in items:
        size = len(as_text(item)) + 1
        if batch and used + size > room:
            yield batch
            batch, used = [], 1
        batch.append(item)
        used += size
    yield batch


def first_that_fit(items: Sequence[Json], room: int = MAX_ANSWER_CHARACTERS) -> list[Json]:
    """All of them, whole, if there is room. Otherwise the first ones, with their long values cut."""
    return list(items) if fits(items, room) else next(in_batches((shortened(each, room) for each in items), room))


def listing(key: str, items: Sequence[Json], rest: str, room: int = MAX_ANSWER_CHARACTERS) -> Json:
    """A list that has no pages. `rest` says how to get what is left out."""
    shown = first_that_fit(items, room)
    if shown == list(items):
        return {key: shown}
    return {key: shown, f"{key}_cut": f"This shows {len(shown):,} of {len(items):,}, with long values cut. {rest}"}


def paged(page: Page[Json], whole_values: str) -> Json:
    """`next` holds the arguments that go on after the last result. `whole_values` says how to read a cut value."""
    results, start, size = first_that_fit(page.results), (page.page - 1) * page.size, page.size
    notes = []
    if len(results) < len(page.results):
        # Only a size that divides the start has a page that begins where this one ends.
        size = max(each for each in range(1, len(results) + 1) if start % each == 0)
        results = results[:size]
        notes.append(f"There was room for only {size} of this page's {len(page.results)} results. Go on with `next`.")
    if results != list(page.results[: len(results)]):
        notes.append(f"An object with the key {CUT} stands for a longer value. {whole_values}")
    answer: Json = {"count": page.count, "results": results}
    if start + size < page.count:
        answer["next"] = {"page": start // size + 2, "size": size}
    return answer | ({"cut": " ".join(notes)} if notes else {})


def refusal(error: DynmodelError) -> Json:
    body = error.as_json()
    return body if fits(body) else shortened(body | {"message": error.message[: MAX_VALUE_CHARACTERS - 1]})

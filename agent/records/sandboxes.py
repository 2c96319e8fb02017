"""Keeps what an experiment's run writes to records, between its calls."""

from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

from agent.graph.models import Run, SandboxEntry
from agent.graph.privacy import note_origins
from agent.records.origins import origin
from dynmodel.records.sandbox import Contents, Sandbox, take_turn
from dynmodel.storage.state import ModelState

_SHAPES, _RECORD, _CHANGE, _UNDONE, _UPLOAD = "shapes", "record", "change", "undone", "upload"
#: What each method of `Records` needs besides the records.
_ALSO_NEEDED = {"history": [_CHANGE, _UNDONE], "undo": [_CHANGE, _UNDONE], "open_file": [_UPLOAD]}


@contextmanager
def in_sandbox(sandbox_id: UUID, state: ModelState, method: str, *, writes: bool) -> Iterator[None]:
    """For one call of that method of `Records`, inside `writing_rows`."""
    entries = SandboxEntry.objects.filter(run_id=sandbox_id)
    if not writes and not entries.filter(kind=_RECORD).exists():
        yield
        return
    take_turn()
    needed = entries.filter(kind__in=[_SHAPES, _RECORD, *_ALSO_NEEDED.get(method, ())])
    sandbox = Sandbox(state, _contents(needed), entries.filter(kind=_CHANGE).count() if writes else 0)
    with sandbox.open():
        yield
    SandboxEntry.objects.bulk_create(
        [
            SandboxEntry(run_id=sandbox_id, kind=kind, key=key, value=value)
            for kind, key, value in _items(sandbox.added)
        ],
        batch_size=200,
        update_conflicts=True,
        update_fields=["value"],
        unique_fields=["run", "kind", "key"],
    )
    # It now has copies of real records, also of those that a cascade reached, and an erasure must find them.
    note_origins(Run(id=sandbox_id), (origin(*each) for each in sandbox.added.records))


def kept_upload(sandbox_id: UUID, path: str) -> bytes | None:
    entry = SandboxEntry.objects.filter(run_id=sandbox_id, kind=_UPLOAD, key=path).first()
    return b64decode(entry.value) if entry else None


def _items(contents: Contents) -> Iterator[tuple[str, str, Any]]:
    yield from ((_SHAPES, uid, digest) for uid, digest in contents.shapes.items())
    yield from ((_RECORD, origin(*record), values) for record, values in contents.records.items())
    yield from ((_CHANGE, str(position), to_jsonable_python(each)) for position, each in contents.changes.items())
    yield from ((_UNDONE, str(key), None) for key in contents.undone)
    yield from ((_UPLOAD, path, b64encode(content).decode()) for path, content in contents.uploads.items())


def _contents(entries: Any) -> Contents:
    contents = Contents()
    for kind, key, value in entries.values_list("kind", "key", "value"):
        if kind == _SHAPES:
            contents.shapes[key] = value
        elif kind == _RECORD:
            uid, _, record_id = key.rpartition(":")
            contents.records[uid, int(record_id)] = value
        elif kind == _CHANGE:
            contents.changes[int(key)] = value
        elif kind == _UNDONE:
            contents.undone.append(int(key))
        else:
            contents.uploads[key] = b64decode(value)
    return contents

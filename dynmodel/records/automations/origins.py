"""Which other records a formula reads, so that erasing one of them can find the emails that quote it."""

from collections.abc import Iterator, Mapping
from typing import Any

from dynmodel.schema.formulas.tree import (
    BOOLEAN,
    KEYS,
    TEXT,
    Constant,
    Given,
    Node,
    Place,
    Read,
    Rollup,
    Type,
    operands,
)
from dynmodel.schema.hosts import is_host
from dynmodel.schema.scope import Member, Scope, key_of

#: An email that has read more records of one entity counts as having read them all.
MAX_RECORDS_NOTED = 1000
ALL_RECORDS = "*"

Path = tuple[Member, ...]


def records_read(tree: Node, scope: Scope) -> Iterator[tuple[str, Node]]:
    """For each entity that `tree` reaches, by each way: its uid, and a formula that gives the ids for `as_origins`."""
    for path, is_old in dict.fromkeys(_paths(tree, {0: ()}, False)):
        entity = scope.entity(str(path[-1].leads_to))
        if entity is None or is_host(entity.name):
            continue
        ids: Node = Read(Type.of(path[-1].attribute), Place(0, path[:-1]), path[-1])
        if any(each.is_list for each in path):
            key = Read(Type("record", entity.name), Place(1), key_of(entity))
            ids = Rollup(TEXT, KEYS, Place(), path, 1, key, Constant(BOOLEAN, True))
        yield entity.uid, Given(ids.type, "old", (ids,)) if is_old else ids


def as_origins(entity_uid: str, ids: Any) -> set[str]:
    keys = [] if ids is None else str(ids).split()
    return {f"{entity_uid}:{key}" for key in (keys if len(keys) <= MAX_RECORDS_NOTED else [ALL_RECORDS])}


def _paths(node: Node, rows: Mapping[int, Path], is_old: bool) -> Iterator[tuple[Path, bool]]:
    """Each leads from the formula's own record. `rows` has those to the rows of the rollups around `node`."""
    if isinstance(node, Read | Rollup):
        path = (*rows[node.place.row], *node.place.via, *(node.hops if isinstance(node, Rollup) else ()))
        yield from ((path[:end], is_old) for end in range(1, len(path) + 1))
        rows = {**rows, node.row: path} if isinstance(node, Rollup) else rows
    for each in operands(node):
        yield from _paths(each, rows, is_old or (isinstance(node, Given) and node.name == "old"))

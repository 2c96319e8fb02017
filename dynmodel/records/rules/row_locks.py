"""Takes the row locks of a `lock_plan` on PostgreSQL. SQLite has one writer at a time, and needs none."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import groupby
from typing import Any

from django.db import connection

from dynmodel.records.rules.lock_plans import Mode, Path, lists_read_by, lock_plan
from dynmodel.schema.scope import Member
from dynmodel.storage.catalogue import SOURCE, TARGET
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record
from dynmodel.storage.state import ModelState

#: Shared and exclusive. Neither holds up a record that only comes to point at the locked one.
_CLAUSES = ("FOR SHARE", "FOR NO KEY UPDATE")


class RowLocks:
    """For writes to one entity. It remembers what it holds, so it must not outlive a savepoint that is rolled back.

    Every writer goes in the same order: the nearest records first, then by table and by id.
    """

    def __init__(self, state: ModelState, entity_class: EntityClass) -> None:
        self._layout = state.layout
        self.plan = lock_plan(state, entity_class) if connection.vendor == "postgresql" else {}
        self._held: dict[tuple[str, Mode], set[Any]] = defaultdict(set)

    def lock_related(self, keys: Collection[int], linking: Mapping[str, Iterable[Any]] | None = None) -> None:
        """`keys` are stored records. `linking` has, by attribute uid, the ids that a write is about to link to."""
        self._follow(self.plan, keys, linking or {})

    def lock_for_formula(self, record: Record, field: AttributeField) -> None:
        """Before a new record's attribute is computed. A default may just have given the link that it follows."""
        if self.plan and lists_read_by(field):
            links = (each for each in record._entity_class.fields.values() if each.is_column and each.attribute.to)
            keys = {each.attribute.uid: getattr(record, each.field.attname) for each in links}
            self.lock_related([], {uid: [key] for uid, key in keys.items() if key is not None})

    def lock_parents(self, keys: Collection[int]) -> None:
        """Before the records themselves are locked, since a form and a cascade go from the parent to its children."""
        self._follow([path for path in self.plan if len(path) == 1 and _is_to_parent(path[0])], keys, {})

    def lock(self, entity: str, keys: Iterable[Any], mode: Mode) -> None:
        if connection.vendor != "postgresql" or mode is Mode.NONE:
            return
        if wanted := set(keys) - self._held[entity, mode] - self._held[entity, Mode.EXCLUSIVE]:
            table, key = self._layout.table(entity)
            _select(key, table, key, wanted, f"ORDER BY 1 {_CLAUSES[mode is Mode.EXCLUSIVE]}")
            self._held[entity, mode] |= wanted

    def _follow(self, paths: Iterable[Path], keys: Collection[int], linking: Mapping[str, Iterable[Any]]) -> None:
        reached: dict[Path, Collection[Any]] = {(): keys}
        # Each step starts from records that are locked by then, so their links cannot move under it.
        for depth, level in groupby(sorted(paths, key=len), key=len):
            wanted: dict[tuple[str, Mode], set[Any]] = defaultdict(set)
            for path in level:
                hop = path[-1]
                coming = linking.get(hop.attribute.uid, ()) if depth == 1 and not hop.is_reverse else ()
                reached[path] = self._step(hop, reached[path[:-1]]).union(coming)
                wanted[str(hop.leads_to), self.plan[path]].update(reached[path])
            for entity, mode in sorted(wanted, key=lambda pair: (pair[0], -pair[1])):
                self.lock(entity, wanted[entity, mode], mode)

    def _step(self, hop: Member, keys: Collection[Any]) -> set[Any]:
        column = self._layout.column(hop)
        if hop.attribute.type == "many":
            table, near, far = column, SOURCE, TARGET
        else:
            (table, near), far = self._layout.table(hop.owner.name), column
        return _select(near, table, far, keys) if hop.is_reverse else _select(far, table, near, keys)


def _is_to_parent(hop: Member) -> bool:
    return hop.attribute.inline and not hop.is_reverse


def _select(column: str, table: str, by: str, keys: Collection[Any], clause: str = "") -> set[Any]:
    if not keys:
        return set()
    quote = connection.ops.quote_name
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {quote(column)} FROM {quote(table)} WHERE {quote(by)} = ANY(%s) {clause}", [list(keys)])
        return {value for (value,) in cursor.fetchall() if value is not None}

"""The shapes that logged values had, and what such a value is in today's model."""

import json
from collections.abc import Collection, Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any

from django.db.models import Q, QuerySet

from dynmodel.records.changelog.directory import DirectoryWithTrash
from dynmodel.records.changelog.encoding import decode, encode
from dynmodel.records.models import Change, ShapeSet
from dynmodel.schema.conversions import Fidelity, Shape
from dynmodel.schema.notation.formats import ColumnNotation
from dynmodel.storage.migration.replay import Replay, convert_storable
from dynmodel.storage.state import ModelState

#: By attribute uid.
Shapes = dict[str, Shape]


def as_row(shapes: Shapes) -> dict[str, Any]:
    """The `digest` and `shapes` of their `ShapeSet`."""
    stored = {uid: shape.model_dump(mode="json", exclude_defaults=True) for uid, shape in shapes.items()}
    return {"digest": sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest(), "shapes": stored}


def store_shapes(entity_uid: str, shapes: Shapes) -> int:
    """The id of a `ShapeSet` that has them."""
    row = as_row(shapes)
    known = ShapeSet.objects.filter(entity=entity_uid, digest=row["digest"]).values_list("id", flat=True).first()
    return known or ShapeSet.objects.create(entity=entity_uid, **row).pk


def shape_sets(**filters: Any) -> Iterator[tuple[ShapeSet, Shapes]]:
    return ((row, _parsed(row)) for row in ShapeSet.objects.filter(**filters).order_by("id"))


def _parsed(row: ShapeSet) -> Shapes:
    return {uid: Shape.model_validate(shape) for uid, shape in row.shapes.items()}


def changes_holding(shape_set: ShapeSet, uids: Collection[str]) -> QuerySet[Change]:
    """The changes that were logged in these shapes and name one of the attributes."""
    names_one = Q(before__has_any_keys=list(uids)) | Q(after__has_any_keys=list(uids)) if uids else Q(pk__in=[])
    return Change.objects.filter(names_one, entity=shape_set.entity, shape_set=shape_set, record_id__isnull=False)


class ShapeReader:
    """For one request or job, since a purge may rewrite a shape set."""

    def __init__(self, state: ModelState) -> None:
        self._state = state
        self._sets: dict[int, Shapes] = {}

    def __getitem__(self, shape_set: int) -> Shapes:
        if shape_set not in self._sets:
            self._sets[shape_set] = _parsed(ShapeSet.objects.get(id=shape_set))
        return self._sets[shape_set]

    def notation(self, change: Change, uid: str) -> ColumnNotation:
        """How a later type change read the texts that the attribute had at the time of this change."""
        stored = self._state.catalogue.tables[change.entity].attributes.get(uid)
        return stored.notation_after(change.version) if stored else ColumnNotation()

    def converted(
        self, logged: Any, source: Shape | None, target: Shape, notation: ColumnNotation
    ) -> tuple[Any, Fidelity]:
        """A logged value as a publish would have converted it, again as a logged value."""
        if logged is None or source is None:
            return None, Fidelity.EXACT
        held_as = target if target.holds(source) else source
        value, fidelity = convert_storable(decode(logged, source), held_as, target, self._directory, notation)
        return encode(value, target), fidelity

    @cached_property
    def replay(self) -> Replay:
        return Replay(self._state.catalogue, self._directory)

    @cached_property
    def _directory(self) -> DirectoryWithTrash:
        return DirectoryWithTrash(self._state)

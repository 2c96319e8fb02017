"""The live model as this process holds it. One small query tells whether it is still the live one."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

from django.db import connection

from dynmodel.errors import NotFoundError
from dynmodel.schema import Document
from dynmodel.schema.collector import collect_classes, collector_paused
from dynmodel.schema.document import Entity
from dynmodel.schema.names import quote
from dynmodel.schema.scope import Scope
from dynmodel.storage.catalogue import Catalogue, Table
from dynmodel.storage.classes.building import build_classes
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.layout import Layout
from dynmodel.storage.models import ActiveModel, Version

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class ModelState:
    """One version with its classes. It never changes, so a request sees one version from start to end."""

    stamp: UUID | None = None
    version_id: UUID | None = None
    number: int = 0
    layout: Layout = field(default_factory=lambda: Layout(Scope(Document()), Catalogue()))
    classes: dict[str, EntityClass] = field(default_factory=dict)
    #: Its entities and tables, by their stored text. The next version shares those that it has not changed.
    parts: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    @collector_paused()
    def of(cls, active: ActiveModel) -> "ModelState":
        known, parts = _latest.parts, {}

        def read(kind: type[Entity | Table], stored: Any) -> Any:
            text = kind.__name__ + json.dumps(stored)
            parts[text] = known.get(text) or kind.model_validate(stored)
            return parts[text]

        document, catalogue = active.version.document, active.catalogue
        entities = [read(Entity, each) for each in document.get("entities", ())]
        tables = {uid: read(Table, each) for uid, each in catalogue.get("tables", {}).items()}
        scope = Scope(Document.model_validate({**document, "entities": entities}))
        layout = Layout(scope, Catalogue.model_validate({**catalogue, "tables": tables}))
        return cls(active.stamp, active.version_id, active.version.number, layout, build_classes(layout), parts)

    @property
    def document(self) -> Document:
        return self.layout.scope.document

    @property
    def catalogue(self) -> Catalogue:
        return self.layout.catalogue

    def class_with(self, uid: str) -> EntityClass | None:
        return self._classes_by_uid.get(uid)

    @cached_property
    def _classes_by_uid(self) -> dict[str, EntityClass]:
        return {each.entity.uid: each for each in self.classes.values()}

    def links_to(self, target: str) -> list[tuple[EntityClass, AttributeField]]:
        """The attributes that link to an entity or a host model."""
        names = (member.identity for member in self.layout.scope.incoming.get(target, ()))
        return [(self.classes[entity], self.classes[entity].fields[attribute]) for entity, attribute in names]

    def entity_class(self, name: str) -> EntityClass:
        if name not in self.classes:
            raise NotFoundError(f"No entity named {quote(name)} is published.")
        return self.classes[name]

    def document_of(self, version_id: UUID | None) -> Document:
        """The document of any version. None stands for the empty model before the first publish."""
        if version_id == self.version_id:
            return self.document
        return get_version(version_id).read() if version_id else Document()


def get_version(version_id: UUID) -> Version:
    try:
        return Version.objects.get(id=version_id)
    except Version.DoesNotExist:
        raise NotFoundError(f"There is no version {version_id}.") from None


_building = threading.Lock()
_latest = ModelState()


def _live_stamp(first: str = "") -> UUID | None:
    # Every request asks, and the ORM would take several times as long as the database.
    with connection.cursor() as cursor:
        cursor.execute(f"{first}SELECT stamp FROM {ActiveModel._meta.db_table}")
        if first:
            cursor.nextset()
        row = cursor.fetchone()
    return UUID(str(row[0])) if row else None


def current_state() -> ModelState:
    return _state_with(_live_stamp())


def state_after(statement: str) -> ModelState:
    """Runs a statement on PostgreSQL, and then does as `current_state` in the same round trip."""
    return _state_with(_live_stamp(f"{statement}; "))


def _state_with(stamp: UUID | None) -> ModelState:
    state = _latest
    if state.stamp == stamp:
        return state
    with _building:
        if _latest.stamp == stamp:
            return _latest
        active = ActiveModel.objects.select_related("version").first()
        return remember(ModelState.of(active) if active else ModelState())


def remember(state: ModelState) -> ModelState:
    global _latest
    collect_classes(sum(len(each.fields) for each in _latest.classes.values()))
    _latest = state
    return state


def is_current(state: ModelState) -> bool:
    return state.stamp == _live_stamp()


def read_consistently(read: Callable[[ModelState], T]) -> T:
    """Reads rows without a lock. If a publish went through meanwhile, it is done again, whether or not it failed."""
    # A stamp is never used twice, so one look afterwards is enough. But a failed read would spoil a transaction.
    state = current_state() if connection.in_atomic_block else _latest
    while True:
        try:
            found = read(state)
        except Exception:
            if is_current(state):
                raise
        else:
            if is_current(state):
                return found
            del found
        state = current_state()

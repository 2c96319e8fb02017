"""Display texts for converting logged links, which often lead to a record that was deleted along with their own."""

from typing import Any

from dynmodel.records.changelog.encoding import decode
from dynmodel.records.models import Change
from dynmodel.schema.conversions import Shape, convert
from dynmodel.storage.migration.directory import RecordDirectory
from dynmodel.storage.migration.planning import Migration
from dynmodel.storage.state import ModelState


class DirectoryWithTrash(RecordDirectory):
    def __init__(self, state: ModelState) -> None:
        super().__init__(Migration(state, state.layout, {}))
        self._deleted: dict[tuple[str | None, Any], str | None] = {}

    def name_of(self, shape: Shape, key: Any) -> str | None:
        if (name := super().name_of(shape, key)) is not None:
            return name
        if (shape.target, key) not in self._deleted:
            self._deleted[shape.target, key] = self._last_name(str(shape.target), key)
        return self._deleted[shape.target, key]

    def _last_name(self, entity_uid: str, key: Any) -> str | None:
        if (entity := self._state.layout.entity_with(entity_uid)) is None:
            return None
        last = Change.objects.filter(entity=entity_uid, record_id=key).order_by("id").last()
        if last is None or last.action != Change.Action.DELETE or not last.has_values:
            return None
        if (display := entity.display_attribute) is None:
            return str(key)
        if (logged := last.before.get(display.uid)) is None:
            return None
        then = Shape.model_validate(last.shape_set.shapes[display.uid])
        name: str | None = convert(decode(logged, then), then, Shape(type="text"))[0]
        return name

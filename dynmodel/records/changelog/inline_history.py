"""The changes of a record together with those of the records that are edited on its form."""

import json
from typing import Any

from django.db.models import Func, QuerySet, TextField

from dynmodel.records.changelog.change_sets import IN_TRASH
from dynmodel.records.changelog.reading import ChangeReader, newest_first
from dynmodel.records.models import Change


class _ValueBefore(Func):
    """A logged value as text. Django's own key lookup takes a uid of digits for an index into a list."""

    output_field = TextField()

    def __init__(self, uid: str) -> None:
        super().__init__("before")
        self.uid = uid

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **options: Any) -> Any:
        column, parameters = compiler.compile(self.source_expressions[0])
        if connection.vendor == "sqlite":
            return f"CAST(JSON_EXTRACT({column}, %s) AS TEXT)", (*parameters, f"$.{json.dumps(self.uid)}")
        return f"({column} ->> %s::text)", (*parameters, self.uid)


def history_with_inlines(reader: ChangeReader, target: str, key: Any) -> QuerySet[Change]:
    """Newest first. `target` is an entity's name, or the label of a host model, which has no changes of its own.

    The inline records are those that belong to it now, and those that did when they were deleted.
    """
    access, parts = reader.access, []
    if entity_class := access.state.classes.get(target):
        parts.append(reader.history(entity_class, key))
    for child, link in access.state.links_to(target):
        is_inline = link.attribute.inline or link.attribute == child.entity.host_link
        if is_inline and access.may("view", child.entity) and access.may_see(link):
            changes = reader.changes(child)
            present = access.rows(child).filter(**{link.field.attname: key}).values_list("pk", flat=True)
            deleted = changes.filter(IN_TRASH).alias(parent=_ValueBefore(link.attribute.uid)).filter(parent=str(key))
            parts += [
                changes.filter(record_id__in=keys) for keys in (present, deleted.values_list("record_id", flat=True))
            ]
    if len(parts) < 2:
        return parts[0] if parts else Change.objects.none()
    return newest_first(*parts)

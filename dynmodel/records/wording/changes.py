"""Changes and change sets in words. A page of them takes a query for each entity, and none for each change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext

from dynmodel.records.changelog.change_sets import ChangeSet, Part
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import AGENT_SOURCE, Change
from dynmodel.records.wording.display import Names, links_in, value_in_words
from dynmodel.records.wording.labels import counted_records
from dynmodel.schema.conversions import Shape
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

_SOURCES = {
    "admin": gettext_lazy("Admin"),
    "api": gettext_lazy("API"),
    "automation": gettext_lazy("Automation"),
    "import": gettext_lazy("Import"),
    "mcp": gettext_lazy("Assistant (MCP)"),
    "publish": gettext_lazy("Model change"),
    "python": gettext_lazy("Python code"),
}
_DONE: dict[str, Any] = {
    Change.Action.CREATE: gettext_lazy("%(records)s added"),
    Change.Action.UPDATE: gettext_lazy("%(records)s changed"),
    Change.Action.DELETE: gettext_lazy("%(records)s deleted"),
    Change.Action.RESTORE: gettext_lazy("%(records)s restored"),
    Change.Action.LOAD: gettext_lazy("%(records)s imported"),
}


@dataclass(frozen=True)
class Line:
    """What happened to one attribute."""

    label: str
    #: `changed` has both values, and `unknown` neither. `value`, `added` and `removed` have only `after`.
    form: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True)
class WordedChange:
    change: Change
    entity_class: EntityClass
    #: The record's name. A bulk load has none.
    name: str | None
    #: Such as "Customer “Ann” changed".
    headline: str
    lines: list[Line]


def source_in_words(source: str) -> str:
    if source.startswith(AGENT_SOURCE):
        agent, _colon, run_id = source.removeprefix(AGENT_SOURCE).rpartition(":")
        return str(gettext_lazy("Agent “%(agent)s”, run %(run)s") % {"agent": agent, "run": run_id[:8]})
    return str(_SOURCES.get(source) or capfirst(source))


def titled(entity_class: EntityClass, key: int, name: str) -> str:
    """A name with its entity's label, unless it has that already for want of a display value."""
    label = capfirst(entity_class.model._meta.verbose_name)
    return name if name == f"{label} {key}" else _("%(label)s “%(name)s”") % {"label": label, "name": name}


def changes_in_words(reader: ChangeReader, changes: Sequence[Change]) -> list[WordedChange]:
    """For changes that `reader` has given."""
    reader.prefetch(changes)
    differences = [list(_differences(reader, change)) for change in changes]
    linked = (
        link
        for found in differences
        for _each, shape, _form, *values in found
        for value in values
        for link in links_in(value, shape)
    )
    own = ((change.entity, change.record_id) for change in changes if change.record_id is not None)
    names, worded = Names(reader.access, [*own, *linked]), []
    for change, found in zip(changes, differences, strict=True):
        entity_class, key = reader.entity_class(change), change.record_id
        if key is None:
            name, records = None, counted_records(entity_class, change.after["count"])
        else:
            name = names.of(change.entity, key)
            records = titled(entity_class, key, name)
        lines = [
            Line(str(capfirst(each.field.verbose_name)), form, *(value_in_words(it, shape, each, names) for it in both))
            for each, shape, form, *both in found
        ]
        worded.append(WordedChange(change, entity_class, name, _DONE[change.action] % {"records": records}, lines))
    return worded


def _differences(reader: ChangeReader, change: Change) -> Iterator[tuple[AttributeField, Shape, str, Any, Any]]:
    is_update = change.action == Change.Action.UPDATE
    if change.action == Change.Action.LOAD or not (is_update or change.has_values):
        return
    then, (old, new) = reader.shapes[change.shape_set_id], reader.values(change)
    values = old | new
    for uid, each in reader.fields(reader.entity_class(change)).items():
        if uid not in values:
            continue
        shape, before, after = then[uid], old.get(uid), new.get(uid)
        if not change.has_values:
            yield each, shape, "unknown", None, None
        elif not is_update:
            yield each, shape, "value", None, values[uid]
        elif shape.type != "many":
            yield each, shape, "changed", before, after
        else:
            had, has = set(before or ()), set(after or ())
            for form, keys in (("added", has - had), ("removed", had - has)):
                if keys:
                    yield each, shape, form, None, sorted(keys)


def headlines(reader: ChangeReader, change_sets: Sequence[ChangeSet]) -> list[list[str]]:
    """For each change set, a phrase for each of its parts, such as "30 customers deleted"."""

    def single(part: Part) -> tuple[str, int] | None:
        return (part.kind.entity_class.entity.uid, part.key) if part.records == 1 and part.key is not None else None

    names = Names(reader.access, filter(None, (single(part) for each in change_sets for part in each.parts)))

    def phrase(part: Part) -> str:
        entity_class, one = part.kind.entity_class, single(part)
        records = titled(entity_class, one[1], names.of(*one)) if one else counted_records(entity_class, part.records)
        return str(_DONE[part.kind.action] % {"records": records})

    return [list(map(phrase, each.parts)) for each in change_sets]


def outlook(entity_class: EntityClass, action: str, count: int) -> str:
    """What an undo is about to do, such as "30 customers will be restored"."""
    texts: dict[str, str] = {
        Change.Action.DELETE: ngettext("%(records)s will be deleted", "%(records)s will be deleted", count),
        Change.Action.RESTORE: ngettext("%(records)s will be restored", "%(records)s will be restored", count),
        Change.Action.UPDATE: ngettext("%(records)s will be changed", "%(records)s will be changed", count),
    }
    return texts[action] % {"records": counted_records(entity_class, count)}

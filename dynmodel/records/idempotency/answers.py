"""What is kept of each kind of answer, and how it is given again to somebody who may see less by then."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple, Protocol

from django.db.models import Max

from dynmodel.http.paging import MAX_SIZE
from dynmodel.records.access import Access
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.changelog.visibility import RowVisibility
from dynmodel.records.models import Change
from dynmodel.records.reading import RecordReader
from dynmodel.schema.formulas.tree import members_read
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

Json = dict[str, Any]


class Answer(NamedTuple):
    body: Any
    etag: str | None = None


class Kept(NamedTuple):
    #: JSON with no value of any record in it.
    outline: Any
    #: The rest. It may be None by the time of a replay.
    values: Any = None


class AnswerKind(Protocol):
    """`entity_class` is None if the request was about no entity, or if that has been removed since."""

    def keep(self, access: Access, entity_class: EntityClass | None, answer: Answer) -> Kept: ...

    def replay(self, access: Access, entity_class: EntityClass | None, kept: Kept) -> Answer: ...


class RecordsAnswer:
    """A record, a list of records, or no body.

    Without its values, a replay gives the records as they are now. Of one that the user cannot see, it gives the id.
    """

    def keep(self, access: Access, entity_class: EntityClass | None, answer: Answer) -> Kept:
        if answer.body is None or entity_class is None:
            return Kept(None)
        records = answer.body if isinstance(answer.body, list) else [answer.body]
        ids = [record["id"] for record in records]
        outline = {"ids": ids, "is_list": isinstance(answer.body, list)}
        if not entity_class.entity.history.keep_days:
            return Kept(outline)
        fields = access.visible(entity_class)
        unkept = {name for name, each in fields.items() if not _keep_values(_reached(access, each))}
        values = {
            "records": [{name: None if name in unkept else each[name] for name in each} for each in records],
            "uids": {name: each.attribute.uid for name, each in fields.items()},
            "unkept": sorted(unkept),
            "unseen": sorted(set(ids) - _known(access, entity_class, ids)),
            "version": access.state.number,
            "etag": None if unkept else answer.etag,
        }
        return Kept(outline, values)

    def replay(self, access: Access, entity_class: EntityClass | None, kept: Kept) -> Answer:
        if kept.outline is None:
            return Answer(None)
        ids, values = kept.outline["ids"], kept.values
        present = _read(access, entity_class, ids) if entity_class else {}
        shown = present | (_first_records(access, entity_class, values, present) if entity_class and values else {})
        records = [shown.get(key, {"id": key}) for key in ids]
        if kept.outline["is_list"]:
            return Answer(records)
        if values and values["etag"] and records == values["records"]:
            return Answer(records[0], values["etag"])
        if entity_class and records[0] == present.get(ids[0]):
            return Answer(records[0], RecordReader(entity_class, access).etag(records[0]))
        return Answer(records[0])


@dataclass(frozen=True)
class ReportAnswer:
    """An object of counts, and of lists that may quote records in words, which cannot be filtered afterwards.

    A replay has those lists only if the user is sure to see what they saw then. Otherwise they are empty.
    """

    lists: tuple[str, ...]

    def keep(self, access: Access, entity_class: EntityClass | None, answer: Answer) -> Kept:
        outline = answer.body | {name: [] for name in self.lists}
        if not _keep_values([entity_class] if entity_class else access.state.classes.values()):
            return Kept(outline)
        return Kept(outline, {"sight": _sight(access), "lists": {name: answer.body[name] for name in self.lists}})

    def replay(self, access: Access, entity_class: EntityClass | None, kept: Kept) -> Answer:
        is_shown = kept.values and kept.values["sight"] == _sight(access)
        return Answer(kept.outline | (kept.values["lists"] if is_shown else {}))


class ErasureAnswer:
    """Counts by entity, and no value."""

    def keep(self, access: Access, entity_class: EntityClass | None, answer: Answer) -> Kept:
        return Kept(answer.body["erased"])

    def replay(self, access: Access, entity_class: EntityClass | None, kept: Kept) -> Answer:
        return Answer({"erased": {name: count for name, count in kept.outline.items() if _may_view(access, name)}})


class UndoAnswer:
    """Its changes are read from the log again, which knows what has been erased and who may see what."""

    _report = ReportAnswer(("notes",))

    def keep(self, access: Access, entity_class: EntityClass | None, answer: Answer) -> Kept:
        return self._report.keep(access, None, Answer(answer.body | {"changes": []}))

    def replay(self, access: Access, entity_class: EntityClass | None, kept: Kept) -> Answer:
        body, reader = self._report.replay(access, None, kept).body, ChangeReader(access)
        counts = [each for each in body["counts"] if _may_view(access, each["entity"])]
        changes = reader.of_change_set(body["change_set"]).filter(undoes__isnull=False)[:MAX_SIZE]
        return Answer(body | {"counts": counts, "changes": reader.dump_all(list(changes))})


def _first_records(
    access: Access, entity_class: EntityClass, values: Json, present: dict[int, Json]
) -> dict[int, Json]:
    """By id: the records of the first answer, without what the user may no longer see."""
    by_uid = {each.attribute.uid: each for each in access.visible(entity_class).values()}
    fields = {name: by_uid[uid] for name, uid in values["uids"].items() if uid in by_uid}
    shown = _known(access, entity_class, [record["id"] for record in values["records"]])
    if access.may("add", entity_class.entity) or access.may("change", entity_class.entity):
        # A write answers with its record even where the writer cannot read it afterwards.
        shown |= set(values["unseen"])
    records = {
        record["id"]: {name: value for name, value in record.items() if name == "id" or name in fields}
        for record in values["records"]
        if record["id"] in shown
    }
    for name, each in fields.items():
        if name in values["unkept"] or (each.attribute.formula and _may_read_less(access, each, values["version"])):
            for key, record in records.items():
                record[name] = present.get(key, {}).get(each.attribute.name)
        elif each.is_many and access.hides_links(each):
            links = [link for record in records.values() for link in _ids_in(record[name])]
            known = RowVisibility.of(access).known_among(access.state.classes[str(each.attribute.to)], links)
            for record in records.values():
                record[name] = [link for link in _ids_in(record[name]) if link in known]
    return records


def _may_view(access: Access, entity: str) -> bool:
    return entity in access.state.classes and access.may_browse(entity)


def _ids_in(value: Any) -> list[int]:
    """A publish since may have made a `many` of something else."""
    return [each for each in value if isinstance(each, int)] if isinstance(value, list) else []


def _read(access: Access, entity_class: EntityClass, ids: list[int]) -> dict[int, Json]:
    if not access.may("view", entity_class.entity):
        return {}
    reader = RecordReader(entity_class, access)
    rows = reader.rows(access.rows(entity_class).filter(pk__in=ids))
    return {record["id"]: record for record in reader.dump(list(rows))}


def _known(access: Access, entity_class: EntityClass, ids: list[int]) -> set[int]:
    """Those that the user may see, in the table or in the trash."""
    return RowVisibility.of(access).known_among(entity_class, ids) if access.may("view", entity_class.entity) else set()


def _reached(access: Access, field: AttributeField) -> list[EntityClass]:
    """The entities to which a formula follows a link."""
    members = members_read(field.formula.tree) if field.attribute.formula else ()
    return [found for member in members if (found := access.state.classes.get(str(member.leads_to)))]


def _keep_values(classes: Iterable[EntityClass]) -> bool:
    return all(each.entity.history.keep_days for each in classes)


def _may_read_less(access: Access, field: AttributeField, version: int) -> bool:
    """Whether a formula's earlier result may have come from something that is hidden by now."""
    limits = (access.row_limits(each.entity.name) for each in _reached(access, field))
    return version != access.state.number or any(each is not None for each in limits)


def _sight(access: Access) -> str:
    """A digest of what the user sees. Where grants hide rows, any write may change that."""
    classes = access.state.classes.values()
    seen = [(access.limits("view", each.entity), list(access.visible(each))) for each in classes]
    last = Change.objects.aggregate(last=Max("id"))["last"] if any(limits for limits, _ in seen) else None
    return sha256(repr((access.state.number, seen, last)).encode()).hexdigest()

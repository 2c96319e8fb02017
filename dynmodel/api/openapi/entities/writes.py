"""The routes that write an entity's records."""

from collections.abc import Sequence
from typing import Any

from dynmodel.api.openapi.actions import CHANGE_SET, DRY_RUN, ETAG, IDEMPOTENCY_KEY, Action, Content, Parameter
from dynmodel.api.openapi.entities.description import BOOLEAN, ID, INTEGER, KEY, TEXT, EntityDescription
from dynmodel.api.openapi.shapes import Schema, Use, list_of, object_of
from dynmodel.api.record_imports import RecordImportForm
from dynmodel.http.paging import MAX_SIZE
from dynmodel.records.automations.buttons import offered_buttons
from dynmodel.transfer.importing_into import ImportedRecords

#: The types that no other route names.
OWN_TYPES: list[Use] = [(RecordImportForm, "validation"), (ImportedRecords, "serialization")]
_IF_MATCH = Parameter("If-Match", TEXT, "The record's `ETag`. The write is refused if it has changed since.", "header")
_ALL_OR_NONE = f"up to {MAX_SIZE} records: all or none"


def write_actions(entity: EntityDescription) -> dict[str, Action]:
    may_erase = entity.access.user.is_superuser and entity.access.scope.entities is None
    return {
        **(_adding(entity) if entity.may("add") else {}),
        **(_changing(entity) if entity.may("change") else {}),
        **(_upserting(entity) if entity.may("add") or entity.may("change") else {}),
        **(_importing(entity) if entity.may("view") and (entity.may("add") or entity.may("change")) else {}),
        **(_deleting(entity) if entity.may("delete") else {}),
        **(_erasing(entity) if entity.may("delete") and may_erase else {}),
        **_pressing(entity),
    }


def _adding(entity: EntityDescription) -> dict[str, Action]:
    record, new = entity.ref(), entity.ref("input")
    return {
        # The route also takes a list, as it always has. Saying so would make every answer "a record or a list".
        "create": _write(entity, "create", "Create a record", {201: record}, _or_form(entity, new)),
        "create_many": _write(entity, "create_many", f"Create {_ALL_OR_NONE}", {201: list_of(record)}, _many(new)),
    }


def _changing(entity: EntityDescription) -> dict[str, Action]:
    def change(verb: str, summary: str, body: Schema) -> Action:
        return _on_one_record(entity, verb, summary, {200: entity.ref()}, _or_form(entity, body))

    return {
        "update": change("put", "Change a record, naming its required attributes", entity.ref("input")),
        "partial_update": change("patch", "Change a record", entity.ref("changes")),
        "update_many": _write(
            entity, "update_many", f"Change {_ALL_OR_NONE}", {200: list_of(entity.ref())}, _many(entity.ref("update"))
        ),
    }


def _upserting(entity: EntityDescription) -> dict[str, Action]:
    keys = [name for name, each in entity.keys.items() if not each.attribute.on_save]
    if not keys:
        return {}
    key = Parameter("key", {**TEXT, "enum": keys}, "The unique attribute that finds each record.", required=True)
    answers, body = {200: list_of(entity.ref())}, _many(entity.ref("changes"))
    return {"upsert": _write(entity, "upsert", f"Change or create {_ALL_OR_NONE}", answers, body, [key])}


def _importing(entity: EntityDescription) -> dict[str, Action]:
    summary, form = "Add or change records from the rows of a file", Content({"multipart/form-data": RecordImportForm})
    return {"import_file": _write(entity, "import_file", summary, {200: ImportedRecords}, form)}


def _deleting(entity: EntityDescription) -> dict[str, Action]:
    return {
        "destroy": _on_one_record(entity, "delete", "Delete a record", {204: None}, None),
        "delete_many": _write(
            entity, "delete_many", f"Delete {_ALL_OR_NONE}", {204: None}, object_of({"ids": _many(ID)}, ["ids"])
        ),
    }


def _erasing(entity: EntityDescription) -> dict[str, Action]:
    summary = "Erase a record and its history for good, as an administrator"
    erased = object_of({"erased": {"type": "object", "additionalProperties": INTEGER}}, ["erased"])
    return {"erase": _write(entity, "erase", summary, {200: erased}, object_of({"dry_run": BOOLEAN}), path=KEY)}


def _pressing(entity: EntityDescription) -> dict[str, Action]:
    if not (names := [each.name for each in offered_buttons(entity.access, entity.entity_class)]):
        return {}
    path, refusals = KEY | {"name": {**TEXT, "enum": names}}, ["CONFLICT", "PRECONDITION_FAILED"]
    answers = {200: entity.ref()}
    return {"press": _write(entity, "press", "Press a button", answers, None, [_IF_MATCH], refusals, path=path)}


def _on_one_record(entity: EntityDescription, verb: str, summary: str, answers: dict[int, Any], body: Any) -> Action:
    return _write(entity, verb, summary, answers, body, [_IF_MATCH], ["PRECONDITION_FAILED"], path=KEY)


def _write(
    entity: EntityDescription,
    verb: str,
    summary: str,
    answers: dict[int, Any],
    body: Any,
    parameters: Sequence[Parameter] = (),
    refusals: Sequence[str] = (),
    **more: Any,
) -> Action:
    """Adds what every write has in common. Even a create can be `PROTECTED`, as a child of a locked record."""
    return entity.action(
        verb,
        summary,
        answers,
        body,
        parameters=[*parameters, DRY_RUN, IDEMPOTENCY_KEY],
        refusals=[*refusals, "PROTECTED", "CONFLICT"],
        headers=[CHANGE_SET, ETAG] if entity.ref() in answers.values() else [CHANGE_SET],
        **more,
    )


def _many(item: Schema) -> Schema:
    return list_of(item) | {"maxItems": MAX_SIZE}


def _or_form(entity: EntityDescription, body: Schema) -> Schema | Content:
    if any(each.attribute.type == "file" for each in entity.editable.values()):
        return Content({"application/json": body, "multipart/form-data": entity.ref("form")})
    return body

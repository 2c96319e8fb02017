"""The tools that write records. Each call is all or none, and one change set."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StrictBool, StrictInt

from agent.mcp.answers import CUT, MAX_ANSWER_CHARACTERS, Json, has_cut_value, listing
from agent.mcp.tools.base import SOURCE, Caller, EntityName, Tool, advising
from dynmodel.http.paging import MAX_SIZE
from dynmodel.records import Records, undo_change_set
from dynmodel.records.door import door_transaction
from dynmodel.records.idempotency.keys import claim_key
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.schema.document import Part

_ADVICE = "Nothing was written. describe_model shows the attributes, and with the topic `records` how to spell values."


def _whole(record: Json) -> Json:
    if has_cut_value(record):
        raise ValueError(f"A value with {CUT} is only a beginning. Leave the attribute out, or use read_value first.")
    return record


Values = Annotated[
    list[Annotated[dict[str, Any], AfterValidator(_whole)]],
    Field(min_length=1, description=f"Up to {MAX_SIZE} objects from attribute to value. A link is an id."),
]
DryRun = Annotated[StrictBool, Field(description="Checks everything, and stores nothing.")]


class Create(Part):
    """The new records."""

    entity: EntityName
    records: Values
    idempotency_key: str | None = Field(
        None, description="A random text, such as a UUID. If the call is repeated with it, nothing more is created."
    )
    dry_run: DryRun = False


def create_records(caller: Caller, arguments: Create) -> Json:
    """Creates records, all or none. With an `idempotency_key`, it is safe to send again if its answer is lost."""
    records = caller.door(arguments.entity)
    with advising(_ADVICE):
        if arguments.idempotency_key and not arguments.dry_run:
            return _create_once(records, arguments.records, arguments.idempotency_key)
        return _written(records, records.create(list(arguments.records), dry_run=arguments.dry_run), arguments.dry_run)


@retry_deadlocks
def _create_once(records: Records, values: list[Json], key: str) -> Json:
    """Only the ids are kept for a repeat, so no value outlives an erasure or a change of permissions."""
    request = json.dumps([SOURCE, records.entity, values], sort_keys=True, default=repr).encode()
    with door_transaction(records.user, SOURCE) as write:
        write.access.require("add", write.state.entity_class(records.entity).entity)
        row, is_new = claim_key(records.user, key, request)
        if not is_new:
            note = "An earlier call with this key has created them, and this one has done nothing."
            return {"change_set": row.change_set, "dry_run": False, "ids": json.loads(row.outline), "note": note}
        answer = _written(records, records.create(list(values)), dry_run=False)
        row.change_set, row.outline = write.change_set, json.dumps(answer["ids"])
        row.save(force_update=True)
        return answer


class Update(Part):
    """The records and their new values."""

    entity: EntityName
    records: Values
    key: str | None = Field(None, description="A unique attribute to find each record by, in place of its `id`.")
    dry_run: DryRun = False


def update_records(caller: Caller, arguments: Update) -> Json:
    """Changes records, all or none. Give each one's `id`, and only the attributes to change. With a `key`, each updates
    the record that has its value of that attribute, or is created if there is none.
    """
    records, values, dry_run = caller.door(arguments.entity), list(arguments.records), arguments.dry_run
    with advising(_ADVICE):
        if arguments.key:
            return _written(records, records.upsert(values, key=arguments.key, dry_run=dry_run), dry_run)
        return _written(records, records.update_many(values, dry_run=dry_run), dry_run)


class Delete(Part):
    """The records to delete."""

    entity: EntityName
    ids: list[StrictInt] = Field(min_length=1, description=f"Up to {MAX_SIZE}.")
    dry_run: DryRun = False


def delete_records(caller: Caller, arguments: Delete) -> Json:
    """Deletes records, all or none, together with those that cascade from them. They go to the trash, from which
    undo_changes brings them back for as long as the entity keeps its history.
    """
    records = caller.door(arguments.entity)
    records.delete_many(arguments.ids, dry_run=arguments.dry_run)
    return {"change_set": records.change_set, "dry_run": arguments.dry_run, "ids": arguments.ids}


class Undo(Part):
    """The change set to take back."""

    change_set: str = Field(description="From the answer to a write, or from read_history.")
    keep_later_edits: StrictBool = Field(False, description="Leaves the values edited since, and undoes the rest.")
    dry_run: DryRun = False


def undo_changes(caller: Caller, arguments: Undo) -> Json:
    """Takes back one change set: all that one write did to records. It is refused if that would overwrite a later
    edit. The undo is a change set too, and can be undone in turn.
    """
    undone = undo_change_set(user=caller.user, source=SOURCE, **dict(arguments))
    changes = listing("changes", undone["changes"], "read_history has them all.", MAX_ANSWER_CHARACTERS // 2)
    notes = listing("notes", [{"text": each} for each in undone["notes"]], "", MAX_ANSWER_CHARACTERS // 4)
    return undone | {"dry_run": arguments.dry_run} | changes | notes


def _written(records: Records, written: list[Json], dry_run: bool) -> Json:
    answer = {"change_set": records.change_set, "dry_run": dry_run, "ids": [each["id"] for each in written]}
    return answer | listing("records", written, "`ids` has them all, for query_records.")


TOOLS = [
    Tool(function=create_records, title="Create records", is_for=lambda caller: caller.may_somewhere("add")),
    Tool(
        function=update_records,
        title="Update records",
        is_for=lambda caller: caller.may_somewhere("change"),
        destructive=True,
        idempotent=True,
    ),
    Tool(
        function=delete_records,
        title="Delete records",
        is_for=lambda caller: caller.may_somewhere("delete"),
        destructive=True,
        idempotent=True,
    ),
    Tool(
        function=undo_changes,
        title="Undo a change set",
        is_for=lambda caller: caller.may_somewhere("add", "change", "delete"),
        destructive=True,
    ),
]

"""One file into an entity that exists, in one step and under one user's permissions."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from dynmodel.errors import InvalidArgumentError
from dynmodel.records.access import Access
from dynmodel.records.door import door_transaction
from dynmodel.records.rules.retries import retry_deadlocks
from dynmodel.schema.names import quote, suggest
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.state import current_state
from dynmodel.transfer.applying import OpenQuestionsError
from dynmodel.transfer.jobs import import_job
from dynmodel.transfer.loading.bad_rows import BadCell, BadRowsError
from dynmodel.transfer.loading.links import BY_ID, likely_match, match_choices
from dynmodel.transfer.loading.mapping import (
    Sheet,
    Target,
    describe_sheets,
    likely_key,
    likely_targets,
    open_questions,
    writable,
)
from dynmodel.transfer.loading.merging import Merge
from dynmodel.transfer.options import Options
from dynmodel.transfer.progress import unreported
from dynmodel.transfer.sources import SourceFile, read_files
from dynmodel.transfer.sources.table import Table


class ImportedColumn(BaseModel):
    header: str
    #: Null if the column is left out.
    attribute: str | None
    #: For a link: the attribute of its target that the cells hold, or `id`.
    match: str | None


class UpdatedRecord(BaseModel):
    row: int
    id: int
    #: The attributes that change.
    before: dict[str, Any]
    after: dict[str, Any]


class ImportedRecords(BaseModel):
    added: int
    updated: int
    unchanged: int
    skipped: int
    #: By attribute, how many stored values become empty.
    emptied: dict[str, int]
    #: The first ten, and the first ten that empty a value.
    updates: list[UpdatedRecord]
    #: Where no key was given: one by which the rows could update records.
    suggested_key: str | None
    bad_rows: list[BadCell]
    columns: list[ImportedColumn]
    notes: list[str]


def require_may_import(access: Access, entity_class: EntityClass) -> None:
    """The answer tells which records exist, so it also takes the right to view them."""
    access.require("view", entity_class.entity)
    if not access.may("add", entity_class.entity):
        access.require("change", entity_class.entity)


@retry_deadlocks
def import_into(
    user: Any,
    entity: str,
    file: SourceFile,
    options: Options,
    *,
    key: str | None = None,
    sheet: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    skip_bad_rows: bool = False,
    fire_automations: bool = False,
    dry_run: bool = False,
) -> tuple[ImportedRecords, UUID | None]:
    """Returns what it did and its change set, of which a dry run has none. Raises BadRowsError, and stores nothing.

    `columns` has, by header, what is not to go by name: `attribute`, `link.attribute`, or None to leave it out.
    """
    contents = read_files([file], options)
    table = choose_table(contents.tables, sheet)
    [described] = describe_sheets([table], options, unreported)
    job = import_job(user, current_state().entity_class(entity), is_preview=dry_run)
    with job, door_transaction(user, "import", dry_run=dry_run) as write:
        entity_class, access = write.state.entity_class(entity), write.access
        require_may_import(access, entity_class)
        targets = _targets(described, entity_class, access, columns or {})
        _require_key(key, targets)
        if questions := open_questions(described, targets, entity_class):
            raise OpenQuestionsError(questions)
        suggested = None if key else likely_key(described, targets, entity_class, access)
        merge = Merge(entity_class=entity_class, access=access, table=table, sheet=described, targets=targets, key=key)
        merged = merge.run(write, unreported, fire_automations=fire_automations)
        if merged.bad_rows.count and not skip_bad_rows:
            raise BadRowsError(merged.bad_rows)
    used = {at: target for at, target in targets.items() if target.attribute != BY_ID or key == BY_ID}
    result = ImportedRecords(
        added=merged.counts["added"],
        updated=merged.counts["updated"],
        unchanged=merged.counts["unchanged"],
        skipped=merged.bad_rows.count,
        emptied={each.attribute.name: count for each, count in merged.emptied.items()},
        updates=[
            UpdatedRecord(row=each.row, id=each.key, before=_as_json(each.before), after=_as_json(each.after))
            for each in merged.updates
        ],
        suggested_key=suggested,
        bad_rows=merged.bad_rows.cells,
        columns=[_column(each.header, used.get(each.position), entity_class) for each in described.columns],
        notes=[
            *described.notes,
            *contents.omissions,
            *(f"{each.header}: {note}" for each in described.columns if each.position in used for note in each.notes),
        ],
    )
    return result, None if dry_run else write.change_set


def _as_json(values: Mapping[AttributeField, Any]) -> dict[str, Any]:
    return {
        each.attribute.name: (value or []) if each.is_many else each.rules.dump(value) for each, value in values.items()
    }


def choose_table(tables: Sequence[Table], name: str | None) -> Table:
    found = [table for table in tables if name in (None, table.sheet)]
    if len(found) == 1:
        return found[0]
    problem = f"The file has {len(tables)} tables." if name is None else f"The file has no table {quote(name)}."
    hint = suggest(name or "", [table.sheet for table in tables if table.sheet])
    raise InvalidArgumentError.for_fields({"sheet": [problem + hint]})


def _targets(
    sheet: Sheet, entity_class: EntityClass, access: Access, columns: Mapping[str, str | None]
) -> dict[int, Target]:
    fields, chosen = {each.attribute.name: each for each in writable(entity_class, access)}, dict[int, Target]()
    for header, name in columns.items():
        try:
            if (column := next((each for each in sheet.columns if each.header == header), None)) is None:
                raise ValueError(f"There is no such column.{suggest(header, [each.header for each in sheet.columns])}")
            if name is not None:
                target = _target(name, fields, access, column.samples)
                if target.attribute in (each.attribute for each in chosen.values()):
                    raise ValueError(f"Another column goes into {target.attribute} already.")
                chosen[column.position] = target
        except ValueError as error:
            raise InvalidArgumentError.for_fields({f"columns.{header[:100]}": [str(error)]}) from None
    taken = {each.attribute for each in chosen.values()}
    rest = sheet.model_copy(update={"columns": [each for each in sheet.columns if each.header not in columns]})
    likely = likely_targets(rest, [each for name, each in fields.items() if name not in taken], access)
    return {at: each for at, each in likely.items() if each.attribute not in taken} | chosen


def _target(text: str, fields: dict[str, AttributeField], access: Access, samples: Sequence[str]) -> Target:
    name, _, match = text.partition(".")
    if text == BY_ID:
        return Target(BY_ID)
    if (field := fields.get(name)) is None or (match and not field.attribute.to):
        raise ValueError(f"{quote(text)} is no attribute that you may import.{suggest(name, fields)}")
    if not match:
        return Target(name, likely_match(field, access, samples) if field.attribute.to and samples else BY_ID)
    if match not in (choices := match_choices(field, access)):
        raise ValueError(f"{field.attribute.to} cannot be found by {quote(match)}.{suggest(match, choices)}")
    return Target(name, match)


def _require_key(key: str | None, targets: dict[int, Target]) -> None:
    if key and key not in (names := [each.attribute for each in targets.values()]):
        problem = f"No column goes into an attribute {quote(key)} that you may write.{suggest(key, names)}"
        raise InvalidArgumentError.for_fields({"key": [problem]})


def _column(header: str, target: Target | None, entity_class: EntityClass) -> ImportedColumn:
    field = entity_class.fields.get(target.attribute) if target else None
    match = target.match if target and field and field.attribute.to else None
    return ImportedColumn(header=header, attribute=target.attribute if target else None, match=match)

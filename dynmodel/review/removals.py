"""Findings on data that a publish would hide, or that a purge has put beyond its reach."""

from collections.abc import Collection, Iterator, Mapping

from dynmodel.review.samples import MAX_SAMPLES, shown
from dynmodel.schema import Finding, Severity
from dynmodel.schema.document import Element
from dynmodel.schema.names import counted
from dynmodel.storage.catalogue import Table
from dynmodel.storage.migration.planning import Migration, TableMigration
from dynmodel.storage.physical import filled_values, stored_rows


def check_removals(migration: Migration, left_out: Collection[str] = ()) -> Iterator[Finding]:
    """`left_out` names the tables that are left to `check_removed_columns`."""
    for uid, step in migration.tables.items():
        if step.before and not step.before.retired:
            yield from _check_table(uid, step.before, step.after)
            stored = step.before.attributes.items()
            uids = [key for key, each in stored if each.column.is_table or step.before.name not in left_out]
            yield from _check_attributes(uid, step, uids, step.before.name)
    yield from _check_purged(migration)


def check_removed_columns(migration: Migration, rows: Mapping[str, str]) -> Iterator[Finding]:
    """`rows` has, by the name of each table to check, that of the table whose rows are to be counted for it."""
    for uid, step in migration.tables.items():
        if step.before and not step.before.retired and step.before.name in rows:
            uids = [key for key, each in step.before.attributes.items() if not each.column.is_table]
            yield from _check_attributes(uid, step, uids, rows[step.before.name])


def _check_table(uid: str, before: Table, after: Table) -> Iterator[Finding]:
    records = stored_rows(before.name, ()).order_by("id")
    if after.retired and (count := records.count()):
        yield Finding(
            id=f"REMOVAL_HIDES_RECORDS:{uid}",
            code="REMOVAL_HIDES_RECORDS",
            severity=Severity.CONFIRM,
            message=f"Removing {before.entity} hides {counted(count, 'record')}. Nothing is deleted: restoring this "
            f"version, or an entity with `uid: {uid}`, brings the data back.",
            entity=before.entity,
            rows=count,
            samples=tuple(records.values("id")[:MAX_SAMPLES]),
        )


def _check_attributes(uid: str, step: TableMigration, uids: list[str], table: str) -> Iterator[Finding]:
    before, after = step.before, step.after
    assert before is not None
    formulas = {each.uid for each in step.entity.attributes if each.formula} if step.entity else set()
    for attribute_uid in uids:
        stored = before.attributes[attribute_uid]
        if stored.retired or not after.attributes[attribute_uid].retired:
            continue
        count, samples = filled_values(table, stored.column, MAX_SAMPLES)
        if not count:
            continue
        title, records_text = f"{after.entity}.{stored.attribute}", counted(count, "record")
        message = (
            f"Making {title} a formula hides its stored value in {records_text}. Nothing is deleted: restoring "
            "this version brings the values back."
            if attribute_uid in formulas
            else f"Removing {title} hides its value in {records_text}. Nothing is deleted: restoring this version, "
            f"or an attribute with `uid: {attribute_uid}`, brings the values back."
        )
        yield Finding(
            id=f"REMOVAL_HIDES_VALUES:{attribute_uid}",
            code="REMOVAL_HIDES_VALUES",
            severity=Severity.CONFIRM,
            message=message,
            entity=after.entity,
            attribute=stored.attribute,
            rows=count,
            samples=tuple({"id": key, "value": shown(value, stored.column.shape)} for key, value in samples),
            uid=uid,
        )


def _check_purged(migration: Migration) -> Iterator[Finding]:
    catalogue = migration.state.catalogue
    formulas = {each.uid for _, each in migration.state.document.attributes() if each.formula}

    def check(subject: list[Element], is_stored: bool) -> Iterator[Finding]:
        until, title = catalogue.purged.get(subject[-1].uid), ".".join(each.name for each in subject)
        if until is None or (is_stored and (migration.restores or until) >= until):
            return
        frozen = ", with the results of its formula" if subject[-1].uid in formulas else ""
        message = (
            f"The values that {title} had in that version were purged. Its present ones stay, converted if need be."
            if is_stored
            else f"The data of {title} was purged and cannot come back. It starts as if it were new{frozen}."
        )
        yield Finding.about(subject, "DATA_WAS_PURGED", message, severity=Severity.CONFIRM)

    for entity in migration.layout.scope.document.entities if catalogue.purged else ():
        table = catalogue.tables.get(entity.uid)
        yield from check([entity], table is not None)
        for attribute in entity.attributes:
            if table and not attribute.formula:
                yield from check([entity, attribute], attribute.uid in table.attributes)

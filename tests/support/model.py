"""Edits and publishes the model from a test, through the same functions as the routes."""

from django.db import connection
from pydantic import TypeAdapter

from dynmodel.models import Version
from dynmodel.publishing import publish, restore
from dynmodel.review import review, review_restore
from dynmodel.schema import Operation, Snapshot, apply_operations, write_yaml
from dynmodel.storage.state import current_state

OPERATIONS = TypeAdapter(list[Operation])


def snapshot(text):
    return Snapshot(baseline_version_id=current_state().version_id, candidate_yaml=text)


def live_yaml():
    return write_yaml(current_state().document)


def edited(*operations):
    return snapshot(write_yaml(apply_operations(current_state().document, OPERATIONS.validate_python(operations))))


def publish_yaml(text, confirm=False):
    return publish(snapshot(text), confirm=confirm)


def change(*operations, confirm=False):
    return publish(edited(*operations), confirm=confirm)


def findings_of(*operations):
    return {each.code: each for each in review(edited(*operations)).findings if each.severity != "advice"}


def go_back(number, confirm=True):
    target = Version.objects.get(number=number).id
    return restore(target, baseline_version_id=current_state().version_id, confirm=confirm)


def findings_going_back(number):
    result = review_restore(Version.objects.get(number=number).id, baseline_version_id=current_state().version_id)
    return {each.code: each for each in result.findings}


def update(entity, attribute, **changes):
    return {"action": "update_attribute", "entity": entity, "attribute": attribute, "changes": changes}


def add(entity, name, type, **options):
    return {"action": "add_attribute", "entity": entity, "attribute": {"name": name, "type": type, **options}}


def remove(entity, attribute):
    return {"action": "remove_attribute", "entity": entity, "attribute": attribute}


def rename(entity, attribute, new_name):
    return {"action": "rename_attribute", "entity": entity, "attribute": attribute, "new_name": new_name}


def records(entity):
    return current_state().entity_class(entity).model.objects


def values(entity, attribute):
    return list(records(entity).order_by("id").values_list(attribute, flat=True))


def entity_tables():
    return sorted(name for name in connection.introspection.table_names() if name.startswith("dyn_"))


def links(entity, attribute):
    return [sorted(each.pk for each in getattr(record, attribute).all()) for record in records(entity).order_by("id")]


def drop_entity_tables():
    with connection.schema_editor() as editor:
        for table in entity_tables():
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})


def dump_tables():
    """Every entity table's columns, constraints and rows, as the database has them."""
    dump = {}
    with connection.cursor() as cursor:
        for table in entity_tables():
            constraints = connection.introspection.get_constraints(cursor, table)
            columns = connection.introspection.get_table_description(cursor, table)
            cursor.execute(f'SELECT * FROM "{table}" ORDER BY id')
            dump[table] = {
                "rows": cursor.fetchall(),
                "columns": [(each.name, each.type_code, each.null_ok) for each in columns],
                "constraints": constraints,
            }
    return dump

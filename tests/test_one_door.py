"""Outside storage, records, review and the backup, every query on an entity's class goes through `dynmodel.records`.

An entity's class has no name in the source, so a manager that is taken from anything but a class name counts as one.
"""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
#: The graph runtime cannot import a data model at all, which `lint-imports` checks.
UNCHECKED = ("dynmodel/storage/", "dynmodel/records/", "dynmodel/review/", "dynmodel/transfer/backup/", "agent/graph/")
MANAGERS = ("objects", "_base_manager", "_default_manager")
#: They reach the tables with no manager.
TABLE_MODULES = ("dynmodel.storage.bulk", "dynmodel.storage.physical")

#: By file: what looks like such a query and is none.
NOT_ENTITIES = {
    # Our own models, as a backup's migrations left them.
    "agent/automations/backups.py": {"apps.get_model('dynmodel_agent', name).objects"},
    "dynmodel/management/commands/dynmodel_token.py": {"users._default_manager"},
    # The records of a host model, for a picker.
    "dynmodel/admin/screens.py": {"db_field.related_model._default_manager"},
    # It counts what has been retired, which has no class.
    "dynmodel/publishing/purging.py": {"dynmodel.storage.physical"},
}


def queries_in(source):
    found = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(attr=name, value=owner) if name in MANAGERS and not _is_static_model(owner):
                found.add(ast.unparse(node))
            case ast.Call(func=ast.Attribute(attr="records") as method):
                found.add(ast.unparse(method))
            case ast.Import(names=names):
                found |= {each.name for each in names}.intersection(TABLE_MODULES)
            case ast.ImportFrom(module=module, names=names):
                found |= {module, *(f"{module}.{each.name}" for each in names)}.intersection(TABLE_MODULES)
    return found


def _is_static_model(node):
    name = ast.unparse(node).rpartition(".")[2]
    return name[0].isupper() or name in ("get_user_model()", "get_token_model()")


def test_nothing_outside_the_door_queries_an_entity():
    found = {}
    for path in (path for package in ("dynmodel", "agent", "history") for path in (ROOT / package).rglob("*.py")):
        name = path.relative_to(ROOT).as_posix()
        allowed = NOT_ENTITIES.get(name, set())
        if not name.startswith(UNCHECKED) and (queries := queries_in(path.read_text(encoding="utf-8")) - allowed):
            found[name] = queries
    assert found == {}, "Start from `Access.rows` or `Access.link_targets`, or put the query in dynmodel/records."


@pytest.mark.parametrize(
    ("source", "is_query"),
    [
        ("entity_class.model.objects.count()", True),
        ("model = entity_class.model\nmodel._default_manager.all()", True),
        ("each.field.related_model._base_manager", True),
        ("each.field.remote_field.through.objects", True),
        ("type(record).objects", True),
        ("state.classes[name].records()", True),
        ("from dynmodel.storage import bulk", True),
        ("from dynmodel.storage.physical import stored_rows", True),
        ("import dynmodel.storage.bulk", True),
        ("access.rows(entity_class).count()", False),
        ("Version.objects.all(), models.Version.objects, get_user_model()._default_manager", False),
    ],
)
def test_the_check_knows_a_query_when_it_sees_one(source, is_query):
    assert bool(queries_in(source)) is is_query

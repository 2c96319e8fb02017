import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID, uuid4

import pytest
from django.db import connection

from dynmodel.models import ActiveModel
from dynmodel.publishing import list_retired, purge
from dynmodel.review import review
from dynmodel.schema import ModelInvalidError
from dynmodel.storage.locks import writing_rows
from dynmodel.storage.migration.generations import read_generations
from dynmodel.storage.migration.originals import erase_originals
from dynmodel.storage.migration.sql import execute
from dynmodel.storage.physical import stored_field
from dynmodel.storage.state import current_state
from tests.support.model import (
    add,
    change,
    dump_tables,
    entity_tables,
    findings_going_back,
    go_back,
    links,
    publish_yaml,
    records,
    snapshot,
    values,
)

on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="Only PostgreSQL has this limit.")


def parts(*types):
    attributes = [{"name": f"a{at}", "type": each} for at, each in enumerate(types)]
    return json.dumps({"entities": [{"name": "Part", "attributes": attributes}]})


def start_with(*texts):
    publish_yaml(parts("string"))
    for text in texts:
        records("Part").create(a0=text)


def keep_originals_inline():
    """Puts them in columns of the entity's own table, with the catalogue that release 0.1.0 wrote for that."""
    ((uid, table),) = current_state().catalogue.tables.items()
    catalogue = ActiveModel.objects.get().catalogue
    for key, stored in table.attributes.items():
        (histories,) = read_generations(table.name, stored)
        for at, entry in enumerate(catalogue["tables"][uid]["attributes"][key].get("originals", ())):
            old, mark = f"{stored.attribute}_old_{at}", f"{stored.attribute}_mark_{at}"
            field = stored_field(stored.generations[at].shape)
            del entry["slot"]
            entry["column"]["name"], entry["marks"] = old, mark
            execute(f"ALTER TABLE dyn_part ADD {old} {field.db_type(connection)}")
            execute(f"ALTER TABLE dyn_part ADD {mark} text")
            for record, earlier, marks in histories:
                row = [field.get_db_prep_save(earlier[at], connection), marks[at], record]
                execute(f"UPDATE dyn_part SET {old} = %s, {mark} = %s WHERE id = %s", row)
    execute("DROP TABLE dyn_part_originals")
    ActiveModel.objects.update(catalogue=catalogue, stamp=uuid4())


def column_names():
    return {name for name, *_ in dump_tables()["dyn_part"]["columns"]}


@on_postgresql
@pytest.mark.production
@pytest.mark.parametrize(("count", "inline"), [(150, True), (320, False)])
def test_a_wide_entity_comes_back_from_a_conversion(database, count, inline):
    publish_yaml(parts(*["string"] * count))
    row = {f"a{at}": "0123456789012" for at in range(count)}
    records("Part").create(**row)
    publish_yaml(parts(*["integer"] * count), confirm=True)
    if inline:
        keep_originals_inline()
    go_back(1)
    assert records("Part").values().get() == {"id": 1, **row}


@on_postgresql
@pytest.mark.production
def test_the_review_knows_when_a_record_would_be_too_large(database):
    publish_yaml(parts(*["string"] * 380, *["integer"] * 40))
    records("Part").create(**{f"a{at}": 10**18 for at in range(420)})
    too_large = parts(*["string"] * 420)
    assert [each.code for each in review(snapshot(too_large)).findings] == ["LIMIT_EXCEEDED"]
    with pytest.raises(ModelInvalidError, match="8,000 bytes"):
        publish_yaml(too_large, confirm=True)
    assert publish_yaml(parts(*["string"] * 390, *["integer"] * 30)).changed


@pytest.mark.parametrize("way_back", ["first version", "previous version", "edit"])
def test_rounds_of_converting_and_going_back_store_only_what_has_changed(database, way_back):
    start_with("007", "large", "3", None)
    sizes = []
    for _ in range(4):
        publish_yaml(parts("integer"), confirm=True)
        if way_back == "edit":
            publish_yaml(parts("string"))
        else:
            go_back(1 if way_back == "first version" else current_state().number - 1)
        assert values("Part", "a0") == ["007", "large", "3", None]
        sizes.append({name: (len(each["columns"]), len(each["rows"])) for name, each in dump_tables().items()})
    assert sizes[-1] == sizes[1]
    go_back(6)
    assert values("Part", "a0") == [7, None, 3, None]


def test_every_type_comes_back_exactly(database):
    originals = {
        "float": 0.1 + 0.2,
        "decimal": Decimal("-0.50"),
        "boolean": False,
        "date": date(1, 2, 3),
        "time": time(1, 2, 3, 4),
        "datetime": datetime(2031, 1, 30, 14, 30, 0, 123, UTC),
        "uuid": UUID(int=7),
        "json": {"a": [1.5, None, "é\\\t"]},
        "text": "tab\t, line\n, \\N and %s",
    }
    publish_yaml(parts(*originals))
    row = {f"a{at}": value for at, value in enumerate(originals.values())}
    records("Part").create(**row)
    publish_yaml(parts(*["integer"] * len(row)), confirm=True)
    go_back(1)
    assert records("Part").values().get() == {"id": 1, **row}


@pytest.mark.parametrize("way", ["database", "online"] if connection.vendor == "postgresql" else ["database"])
def test_inline_originals_move_out_and_every_version_still_comes_back(database, request, way):
    request.getfixturevalue(way)
    start_with("1.50", "large", "3")
    publish_yaml(parts("decimal"), confirm=True)
    publish_yaml(parts("integer"), confirm=True)
    records("Part").filter(id=3).update(a0=4)
    keep_originals_inline()
    change(add("Part", "note", "text"))
    assert ([each.rows for each in list_retired()], len(column_names())) == ([5], 7)
    go_back(2)
    assert (values("Part", "a0"), column_names()) == ([Decimal("1.5"), None, 4], {"id", "a0", "note"})
    go_back(1)
    assert values("Part", "a0") == ["1.50", "large", "4"]
    go_back(3)
    assert values("Part", "a0") == [2, None, 4]


@pytest.mark.parametrize("inline", [True, False])
def test_erased_originals_are_gone_and_the_others_stay(database, inline):
    start_with("007", "008")
    publish_yaml(parts("integer"), confirm=True)
    if inline:
        keep_originals_inline()
    with writing_rows() as state:
        erase_originals(*state.catalogue.tables.values(), [1])
    assert "007" not in str(dump_tables())
    go_back(1)
    assert values("Part", "a0") == ["7", "008"]


def test_a_deleted_record_keeps_its_originals_until_a_purge(database):
    start_with("007")
    publish_yaml(parts("integer"), confirm=True)
    records("Part").all().delete()
    assert [each.rows for each in list_retired()] == [1]
    records("Part").create(id=1, a0=7)
    go_back(1)
    assert values("Part", "a0") == ["007"]
    purge(confirm=True)
    assert entity_tables() == ["dyn_part"]


def test_a_record_that_was_deleted_during_a_conversion_gets_no_older_original_for_it(database):
    start_with("007")
    publish_yaml(parts("integer"), confirm=True)
    go_back(1)
    records("Part").update(a0="7")
    records("Part").all().delete()
    for _ in range(2):
        publish_yaml(parts("integer"), confirm=True)
        go_back(3)
    publish_yaml(parts("integer"), confirm=True)
    records("Part").create(id=1, a0=7)
    go_back(3)
    assert values("Part", "a0") == ["7"]


def test_rewritten_links_leave_no_table_behind(database):
    many, one = (parts(kind).replace('"type"', '"to": "Part", "type"') for kind in ("many", "reference"))
    publish_yaml(many)
    records("Part").create().a0.set([1, records("Part").create().pk])
    for _ in range(2):
        publish_yaml(one, confirm=True)
        assert entity_tables() == ["dyn_part", "dyn_part_originals"]
        assert findings_going_back(1)["VALUES_RETURNED"].rows == 1
        go_back(1)
        assert (links("Part", "a0"), column_names()) == ([[1, 2], []], {"id"})

"""The records that a publish creates, by an entity's `fill` and by `create_missing`, and the way back and forth."""

import io
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from dynmodel.models import ActiveModel, Change, Version
from dynmodel.publishing import publish, purge
from dynmodel.records import Records
from dynmodel.review import review
from dynmodel.schema import ModelInvalidError
from dynmodel.storage.models import FilledRecord
from tests.support.model import (
    add,
    change,
    drop_entity_tables,
    dump_tables,
    edited,
    findings_going_back,
    go_back,
    links,
    live_yaml,
    publish_yaml,
    records,
    remove,
    rename,
    snapshot,
    update,
    values,
)

MODEL = """
enumerations: [{name: Kind, values: [home, work]}]
entities:
  - name: Tag
    attributes: [{name: name, type: string, unique: true}, {name: weight, type: integer, default: 1}]
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: street, type: string}
      - {name: kind, type: enum, enumeration: Kind}
      - {name: country, type: string}
      - {name: born_in, type: string}
      - {name: extra, type: json}
      - {name: tags, type: many, to: Tag}
"""
CUSTOMER = {"name": "customer", "type": "reference", "to": "Customer", "required": True, "on_delete": "cascade"}
STREET = {"name": "street", "type": "string"}


def create(entity, *attributes, **keys):
    return {"action": "create_entity", "entity": entity, "attributes": attributes, **keys}


def address(*attributes, where="street is not null", **given):
    fill = {"from": "Customer", "where": where, "with": {"customer": "id", "street": "street", **given}}
    return create("Address", CUSTOMER, STREET, *attributes, fill=fill)


def linked(entity, attribute, to, type="reference"):
    return update(entity, attribute, type=type, to=to, create_missing=True)


def found(*operations):
    return {each.code: each for each in review(edited(*operations)).findings}


def rows(entity, *names):
    return list(records(entity).order_by("id").values_list(*names))


COUNTRY = create("Country", {"name": "name", "type": "string", "required": True, "unique": True})
MOVE_OUT = [address(), remove("Customer", "street")]
TAGGING = [
    create(
        "Tagging",
        CUSTOMER,
        {"name": "tag", "type": "reference", "to": "Tag", "required": True},
        {"name": "note", "type": "string"},
        fill={"from": "Customer.tags", "with": {"customer": "id", "tag": "tags", "note": "concat(name, tags.name)"}},
    ),
    {"action": "add_unique", "entity": "Tagging", "attributes": ["customer", "tag"]},
    remove("Customer", "tags"),
]


@pytest.fixture
def customers(database):
    publish_yaml(MODEL)
    tags = [records("Tag").create(name=name).pk for name in ("x", "y")]
    for name, street, country, born_in, own in (
        ("Gone", "", "", "", []),
        ("Ada", "1 High St", "new  zealand", "Peru", tags),
        ("Bo", None, " New Zealand", None, []),
        ("Cy", "3 Low Rd", "Peru", "New Zealand", tags[1:]),
    ):
        given = {"name": name, "street": street, "country": country, "born_in": born_in, "tags": own}
        Records("Customer").create(given | {"kind": "work", "extra": {"of": [name]}})
    # So that no new record has the id of its source.
    Records("Customer").delete(1)


def test_texts_become_one_shared_list_and_come_back_as_they_were_spelt(customers, root):
    before = rows("Customer", "country", "born_in")
    operations = [COUNTRY, linked("Customer", "country", "Country"), linked("Customer", "born_in", "Country")]
    untouched, finding = dump_tables(), found(*operations)["MISSING_RECORDS_CREATED"]
    assert dump_tables() == untouched
    assert (finding.rows, "Peru" in finding.message) == (2, False)
    assert finding.samples == (
        {"id": 1, "value": "New Zealand", "rows": 3, "spellings": ["new zealand"]},
        {"id": 2, "value": "Peru", "rows": 2, "spellings": []},
    )
    publish(edited(*operations), author=root)
    assert rows("Customer", "country", "born_in") == [(1, 2), (1, None), (2, 1)]
    (load,) = Change.objects.filter(action="load")
    assert (load.actor, load.source, load.after) == ("root", "publish", {"first": 1, "last": 2, "count": 2})
    assert Records("Country").create({"name": "Chad"})["id"] == 3

    text = live_yaml()
    Records("Country").update(2, {"name": "Perú"})
    go_back(1)
    assert rows("Customer", "country", "born_in") == before
    Records("Customer").update(3, {"country": "Mali", "born_in": "chad"})
    publish_yaml(text)
    assert values("Country", "name") == ["New Zealand", "Perú", "Chad", "Mali"]
    assert rows("Customer", "country", "born_in") == [(1, 2), (4, 3), (2, 1)]


def test_several_names_link_to_stored_and_new_records_which_get_their_defaults(customers):
    records("Tag").create(name="Smith, Jr")
    for key, text in ((2, "X; new,NEW"), (3, "Smith, Jr"), (4, '"Doe, J"\nnew')):
        Records("Customer").update(key, {"country": text})
    change(
        add("Customer", "labels", "many", to="Tag", fill="country", create_missing=True, reverse="labelled"),
        add("Tag", "code", "string", required=True, unique=True, default_formula="concat('T', next_number())"),
        add("Tag", "shout", "string", on_save="upper(concat(name, code))"),
    )
    assert links("Customer", "labels") == [[1, 4], [3], [4, 5]]
    assert rows("Tag", "name", "weight", "code", "shout")[2:] == [
        ("Smith, Jr", 1, "T3", None),
        ("new", 1, "T4", "NEWT4"),
        ("Doe, J", 1, "T5", "DOE, JT5"),
    ]
    assert Records("Tag").create({"name": "z"})["code"] == "T6"


def test_a_text_can_create_records_of_its_own_entity_and_an_enum_gives_its_label(customers):
    links_to = [linked("Customer", "born_in", "Customer"), linked("Customer", "kind", "Tag")]
    change(*links_to, remove("Customer", "street"), confirm=True)
    assert values("Tag", "name") == ["x", "y", "Work"]
    assert rows("Customer", "name", "born_in") == [
        ("Ada", 5),
        ("Bo", None),
        ("Cy", 6),
        ("Peru", None),
        ("New Zealand", None),
    ]


def test_attributes_of_any_type_move_out_to_a_child_and_up_again(customers):
    moved = [
        {"name": "kind", "type": "enum", "enumeration": "Kind"},
        {"name": "extra", "type": "json"},
        {"name": "tags", "type": "many", "to": "Tag"},
    ]
    others = [
        {"name": "country", "type": "reference", "to": "Country", "create_missing": True},
        {"name": "number", "type": "integer"},
        {"name": "share", "type": "decimal", "default": "0.5"},
    ]
    names = ["street", "kind", "extra", "tags"]
    operations = [
        address(*moved, *others, **{name: name for name in (*names, "country")}, number="next_number()"),
        COUNTRY,
        add("Customer", "main", "reference", to="Address", fill="this", reverse="mains"),
        *(remove("Customer", name) for name in names),
    ]
    finding = found(*operations)["RECORDS_CREATED"]
    sample = finding.samples[1]["value"]
    assert (finding.rows, sample["customer"], sample["country"], sample["tags"]) == (2, "Cy", "Peru", ["y"])
    change(*operations, confirm=True)
    assert rows("Address", "customer", "street", "kind", "extra", "country__name", "number", "share") == [
        (2, "1 High St", "work", {"of": ["Ada"]}, "new zealand", 1, Decimal("0.5")),
        (4, "3 Low Rd", "work", {"of": ["Cy"]}, "Peru", 2, Decimal("0.5")),
    ]
    assert (links("Address", "tags"), values("Customer", "main")) == ([[1, 2], [2]], [1, None, 2])

    Records("Address").create({"customer": 4, "street": "0 Later Way", "kind": "home"})
    operations = [
        add("Customer", "street", "string", fill="first(addresses.street)"),
        add("Customer", "home", "string", fill="first(addresses.street where kind = 'home')"),
        add("Customer", "kind", "enum", enumeration="Kind", fill="first(addresses.kind)"),
        add("Customer", "extra", "json", fill="first(addresses.extra)"),
        add("Customer", "tags", "many", to="Tag", fill="addresses.tags"),
        remove("Customer", "main"),
        {"action": "remove_entity", "entity": "Address"},
    ]
    several = [each for each in review(edited(*operations)).findings if each.code == "FILL_TAKES_FIRST"]
    assert [(each.attribute, each.rows) for each in several] == [("street", 1), ("kind", 1), ("extra", 1)]
    change(*operations, confirm=True)
    assert rows("Customer", "street", "home", "kind", "extra") == [
        ("1 High St", None, "work", {"of": ["Ada"]}),
        (None, None, None, None),
        ("3 Low Rd", "0 Later Way", "work", {"of": ["Cy"]}),
    ]
    assert links("Customer", "tags") == [[1, 2], [], [2]]


@pytest.mark.slow
@pytest.mark.parametrize("forward", ["restore", "file"])
def test_going_back_and_forward_doubles_nothing_and_keeps_the_edits_of_both_sides(customers, forward):
    for name in ("Di", "Ed", "Flo"):
        Records("Customer").create({"name": name, "street": f"{name} Lane"})
    change(*MOVE_OUT, confirm=True)
    text = live_yaml()
    Records("Address").update(1, {"street": "1 Higher St"})
    Records("Address").update(3, {"street": "Di's own"})
    Records("Address").delete(4)
    go_back(1)
    assert values("Customer", "street") == ["1 High St", None, "3 Low Rd", "Di Lane", "Ed Lane", "Flo Lane"]
    for key, street in ((3, "2 New St"), (4, "3 Lower Rd"), (5, "Di's other")):
        Records("Customer").update(key, {"street": street})
    Records("Customer").delete(7)
    findings = findings_going_back(2)
    counts = {code: findings[code].rows for code in ("RECORDS_CREATED", "RECORDS_REFRESHED", "RECORDS_WITHDRAWN")}
    assert counts == dict.fromkeys(counts, 1)
    assert findings["EDITED_ON_BOTH_SIDES"].samples == ({"id": 3, "value": "Di's other", "becomes": "Di's own"},)
    expected = [(1, 2, "1 Higher St"), (2, 4, "3 Lower Rd"), (3, 5, "Di's own"), (6, 3, "2 New St")]
    for _ in range(2):
        go_back(2) if forward == "restore" else publish_yaml(text, confirm=True)
        assert rows("Address", "id", "customer", "street") == expected
        assert not publish_yaml(text).changed
        go_back(1)
        assert values("Customer", "street")[1:4] == ["2 New St", "3 Lower Rd", "Di's other"]


def test_each_link_of_a_many_becomes_a_record_once(customers):
    change(*TAGGING, confirm=True)
    assert rows("Tagging", "customer", "tag", "note") == [(2, 1, "Adax"), (2, 2, "Aday"), (4, 2, "Cyy")]
    Records("Tagging").create({"customer": 3, "tag": 1, "note": "by hand"})
    go_back(1)
    assert links("Customer", "tags") == [[1, 2], [], [2]]
    Records("Customer").update(2, {"tags": [2]})
    Records("Customer").update(3, {"tags": [1, 2]})
    go_back(2)
    assert rows("Tagging", "customer", "tag", "note") == [
        (2, 2, "Aday"),
        (4, 2, "Cyy"),
        (3, 1, "by hand"),
        (3, 2, "Boy"),
    ]


@pytest.mark.slow
def test_the_review_refuses_records_that_could_not_be_saved(customers):
    city = {"name": "city", "type": "string"}
    rule = {"action": "set_rule", "entity": "Address", "rule": "low", "check": "contains(street, 'Low')"}
    parent_rule = {"action": "set_rule", "entity": "Customer", "rule": "housed", "check": "count(addresses) = 1"}
    nameless = {"name": "land", "type": "reference", "to": "Country", "create_missing": True}
    short = create("Country", {"name": "name", "type": "string", "length": 5})
    cases = [
        ([address(city | {"required": True})], "REQUIRED_BUT_EMPTY", 2),
        ([address(city | {"unique": True}, city="'Oslo'")], "DUPLICATE_VALUES", 2),
        ([address(city | {"pattern": "A.*"}, city="name")], "VALUES_OUT_OF_BOUNDS", 1),
        (
            [address(city, city="'Oslo'"), {"action": "add_unique", "entity": "Address", "attributes": ["city"]}],
            "DUPLICATE_VALUES",
            2,
        ),
        ([address(), rule], "RULE_BROKEN", 1),
        ([address(), parent_rule], "RULE_BROKEN", 1),
        ([short, linked("Customer", "country", "Country")], "VALUES_OUT_OF_BOUNDS", 1),
        ([update("Tag", "weight", unique=True), linked("Customer", "country", "Tag")], "DUPLICATE_VALUES", 4),
        ([create("Country"), linked("Customer", "country", "Country")], "INVALID_OPTION", None),
        ([create("Country"), address(nameless, land="country")], "INVALID_OPTION", None),
        ([linked("Customer", "country", "auth.Group")], "INVALID_OPTION", None),
        ([address(town="name")], "INVALID_FILL", None),
        ([address(city, city="town")], "INVALID_FILL", None),
        ([address(where="name")], "INVALID_FILL", None),
        ([address(where="name =")], "INVALID_FORMULA", None),
        ([create("Address", fill={"from": "Client"})], "INVALID_FILL", None),
        ([create("Address", fill={"from": "Customer.name"})], "INVALID_FILL", None),
    ]
    for operations, code, count in cases:
        error = next(each for each in review(edited(*operations)).findings if each.severity == "error")
        assert (error.code, error.rows, bool(error.line)) == (code, count, True), operations
    cut = found(address(city | {"length": 2}, city="name"))["FILL_DOES_NOT_FIT"]
    assert (cut.severity, cut.samples) == ("confirm", ({"id": 1, "value": "Ada", "becomes": "Ad"},))


def test_a_publish_that_fails_at_its_end_leaves_no_record(customers):
    def fail(before, after):
        raise RuntimeError

    before = dump_tables()
    with pytest.raises(RuntimeError):
        publish(edited(*MOVE_OUT, linked("Customer", "country", "Tag")), confirm=True, then=fail)
    assert (dump_tables(), FilledRecord.objects.count()) == (before, 0)


def test_a_fill_follows_renames_and_stays_valid_when_what_it_names_is_gone(customers):
    renames = [
        rename("Customer", "street", "road"),
        rename("Address", "street", "line"),
        {"action": "rename_entity", "entity": "Customer", "new_name": "Client"},
    ]
    change(address(), *renames)
    assert "fill: {from: Client, where: road is not null, with: {customer: id, line: road}}" in live_yaml()
    assert values("Address", "line") == ["1 High St", "3 Low Rd"]
    change(remove("Address", "customer"), {"action": "remove_entity", "entity": "Client"}, confirm=True)
    assert not review(snapshot(live_yaml())).findings


def test_a_file_fills_nothing_on_an_empty_installation_and_refuses_one_that_skipped_a_round(database):
    text = MODEL + "  - {name: Place, attributes: [{name: at, type: text}], fill: {from: Customer, with: {at: road}}}"
    assert review(snapshot(text)).valid
    publish_yaml(MODEL)
    assert review(snapshot(text)).valid
    records("Customer").create()
    with pytest.raises(ModelInvalidError, match="Customer has nothing named 'road'"):
        publish_yaml(text)


def test_an_exported_file_reshapes_the_rows_of_another_installation(customers, tmp_path):
    first = live_yaml()
    change(*MOVE_OUT, COUNTRY, linked("Customer", "country", "Country"), confirm=True)
    (file := tmp_path / "model.yaml").write_text(live_yaml(), encoding="utf-8")
    drop_entity_tables()
    for model in (ActiveModel, Version, FilledRecord):
        model.objects.all().delete()
    publish_yaml(first)
    records("Customer").create(street="9 Far Rd", country="Mali")
    with pytest.raises(CommandError, match="need --confirm"):
        call_command("dynmodel_model", "review", str(file), stdout=(output := io.StringIO()), stderr=io.StringIO())
    assert '    "Mali": 1 link\n' in output.getvalue()
    assert [publish_yaml(file.read_text(encoding="utf-8"), confirm=True).changed for _ in range(2)] == [True, False]
    assert rows("Address", "street", "customer__country__name") == [("9 Far Rd", "Mali")]


def test_erasing_and_purging_leave_no_digest_of_a_value(customers):
    change(*MOVE_OUT, COUNTRY, linked("Customer", "country", "Country"), confirm=True)
    Records("Address").erase(1)
    assert [each.record_id for each in FilledRecord.objects.all() if each.given or each.stored] == [2]
    go_back(1)
    go_back(2)
    assert values("Address", "customer") == [4]
    go_back(1)
    purge(confirm=True)
    assert not FilledRecord.objects.exists()

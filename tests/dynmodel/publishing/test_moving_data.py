"""Fills, merges, dropped formulas and conversions to links, each with the restore that undoes it."""

from decimal import Decimal

import pytest

from dynmodel.publishing import ConfirmationRequiredError, publish
from dynmodel.review import review
from dynmodel.schema import ModelInvalidError
from tests.support.model import (
    add,
    change,
    edited,
    findings_going_back,
    findings_of,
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


@pytest.fixture
def people(shop):
    for name in ("Ada King Lovelace", "Cher", "cher", "Grace Hopper"):
        records("Customer").create(name=name)


SPLIT = [
    add("Customer", "first", "string", fill="before(name, ' ')", required=True),
    add("Customer", "last", "string", fill="after(name, ' ')"),
    remove("Customer", "name"),
]


def test_a_fill_splits_a_name_that_the_same_publish_removes(people):
    preview = [each for each in review(edited(*SPLIT)).findings if each.code == "VALUES_FILLED"]
    assert [(each.rows, each.samples[0]["becomes"]) for each in preview] == [(4, "Ada"), (2, "King Lovelace")]
    change(*SPLIT, confirm=True)
    assert values("Customer", "first") == ["Ada", "Cher", "cher", "Grace"]
    assert not review(snapshot(live_yaml())).has_changes

    records("Customer").filter(id=4).update(last=None)
    go_back(1)
    records("Customer").create(name="Mary Shelley")
    go_back(2)
    assert values("Customer", "last") == ["King Lovelace", None, None, None, "Shelley"]


def test_a_fill_sees_the_rows_as_they_were_under_the_names_that_they_will_have(people):
    change(
        rename("Customer", "name", "title"),
        update("Customer", "title", length=2),
        add("Customer", "name", "string", fill="upper(title)"),
        confirm=True,
    )
    assert list(records("Customer").values_list("title", "name").get(id=2)) == ["Ch", "CHER"]


def test_a_fill_that_cannot_run_blocks_the_publish_only_while_it_is_new(people):
    assert "Did you mean 'name'?" in findings_of(add("Customer", "x", "string", fill="nme"))["INVALID_FILL"].message
    assert "holds a date" in findings_of(add("Customer", "x", "date", fill="1"))["INVALID_FILL"].message
    assert findings_of(add("Customer", "x", "integer", fill="name"))["FILL_DOES_NOT_FIT"].rows == 4
    change(*SPLIT, confirm=True)
    change(update("Customer", "last", required=True, default="-"))
    assert values("Customer", "last") == ["King Lovelace", "-", "-", "Hopper"]


def test_a_backfill_is_undone_by_a_restore_and_by_nothing_else(people):
    records("Customer").filter(id=1).update(email="ada@example.com")
    change(update("Customer", "email", required=True, fill="concat(id, '@example.com')"))
    records("Customer").filter(id=2).update(email="new@example.com")
    change({**update("Customer", "email", required=False), "clear": ["fill"]})
    filled = ["ada@example.com", "new@example.com", "3@example.com", "4@example.com"]
    assert values("Customer", "email") == filled
    assert findings_going_back(1)["VALUES_RETURNED"].rows == 2
    assert go_back(1, confirm=False).changed
    assert values("Customer", "email") == [*filled[:2], None, None]
    assert not go_back(1).changed
    go_back(2)
    assert values("Customer", "email") == filled


def test_merged_enum_values_part_again_in_the_rows_that_were_not_written(shop):
    for status in ("paid", "paid", "shipped"):
        records("Order").create(status=status)
    change({"action": "remove_enum_value", "enumeration": "OrderStatus", "value": "paid", "merge_into": "shipped"})
    assert values("Order", "status") == ["shipped"] * 3
    records("Order").filter(id=2).update(status="new")
    go_back(1, confirm=False)
    assert values("Order", "status") == ["paid", "new", "shipped"]


def test_a_fill_tells_apart_the_values_that_are_merged_and_may_give_one_that_is_new(shop):
    for status in ("paid", "shipped"):
        records("Order").create(status=status)
    change(
        {"action": "add_enum_value", "enumeration": "OrderStatus", "value": "banked"},
        add("Order", "was", "enum", enumeration="OrderStatus", fill="if(status = 'paid', 'banked', status)"),
        {"action": "remove_enum_value", "enumeration": "OrderStatus", "value": "paid", "merge_into": "shipped"},
    )
    assert values("Order", "was") == ["banked", "shipped"]


def test_a_fill_whose_name_could_mean_two_attributes_is_refused(people):
    steps = (
        add("Customer", "x", "string", fill="email"),
        remove("Customer", "email"),
        rename("Customer", "name", "email"),
    )
    assert "could be the attribute that is removed" in findings_of(*steps)["INVALID_FILL"].message


def test_the_texts_that_match_no_value_are_listed_and_replaces_takes_them_in(shop):
    change(add("Order", "state", "string"))
    for text in (" PAID", "on itsway", "sent", "Sent", "sent", "lost", " "):
        records("Order").create(state=text)
    to_enum = update("Order", "state", type="enum", enumeration="OrderStatus")
    finding = findings_of(to_enum)["VALUES_NOT_CONVERTED"]
    assert [tuple(each.values()) for each in finding.unmatched] == [("sent", 2), ("Sent", 1), ("lost", 1)]
    assert "sent" not in finding.message
    change(
        to_enum,
        {"action": "set_replaces", "enumeration": "OrderStatus", "value": "shipped", "replaces": ["sent"]},
        confirm=True,
    )
    assert values("Order", "state") == ["paid", *["shipped"] * 4, None, None]


def test_a_dropped_formula_keeps_its_results_and_a_restore_the_values_from_before_it(shop):
    change(add("Order", "gross", "decimal"))
    records("Order").create(total="10.00", gross="1.00")
    with pytest.raises(ConfirmationRequiredError, match="a formula hides its stored value"):
        change(update("Order", "gross", formula="total * 1.2"))
    change(
        update("Order", "gross", formula="total * 1.2"),
        add("Order", "big", "integer", formula="total * 1.55"),
        confirm=True,
    )
    records("Order").create(total="20.00")
    change(*({**update("Order", name), "clear": ["formula"]} for name in ("gross", "big")))
    records("Order").update(total=0)
    assert (values("Order", "gross"), values("Order", "big")) == ([12, 24], [16, 31])
    go_back(2)
    assert values("Order", "gross") == [Decimal(1), Decimal(24)]


def test_text_becomes_a_reference_by_display_value_and_comes_back(people):
    change(add("Order", "buyer", "string"))
    texts = ["grace  hopper", "Cher", "CHER", "Nobody", None]
    for text in texts:
        records("Order").create(buyer=text)
    to_reference = update("Order", "buyer", type="reference", to="Customer")
    assert [each["text"] for each in findings_of(to_reference)["VALUES_NOT_CONVERTED"].unmatched] == ["CHER", "Nobody"]
    change(to_reference, confirm=True)
    assert values("Order", "buyer") == [4, 2, None, None, None]
    records("Customer").filter(id=4).update(name="Renamed")
    records("Order").filter(id=5).update(buyer=1)
    change(update("Order", "buyer", type="string"))
    assert values("Order", "buyer") == [*texts[:4], "Ada King Lovelace"]


def test_a_reference_becomes_many_and_no_link_is_lost_on_the_way_back(people):
    for customer in (1, 2, None):
        records("Order").create(customer_id=customer)
    change(update("Order", "customer", type="many"))
    assert links("Order", "customer") == [[1], [2], []]
    records("Order").get(id=2).customer.add(3)
    assert findings_going_back(1)["VALUES_ALTERED"].samples == ({"id": 2, "value": [2, 3], "becomes": 2},)
    go_back(1)
    assert values("Order", "customer") == [1, 2, None]
    go_back(2)
    assert links("Order", "customer") == [[1], [2, 3], []]


def test_texts_with_commas_become_many_and_a_fill_can_set_a_link(people):
    change(add("Order", "guests", "string"))
    records("Order").create(guests="Cher, Grace Hopper", customer_id=1)
    change(
        update("Order", "guests", type="many", to="Customer"),
        add("Order", "payer", "reference", to="Customer", fill="customer"),
    )
    assert (links("Order", "guests"), values("Order", "payer")) == ([[2, 4]], [1])


def test_removed_links_come_back_except_those_to_deleted_records(people):
    change(add("Order", "guests", "many", to="Customer"))
    for guests in ([1, 2], [2], [3]):
        records("Order").create().guests.set(guests)
    assert findings_of(remove("Order", "guests"))["REMOVAL_HIDES_VALUES"].samples[0] == {"id": 1, "value": [1, 2]}
    change(remove("Order", "guests"), confirm=True)
    records("Customer").filter(id=2).delete()
    records("Order").filter(id=3).delete()
    assert findings_going_back(2)["LINKS_TO_DELETED_RECORDS"].rows == 2
    with pytest.raises(ConfirmationRequiredError):
        go_back(2, confirm=False)
    go_back(2)
    assert links("Order", "guests") == [[1], []]


def test_links_that_come_back_from_text_are_reported_as_links(people):
    change(add("Order", "guests", "many", to="Customer"))
    records("Order").create().guests.set([1, 2])
    change(update("Order", "guests", type="string"))
    records("Customer").filter(id=1).delete()
    assert findings_going_back(2)["LINKS_TO_DELETED_RECORDS"].samples[0]["becomes"] == [2]


def test_an_old_version_that_cannot_be_restored_can_be_published_with_a_fill(people):
    first = live_yaml()
    change(remove("Customer", "name"), confirm=True)
    records("Customer").create(email="new@example.com")
    with pytest.raises(ModelInvalidError, match="empty in 1 record"):
        go_back(1)
    publish_yaml(first.replace("length: 40", "length: 40, fill: email"))
    assert values("Customer", "name")[3:] == ["Grace Hopper", "new@example.com"]


def test_no_text_ever_comes_to_stand_for_a_file(people):
    publish(edited(update("Customer", "name", type="file", required=False)), confirm=True)
    assert values("Customer", "name") == [None] * 4

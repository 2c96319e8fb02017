from typing import get_args

import pytest

from dynmodel.schema import Document, Operation, OperationError, apply_operations, diff, read_yaml, validate
from dynmodel.schema.uids import assign_uids
from tests.support.model import OPERATIONS, add, remove, rename, update
from tests.support.shop import SHOP

BEFORE = read_yaml(SHOP + "    display: status\n").with_uids(Document()).document
STATUS = {"enumeration": "OrderStatus"}
CHEAP = {"entity": "Order", "rule": "cheap"}
PAIR = {"entity": "Order", "attributes": ["customer", "total"]}

CASES = [
    (
        [
            {
                "action": "make_enumeration",
                "entity": "Customer",
                "attribute": "name",
                "enumeration": "Kind",
                "texts": ["A"],
            }
        ],
        "Change Customer.name to the enumeration Kind, with the values in the records",
        [
            "Add enumeration Kind with a",
            "Change attribute Customer.name: type from string to enum; enumeration from none to Kind; "
            "length from 40 to none",
        ],
    ),
    (
        [
            {"action": "update_entity", "entity": "Order", "fill": {"from": "Customer", "with": {"customer": "id"}}},
            {"action": "rename_entity", "entity": "Customer", "new_name": "Client"},
            rename("Order", "customer", "client"),
        ],
        "Change entity Order: fill to (one record for each Customer with customer = id)",
        [
            "Rename entity Customer to Client",
            "Change entity Order: fill from none to (one record for each Client with client = id)",
            "Rename attribute Order.customer to client",
        ],
    ),
    (
        [{"action": "update_views", "entity": "Order", "totals": ["total"], "board": {"by": "status"}}],
        "Change the views of Order: totals to total; board grouping to status",
        ["Change entity Order: list totals from none to total; board grouping from none to status"],
    ),
    (
        [
            {"action": "set_saved_view", "entity": "Order", "view": {"label": "Big", "where": "total > 9"}},
            {"action": "set_saved_view", "entity": "Order", "view": {"label": "All"}},
            {"action": "remove_saved_view", "entity": "Order", "label": "All"},
        ],
        "Set the saved view 'Big' of Order: records where total > 9",
        ["Change entity Order: saved view 'Big' from none to records where total > 9"],
    ),
    (
        [
            {"action": "set_report", "report": {"name": "a", "of": "Order", "by": ["status"], "chart": "bar"}},
            {"action": "set_report", "report": {"name": "b", "of": "Order"}},
            {"action": "remove_report", "report": "b"},
            {"action": "rename_report", "report": "a", "new_name": "orders"},
        ],
        "Set the report a: count() of Order, by status, as a bar chart",
        ["Add report orders (count() of Order, by status, as a bar chart)"],
    ),
    (
        [{"action": "create_entity", "entity": "Note", "attributes": [{"name": "body", "type": "text"}]}],
        "Create entity Note with body (text)",
        ["Add entity Note with body (text)"],
    ),
    (
        [{"action": "rename_entity", "entity": "Customer", "new_name": "Client"}],
        "Rename entity Customer to Client",
        ["Rename entity Customer to Client"],
    ),
    (
        [{"action": "update_entity", "entity": "Order", "plural": "Sales", "clear": ["display"]}],
        "Change entity Order: plural to Sales; no display",
        ["Change entity Order: plural from none to Sales; display from status to none"],
    ),
    (
        [{"action": "set_permissions", "entity": "Order", "permissions": {"view": ["Sales"]}}],
        "Set the permissions of Order: view for Sales",
        ["Change entity Order: permission to view from none to Sales"],
    ),
    ([{"action": "remove_entity", "entity": "Order"}], "Remove entity Order", ["Remove entity Order"]),
    (
        [add("Order", "due", "date", required=True)],
        "Add due (date, required) to Order",
        ["Add attribute Order.due (date, required)"],
    ),
    ([rename("Order", "status", "state")], "Rename Order.status to state", ["Rename attribute Order.status to state"]),
    (
        [update("Order", "total", type="text", label=None)],
        "Change Order.total: type to text",
        ["Change attribute Order.total: type from decimal to text; min from 0 to none"],
    ),
    (
        [update("Order", "total", type="integer")],
        "Change Order.total: type to integer",
        ["Change attribute Order.total: type from decimal to integer"],
    ),
    (
        [remove("Order", "status"), {"action": "remove_enumeration", **STATUS}],
        "Remove status from Order",
        [
            "Remove enumeration OrderStatus",
            "Change entity Order: display from status to none",
            "Remove attribute Order.status",
        ],
    ),
    (
        [{"action": "create_enumeration", "enumeration": "Size", "values": ["s", {"name": "m"}]}],
        "Create enumeration Size with s, m",
        ["Add enumeration Size with s, m"],
    ),
    (
        [{"action": "rename_enumeration", **STATUS, "new_name": "Stage"}],
        "Rename enumeration OrderStatus to Stage",
        ["Rename enumeration OrderStatus to Stage"],
    ),
    (
        [{"action": "add_enum_value", **STATUS, "value": "lost"}],
        "Add the value lost to OrderStatus",
        ["Add value OrderStatus.lost"],
    ),
    (
        [{"action": "rename_enum_value", **STATUS, "value": "new", "new_name": "open"}],
        "Rename the value OrderStatus.new to open",
        ["Rename value OrderStatus.new to open"],
    ),
    (
        [{"action": "remove_enum_value", **STATUS, "value": "new"}],
        "Remove the value new from OrderStatus",
        ["Remove value OrderStatus.new", "Change attribute Order.status: default from new to none"],
    ),
    (
        [{"action": "remove_enum_value", **STATUS, "value": "new", "merge_into": "paid"}],
        "Merge the value new of OrderStatus into paid",
        [
            "Change value OrderStatus.paid: replaces from none to new",
            "Remove value OrderStatus.new",
            "Change attribute Order.status: default from new to paid",
        ],
    ),
    (
        [{"action": "set_replaces", **STATUS, "value": "paid", "replaces": ["bezahlt"]}],
        "Let OrderStatus.paid replace bezahlt",
        ["Change value OrderStatus.paid: replaces from none to bezahlt"],
    ),
    (
        [{"action": "set_views", "entity": "Order", "views": {"list": {"ordering": ["-total"]}}}],
        "Set the views of Order: list ordering to -total",
        ["Change entity Order: list ordering from none to -total"],
    ),
    (
        [{"action": "set_rule", **CHEAP, "check": "total < 5"}],
        "Set the rule cheap of Order: total < 5",
        ["Change entity Order: rule cheap from none to total < 5"],
    ),
    (
        [{"action": "set_rule", **CHEAP, "check": "true"}, {"action": "remove_rule", **CHEAP}],
        "Set the rule cheap of Order: true",
        [],
    ),
    (
        [
            {
                "action": "set_automation",
                "entity": "Order",
                "automation": {"name": "tell", "trigger": "create", "do": [{"webhook": "erp"}]},
            },
            {"action": "remove_automation", "entity": "Order", "automation": "tell"},
        ],
        "Set the automation tell of Order: on create, call the webhook erp",
        [],
    ),
    (
        [{"action": "add_unique", **PAIR, "where": "total > 0"}],
        "Make Order unique by customer, total where total > 0",
        ["Change entity Order: unique from none to (customer, total where total > 0)"],
    ),
    (
        [{"action": "add_unique", **PAIR}, {"action": "remove_unique", **PAIR}],
        "Make Order unique by customer, total",
        [],
    ),
    (
        [{"action": "reorder", "parts": "attributes", "owner": "Order", "names": ["status"]}],
        "Order the attributes of Order: status first",
        ["Change the order, starting at attribute Order.status"],
    ),
]


def applied(*operations):
    return assign_uids(apply_operations(BEFORE, OPERATIONS.validate_python(operations)), BEFORE)


@pytest.mark.parametrize(("operations", "description", "changes"), CASES)
def test_an_operation_describes_itself_and_changes_only_what_it_names(operations, description, changes):
    after = applied(*operations)
    assert OPERATIONS.validate_python(operations)[0].describe() == description
    assert [change.message for change in diff(BEFORE, after)] == changes
    assert validate(after) == []


def test_every_operation_has_a_case():
    actions = {each.model_fields["action"].default for each in get_args(get_args(Operation)[0])}
    assert {operation["action"] for operations, _, _ in CASES for operation in operations} == actions


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (add("Ordr", "x", "date"), "no entity named 'Ordr'. Did you mean 'Order'?"),
        (add("Order", "TOTAL", "date"), "already an attribute of Order named 'total'"),
        (rename("Order", "total", "status"), "already an attribute"),
        (remove("Order", "sum"), "Choose from: customer, total, status"),
        (update("Customer", "name", length=0), "greater than or equal to 1"),
    ],
)
def test_an_operation_that_does_not_fit_names_its_step_and_the_cause(operation, words):
    with pytest.raises(OperationError, match=r"^Step 2 ") as refusal:
        applied(add("Order", "fine", "date"), operation)
    assert words in refusal.value.message


def test_a_label_follows_a_rename_only_if_it_spelt_out_the_name():
    spelt, own = add("Order", "due_date", "date", label="Due date"), add("Order", "x", "date", label="Fällig")
    order = applied(spelt, own, rename("Order", "due_date", "ship_by"), rename("Order", "x", "y")).entities[1]
    assert [each.label for each in order.attributes[-2:]] == ["Ship by", "Fällig"]


def test_a_new_order_of_elements_is_a_change():
    assert [each.kind for each in diff(BEFORE, BEFORE.replace(entities=BEFORE.entities[::-1]))] == ["reordered"]
    assert diff(BEFORE, BEFORE) == []

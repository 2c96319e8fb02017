"""The tools for records, under each kind of user and token."""

import json
from functools import partial

import pytest

from dynmodel.records import Records
from dynmodel.storage.state import current_state
from tests.support.assistants import Assistant, message
from tests.support.model import dump_tables, publish_yaml
from tests.support.threads import race

MODEL = """\
enumerations: [{name: Grade, values: [gold]}]
entities:
  - name: Customer
    permissions: {change: [{group: Sales, where: "owner = user()"}]}
    attributes:
      - {name: name, type: string, unique: true}
      - {name: owner, type: reference, to: auth.User}
      - {name: rating, type: enum, enumeration: Grade, permissions: {view: []}}
      - {name: notes, type: text}
      - {name: vault, type: reference, to: Vault}
  - name: Order
    permissions: {view: [Sales]}
    attributes:
      - {name: customer, type: reference, to: Customer}
      - {name: total, type: decimal}
      - {name: fields, type: string}
  - name: Vault
    attributes: [{name: keeper, type: reference, to: Customer}]
reports: [{name: takings, of: Order, values: ["sum(total)"]}]
"""
READING = {"describe_model", "query_records", "summarise_records", "read_value", "read_history"}
WRITING = {"create_records", "update_records", "delete_records", "undo_changes"}


@pytest.fixture
def seller(make_user):
    publish_yaml(MODEL)
    seller = make_user("seller", groups=["Sales"])
    Records("Customer").create([{"name": "Mine", "owner": seller.pk, "rating": "gold"}, {"name": "Theirs"}])
    Records("Order").create([{"customer": 1, "total": 10}, {"customer": 1, "total": 5}, {"customer": 2, "total": 7}])
    return seller


def calls(entity, change_set):
    """One for each tool, all of which a superuser may make."""
    operations = [{"action": "create_entity", "entity": "Note"}]
    return {
        "describe_model": {"names": [entity]},
        "query_records": {"entity": entity},
        "summarise_records": {"entity": entity},
        "read_value": {"entity": entity, "id": 1, "attribute": "id"},
        "read_history": {"entity": entity},
        "create_records": {"entity": entity, "records": [{}]},
        "update_records": {"entity": entity, "records": [{"id": 1}]},
        "delete_records": {"entity": entity, "ids": [1]},
        "undo_changes": {"change_set": change_set},
        "try_operations": {"operations": operations},
        "propose_draft": {"title": "Notes", "summary": "Notes.", "operations": operations},
    }


def test_records_are_written_read_and_taken_back(seller, root):
    assistant = Assistant(root)
    order = {"customer": {"name": "Theirs"}, "total": 1.5}
    tried = assistant("create_records", entity="Order", records=[order], dry_run=True)
    assert (tried["change_set"], Records("Order").query().count) == (None, 3)
    new = {"entity": "Order", "records": [order], "idempotency_key": "once"}
    first, again = race(*(partial(each, "create_records", **new) for each in (assistant, Assistant(root))))
    assert (first["ids"], first["change_set"]) == (again["ids"], again["change_set"])
    assert assistant.refusal("create_records", **new | {"records": [{}]}).startswith("CONFLICT")
    [key] = first["ids"]
    query = {"where": "customer.name = 'Theirs'", "ordering": ["total"], "size": 1}
    found = assistant("query_records", entity="Order", fields=["total", "customer"], expand=["customer"], **query)
    assert (found["count"], found["next"], list(found["results"][0])) == (
        2,
        {"page": 2, "size": 1},
        ["id", "customer", "total"],
    )
    assert (found["results"][0]["total"], found["results"][0]["customer"]["name"]) == ("1.50", "Theirs")
    summary = assistant("summarise_records", entity="Order", by=["customer.name"], value=["count()"], where="total > 6")
    assert summary["results"] == [{"by": ["Mine"], "values": [1]}, {"by": ["Theirs"], "values": [1]}]

    upserted = assistant("update_records", entity="Customer", key="name", records=[{"name": "Mine"}, {"name": "New"}])
    assert upserted["ids"] == [1, 3]
    assistant("update_records", entity="Order", records=[{"id": key, "total": "2"}])
    deleted = assistant("delete_records", entity="Order", ids=[key])
    undone = assistant("undo_changes", change_set=deleted["change_set"])
    assert undone["counts"] == [{"entity": "Order", "action": "restore", "records": 1}]
    history = assistant("read_history", entity="Order", id=key)["results"]
    assert [each["action"] for each in history] == ["restore", "delete", "update", "create"]
    assert {(each["source"], each["actor"]) for each in history} == {("mcp", "root")}
    assert assistant("read_history", after=history[1]["sequence"])["results"] == history[:1]

    assert "Did you mean 'Order'?" in assistant.refusal("query_records", entity="orders")
    assert "Did you mean 'total'?" in assistant.refusal("query_records", entity="Order", where="totl > 1")
    assert "Did you mean 'total'?" in assistant.refusal("create_records", entity="Order", records=[{"totl": 1}])
    assert "give its `entity`" in assistant.refusal("read_history", id=1)
    # As a float it would pass for 1.1.
    call = message("tools/call", name="create_records", arguments={"entity": "Order", "records": [{"total": 0}]})
    exact = assistant.post(json.dumps(call).replace('"total": 0', '"total": 1.1000000000000000001')).json()["result"]
    assert list(exact["structuredContent"]["fields"]) == ["0.total"]


def test_a_user_reaches_only_their_own_rows_and_attributes(seller, make_user):
    assistant = Assistant(seller)
    assert set(assistant.tools()) == READING | {"update_records", "undo_changes"}
    assert set(Assistant(make_user("nobody")).tools()) == {"describe_model"}
    described = assistant("describe_model")
    assert {each["name"]: each["you_may"] for each in described["entities"]} == {
        "Customer": ["view", "change"],
        "Order": ["view"],
    }
    assert described["entities"][0]["lists"] == [{"name": "orders", "of": "Order", "by": "customer"}]
    seen = [
        described,
        assistant("describe_model", search="rating"),
        assistant("query_records", entity="Order", expand=["customer"]),
        assistant("summarise_records", entity="Order", by=["customer.name"]),
        assistant("read_history"),
        assistant.refusal("describe_model", names=["Vaul"]),
        assistant.refusal("describe_model", names=["Grad"]),
        assistant.refusal("query_records", entity="Vaul"),
        assistant.refusal("read_value", entity="Customer", id=1, attribute="ratin"),
    ]
    assert [
        word for word in ("Theirs", "rating", "gold", "Grade", "Vault", "Sales", "takings") if word in str(seen)
    ] == []
    assert seen[1]["entities"] == []
    assistant.refusal("query_records", entity="Customer", where="rating = 'gold'")
    assert assistant.refusal("read_value", entity="Customer", id=2, attribute="name").startswith("NOT_FOUND")
    assert assistant.refusal("update_records", entity="Customer", records=[{"id": 2}]).startswith("NOT_FOUND")
    for tool in ("create_records", "delete_records", "try_operations", "propose_draft"):
        assert assistant.refusal(tool, **calls("Order", "")[tool]).startswith("PERMISSION_DENIED")


def test_a_tokens_scope_binds_every_tool(seller, root):
    orders = Records("Order", root)
    orders.update(1, {"total": 11})
    every, before = calls("Order", orders.change_set), dump_tables()
    assert set(every) == set(Assistant(root).tools())

    reader = Assistant(root, read_only=True)
    assert reader("describe_model", names=["Order"])["entities"][0]["reports"][0]["name"] == "takings"
    assert set(reader.tools()) == READING | {"try_operations"}
    for tool, arguments in every.items():
        if tool in reader.tools():
            reader(tool, **arguments)
        else:
            assert "read-only" in reader.refusal(tool, **arguments), tool

    narrow = Assistant(root, entities=frozenset([current_state().classes["Customer"].entity.uid]))
    assert set(narrow.tools()) == READING | WRITING
    for tool, arguments in every.items():
        assert narrow.refusal(tool, **arguments).startswith(("PERMISSION_DENIED", "NOT_FOUND")), tool
    assert "Order" not in str([narrow("describe_model"), narrow("read_history")])
    assert narrow("query_records", entity="Customer")["count"] == 2
    narrow.refusal("query_records", entity="Customer", where="count(orders) > 1")
    narrow.refusal("summarise_records", entity="Customer", by=["sum(orders.total)"])
    assert dump_tables() == before


def test_a_large_answer_is_cut_and_leads_to_the_rest(seller, root):
    assistant, long = Assistant(root), 'Say "ä".\n' * 9000 + "End"
    new = [{"name": f"C{n}", "notes": long if n == 0 else "x" * 900} for n in range(120)]
    created = assistant("create_records", entity="Customer", records=new)
    assert (len(created["ids"]), "of 120" in created["records_cut"]) == (120, True)

    pages = [assistant("query_records", entity="Customer", size=100)]
    while "next" in pages[-1]:
        pages.append(assistant("query_records", entity="Customer", **pages[-1]["next"]))
    assert [each["id"] for page in pages for each in page["results"]] == list(range(1, 123))
    cut = pages[0]["results"][2]
    assert (cut["notes"]["length"], "read_value" in pages[0]["cut"]) == (len(long), True)
    assert "only a beginning" in assistant.refusal("update_records", entity="Customer", records=[cut])

    value = {"entity": "Customer", "id": 3, "attribute": "notes"}
    parts = [assistant("read_value", **value)]
    while "next" in parts[-1]:
        parts.append(assistant("read_value", **value, **parts[-1]["next"]))
    assert "".join(part["text"] for part in parts) == long
    assert "$cut" in assistant("read_history", entity="Customer", id=3)["results"][0]["after"]["notes"]
    assert "changes_cut" in assistant("undo_changes", change_set=created["change_set"])

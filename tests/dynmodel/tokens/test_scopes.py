"""What a scoped token may do. Most are a superuser's, whom nothing but the scope holds back."""

import re
from uuid import uuid4

import pytest
from django.urls import URLResolver, get_resolver

from dynmodel.errors import PermissionDeniedError
from dynmodel.http.credentials import Credential
from dynmodel.http.gate import can_manage_model, can_read_model
from dynmodel.http.revocation import refusals
from dynmodel.records import Records
from tests.support.model import change, dump_tables, publish_yaml, values

FIRM = """
entities:
  - name: Customer
    attributes:
      - {name: name, type: string, unique: true}
      - {name: owner, type: reference, to: auth.User}
    permissions: {view: [{group: Sales, where: "owner = user()"}]}
  - name: Order
    attributes:
      - {name: total, type: integer}
      - {name: customer, type: reference, to: Customer, on_delete: cascade}
      - {name: doubled, type: integer, formula: total * 2}
      - {name: buyer, type: string, formula: customer.name, permissions: {view: [Sales]}}
      - {name: greeting, type: string, formula: "concat('Dear ', buyer)", permissions: {view: [Sales]}}
    views: {list: {search: [customer]}}
    permissions: {view: [Sales], add: [Sales]}
  - name: Note
    attributes:
      - {name: order, type: reference, to: Order, on_delete: set_null}
"""
#: Whatever else is not a GET is closed to a read-only token.
READING_POSTS = {f"model/{name}/" for name in ("review", "operations", "outline", "rebase", "publish/outcome")}
#: Whatever else is closed to a token for some entities.
FOR_ANY_ENTITY = {"me/", "changes/", "schema/", "docs/"}


def api_routes(patterns, prefix=""):
    for each in patterns:
        route = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            yield from api_routes(each.url_patterns, route)
        elif route.startswith("api/v1/"):
            path = re.sub("<[^>]+>", str(uuid4()), route.replace("<str:entity>", "Customer").replace("<str:key>", "1"))
            yield from (
                (method.upper(), path.removeprefix("api/v1/")) for method in set(each.callback.actions) - {"head"}
            )


def credential(token):
    return Credential.from_headers({"authorization": f"Bearer {token}"})


@pytest.fixture
def firm(root):
    publish_yaml(FIRM)
    Records("Customer").create([{"name": "Secret Ltd"}, {"name": "Idle Ltd"}])
    Records("Order").create([{"total": 5, "customer": 1}, {"total": 7}])
    Records("Note").create({"order": 2})


@pytest.mark.slow
def test_every_route_refuses_what_the_scope_does_not_allow(firm, token_for, api_with):
    reader, for_orders = api_with(token_for("--read-only")), api_with(token_for("--entity", "Order"))
    routes, before = list(api_routes(get_resolver().url_patterns)), dump_tables()
    assert len(routes) > 60
    for method, path in routes:
        only_reads = method == "GET" or path in READING_POSTS
        assert (reader(method, path, {}).status_code == 403) != only_reads, (method, path)
        # With a sound body, since a view may look at that first.
        bodies = {"data/Customer/delete/": {"ids": [1]}, "data/Customer/create/": [], "data/Customer/": []}
        answer = for_orders(method, path, bodies.get(path, {}))
        expected = 200 if path in FOR_ANY_ENTITY else 404 if path.startswith("change-sets/") else 403
        assert answer.status_code == expected, (method, path, answer.content)
        assert b"Secret" not in answer.content
    assert dump_tables() == before
    assert for_orders.client.get("/admin/").status_code == 302


def test_a_token_for_one_entity_reaches_no_other(firm, token_for, api_with, api, make_user):
    orders, customers = (api_with(token_for("--entity", name)) for name in ("Order", "Customer"))
    assert orders.json("GET", "me/")["entities"] == {"Order": ["view", "add", "change", "delete"]}
    assert orders.json("GET", "data/Order/1/") == {"id": 1, "total": 5, "customer": 1, "doubled": 10}
    assert orders.json("PATCH", "data/Order/1/", {"total": 6, "customer": 1})["doubled"] == 12
    for query in ("buyer=Secret Ltd", "ordering=greeting"):
        assert orders("GET", f"data/Order/?{query}").status_code in (400, 403)
    assert [each.json("GET", "data/Order/?search=Secret")["count"] for each in (api, orders)] == [1, 0]
    for path in ("changes/", "data/Order/1/history/", "data/Order/export/"):
        assert b"Secret" not in orders("GET", path, expect=200).getvalue()
    assert {each["entity"] for each in orders.json("GET", "changes/")["results"]} == {"Order"}
    orders("GET", "changes/?entity=Customer", expect=403)

    # One would cascade, and the other empty a link.
    before = dump_tables()
    assert "Order" not in customers.json("DELETE", "data/Customer/1/", expect=403)["message"]
    assert "Note" not in orders.json("DELETE", "data/Order/2/", expect=403)["message"]
    customers("POST", "data/Customer/delete/", {"ids": [1, 2]}, expect=403)
    customers("POST", "data/Customer/2/erase/", {}, expect=403)
    assert dump_tables() == before
    own, wide = (each("DELETE", f"data/Customer/{key}/")["Change-Set"] for each, key in ((customers, 2), (api, 1)))
    customers("POST", f"change-sets/{wide}/undo/", {}, expect=403)
    orders("POST", f"change-sets/{own}/undo/", {}, expect=404)
    customers("POST", f"change-sets/{own}/undo/", {}, expect=200)
    assert values("Customer", "name") == ["Idle Ltd"]

    # The user's own grants still hold, for links too.
    make_user("ann", groups=["Sales"])
    ann = api_with(token_for("--entity", "Order", "--entity", "Note", user="ann"))
    assert ann.json("GET", "me/") == {"username": "ann", "groups": ["Sales"], "entities": {"Order": ["view", "add"]}}
    ann("POST", "data/Order/", {"customer": 2}, expect=400)
    ann("GET", "data/Note/", expect=403)


def test_the_user_carries_the_scope_through_a_rename_and_a_removal(firm, token_for, api_with):
    tokens = [token_for(), token_for("--read-only"), token_for("--entity", "Note")]
    whole, reader, for_notes = users = [credential(each).user() for each in tokens]
    assert [(can_manage_model(each), can_read_model(each)) for each in users] == [
        (True, True),
        (False, True),
        (False, False),
    ]
    assert list(refusals(list(map(credential, tokens)))) == [credential(tokens[2])]
    records = Records("Note", whole)
    records.create({})
    for write in (lambda: Records("Note", reader).create({}), lambda: Records("Note", reader).undo(records.change_set)):
        with pytest.raises(PermissionDeniedError, match="read-only"):
            write()

    change({"action": "rename_entity", "entity": "Note", "new_name": "Memo"})
    assert Records("Memo", for_notes).query().count == 2
    change({"action": "remove_entity", "entity": "Memo"}, confirm=True)
    change({"action": "create_entity", "entity": "Note", "attributes": [{"name": "text", "type": "string"}]})
    emptied = api_with(tokens[2])
    assert (emptied.json("GET", "me/")["entities"], emptied.json("GET", "changes/")["count"]) == ({}, 0)
    for path in ("data/Note/", "data/Order/", "model/"):
        emptied("GET", path, expect=403)


def test_no_query_link_or_replay_leads_to_another_entity(firm, token_for, api_with):
    whole, orders = api_with(token_for()), api_with(token_for("--entity", "Order"))
    for query in (
        "?where=customer.name = 'Secret Ltd'",
        "?where=greeting = 'Dear Secret Ltd'",
        "?where=count(notes) > 0",
        "?where=customer.owner.username = 'root'",
        "export/?where=customer.name = 'Secret Ltd'",
        "?expand=customer",
        "?fields=buyer",
        "summary/?value=count()&by=customer.name",
    ):
        whole("GET", f"data/Order/{query}", expect=200)
        assert orders("GET", f"data/Order/{query}").status_code in (400, 403), query
    assert orders.json("GET", "data/Order/?where=customer.id = 1")["count"] == 1
    assert b"Secret" not in orders("GET", "data/Order/summary/?value=count()&by=customer", expect=200).content
    assert "name" not in orders.json("GET", "data/Order/?where=customer.nme = 1", expect=403)["message"]
    described = orders("GET", "schema/", expect=200).text
    assert [each for each in ("data/Order/", "data/Customer/", "buyer", "model/") if each in described] == [
        "data/Order/"
    ]

    def create(api, body, key):
        return api.client.post("/api/v1/data/Order/", body, "application/json", headers={"Idempotency-Key": key})

    by_name = {"customer": {"name": "Secret Ltd"}}
    assert create(orders, by_name, "own").status_code in (400, 403)
    assert create(whole, by_name, "shared").json()["buyer"] == "Secret Ltd"
    assert b"Secret" not in create(orders, by_name, "shared").content

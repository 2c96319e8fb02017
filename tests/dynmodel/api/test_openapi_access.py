"""Each caller's OpenAPI document has what they may use, and names nothing else."""

import json
import re
from uuid import uuid4

import pytest
from django.test import Client
from openapi_spec_validator import OpenAPIV31SpecValidator

from dynmodel.storage.state import current_state
from dynmodel.tokens.scopes import TokenScope
from dynmodel.tokens.store import create_token
from tests.support.model import publish_yaml

# Whatever is hidden from Sales has "secret" in its name.
MODEL = """\
enumerations:
  - {name: SecretGrade, values: [secret_a, secret_b]}
entities:
  - name: SecretVendor
    attributes: [{name: secret_code, type: string, unique: true}]
  - name: Customer
    permissions: {view: [Sales]}
    attributes:
      - {name: code, type: string, unique: true}
      - {name: secret_number, type: string, unique: true, permissions: {view: [Audit]}}
  - name: Order
    permissions: {add: [Sales], change: [{group: Sales, where: "total < 100"}]}
    attributes:
      - {name: total, type: integer}
      - {name: approved, type: boolean, permissions: {change: [Audit]}}
      - {name: customer, type: reference, to: Customer}
      - {name: supplier, type: reference, to: SecretVendor}
      - {name: secret_grade, type: enum, enumeration: SecretGrade, permissions: {view: [Audit]}}
      - {name: secret_scan, type: file, permissions: {view: [Audit]}}
      - {name: secret_echo, type: string, formula: supplier.secret_code}
  - name: Tip
    permissions: {add: [Sales]}
    attributes: [{name: text, type: text}]
"""


def operations(document):
    return {
        each["operationId"]: (method, path)
        for path, methods in document["paths"].items()
        for method, each in methods.items()
    }


def of_entity(document, entity):
    return {name.removeprefix(f"{entity}.") for name in operations(document) if name.startswith(f"{entity}.")}


@pytest.mark.slow
def test_the_document_is_cut_to_the_users_permissions_and_the_tokens_scope(api, api_for, make_user, root):
    publish_yaml(MODEL)
    seller = make_user("seller", groups=["Sales"], is_staff=False)
    whole, document = api.json("GET", "schema/"), api_for(seller).json("GET", "schema/")
    assert api_for(seller)("GET", "docs/").status_code == 200
    OpenAPIV31SpecValidator(document).validate()
    assert "secret_a" in json.dumps(whole)
    assert not re.search("secret|Audit|Snapshot|conversation", json.dumps(document), re.IGNORECASE)
    assert of_entity(document, "Tip") == {"create", "create_many"}
    assert {"list", "get", "create", "patch"} <= of_entity(document, "Order")
    schemas = document["components"]["schemas"]
    assert list(schemas["Order"]["properties"]) == ["id", "total", "approved", "customer", "supplier"]
    assert list(schemas["Order.changes"]["properties"]) == ["total", "customer", "supplier"]
    assert list(schemas["Customer.key"]["properties"]) == ["code"]
    assert "Customer.input" not in schemas

    orders = frozenset([current_state().classes["Order"].entity.uid])
    for user, scope in (
        (seller, TokenScope()),
        (root, TokenScope(read_only=True)),
        (root, TokenScope(entities=orders)),
    ):
        client = Client(headers={"Authorization": f"Bearer {create_token(user, scope=scope)}"})
        document = client.get("/api/v1/schema/").json()
        assert scope.entities is None or not re.search('Customer[^"]|Vendor|Tip|secret_echo', json.dumps(document))
        assert (of_entity(document, "Order") >= {"list", "create"}) != scope.read_only
        # The server refuses what is left out, and of the entities' routes nothing else.
        offered = operations(document)
        for name, (method, path) in operations(whole).items():
            if name in offered and "/data/" not in path:
                continue
            address = path.replace("{id}", "1").replace("{attribute}", "secret_scan")
            address = re.sub("{[^}]+}", str(uuid4()), address)
            body = [] if name.endswith(("create_many", "update_many", "upsert")) else {}
            body = {"ids": []} if name.endswith("delete_many") else body
            status = client.generic(method, address, json.dumps(body), "application/json").status_code
            assert (status == 403) == (name not in offered), (name, scope, status)

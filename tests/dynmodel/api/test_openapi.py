import re
from urllib.parse import urlencode
from uuid import uuid4

from django.urls import URLResolver, get_resolver
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from dynmodel.schema.types import TYPES
from tests.dynmodel.every_type import EVERY_TYPE, RECORD
from tests.support.model import add, change, publish_yaml, records


def routes(patterns, prefix="/"):
    for pattern in patterns:
        address = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, address)
        elif address.startswith("/api/v1/"):
            address = re.sub("<[^>]+>", "{}", address.replace("<str:entity>", "Error"))
            yield from ((method, address) for method in pattern.callback.actions if method != "head")


def problems(document, component, value):
    schema = {"$ref": f"#/components/schemas/{component}", "components": document["components"]}
    return [error.json_path for error in Draft202012Validator(schema).iter_errors(value)]


def test_the_document_has_every_route_and_is_valid(api, settings):
    settings.REST_FRAMEWORK = {"DEFAULT_SCHEMA_CLASS": "no.such.Class", "DEFAULT_PERMISSION_CLASSES": []}
    attributes = "[{name: scan, type: file}, {name: code, type: string, unique: true}]"
    button = "[{name: clear, trigger: button, do: [{set: {code: null}}]}]"
    publish_yaml(f"entities: [{{name: Error, attributes: {attributes}, automations: {button}}}, {{name: dynmodel}}]")
    document = api.json("GET", "schema/")
    OpenAPIV31SpecValidator(document).validate()
    documented = {
        (method, re.sub("{[^}]+}", "{}", path))
        for path, methods in document["paths"].items()
        for method in methods
        if "/data/dynmodel/" not in path
    }
    assert documented == set(routes(get_resolver().url_patterns))
    refusal = api.json("POST", "model/publish/", {"candidate_yaml": "a: b"}, expect=409)
    assert problems(document, "dynmodel.Error", refusal) == []
    assert list(document["components"]["schemas"]["Error"]["properties"]) == ["id", "scan", "code"]


def test_the_document_follows_each_publish_and_fits_the_records(api):
    assert not [path for path in api.json("GET", "schema/")["paths"] if "/data/" in path]
    assert all(f"type: {name}" in EVERY_TYPE for name in TYPES)
    publish_yaml(EVERY_TYPE)
    change(add("Page", "added", "date"))
    document = api.json("GET", "schema/")

    records("Page").create(id=1, name="First")
    assert problems(document, "Error.input", RECORD) == []
    api.json("POST", "data/Error/", [RECORD, {}], expect=201)
    assert problems(document, "Error.page", api.json("GET", "data/Error/")) == []
    assert problems(document, "Error.input", {"enum": "middle", "decimal": "1,5"}) == ["$.decimal", "$.enum"]
    assert problems(document, "Page.input", {"size": -1}) == ["$.size", "$"]

    names = [each["name"] for each in document["paths"]["/api/v1/data/Page/"]["get"]["parameters"]]
    assert {"page", "size", "size__exact", "added__gte", "errors__range", "name__icontains"} <= set(names)
    assert len(names) == len(set(names))


def test_the_documented_headers_are_those_that_the_answers_have(api):
    publish_yaml("entities: [{name: Note}]")
    paths, values = api.json("GET", "schema/")["paths"], {"id": 1}
    for method, path in [
        ("post", "data/Note/"),
        ("get", "data/Note/"),
        *((method, "data/Note/{id}/") for method in ("get", "put", "patch", "delete")),
        ("post", "change-sets/{change_set}/undo/"),
        ("get", "data/Note/{id}/history/"),
        ("post", "data/Note/{id}/erase/"),
    ]:
        response = api.client.generic(method, f"/api/v1/{path.format(**values)}", "{}", "application/json")
        assert response.status_code < 300
        documented = paths[f"/api/v1/{path}"][method]["responses"][str(response.status_code)].get("headers", {})
        assert set(documented) == {name for name in ("Change-Set", "ETag") if name in response}, (method, path)
        values["change_set"] = response.get("Change-Set")


def test_every_documented_filter_works(api):
    publish_yaml(EVERY_TYPE)
    records("Page").create(id=1, name="First")
    record = api.json("POST", "data/Error/", RECORD, expect=201) | {"many": 1, "cause": 1, "text": "a"}
    parameters = api.json("GET", "schema/")["paths"]["/api/v1/data/Error/"]["get"]["parameters"]
    filters = []
    for each in parameters:
        name, _, lookup = each["name"].partition("__")
        if name in record:
            value = "false" if lookup == "isnull" else record[name]
            filters.append((each["name"], f"{value},{value}" if "items" in each["schema"] else value))
    until = next(each["schema"] for each in parameters if each["name"] == "datetime__lte")
    assert [each["format"] for each in until["anyOf"]] == ["date-time", "date"]
    assert len(filters) > 140
    for start in range(0, len(filters), 40):
        api.json("GET", f"data/Error/?{urlencode(filters[start : start + 40])}")


def test_a_method_that_no_route_has_is_refused_on_each(api):
    for _, address in set(routes(get_resolver().url_patterns)):
        assert api.client.trace(address.replace("{}", str(uuid4()))).status_code == 405, address


def test_a_browser_that_is_not_signed_in_is_sent_to_sign_in(database, client):
    response = client.get("/api/v1/docs/", headers={"Accept": "text/html"})
    assert (response.status_code, response["Location"]) == (302, "/admin/login/?next=/api/v1/docs/")
    assert client.get("/api/v1/schema/", headers={"Accept": "text/html"}).status_code == 401

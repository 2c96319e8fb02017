import pytest
from django.db import connection

from tests.support.forms import Form
from tests.support.model import add, change, publish_yaml, records, rename, update, values
from tests.support.threads import race

EVERY_TYPE = {
    "string": "Grüße",
    "text": "two\nlines",
    "email": "a@example.com",
    "url": "https://example.com/a?b=c",
    "integer": 2**63 - 1,
    "decimal": "1234567890123.45",
    "float": 0.1,
    "boolean": False,
    "date": "2031-01-30",
    "time": "14:30:00",
    "datetime": "2031-01-30T14:30:00.250000Z",
    "uuid": "8b1a9953-c461-4296-a827-abf8c47804d7",
    "json": {"a": [1, 0.5, None], "b": {}},
}


def publish_thing(attributes):
    listed = ", ".join(f"{{name: {name}, type: {type}}}" for name, type in attributes.items())
    publish_yaml(f"entities: [{{name: Thing, attributes: [{listed}]}}]")


@pytest.fixture
def things(database):
    publish_thing({name: name for name in EVERY_TYPE})


@pytest.fixture
def orders(shop, api):
    api("POST", "data/Customer/", [{"name": "Harbour Cafe"}, {"name": "Hill Kiosk", "email": "k@example.com"}], 201)
    rows = [(1, "5.00", "new"), (1, "20.00", "paid"), (2, "7.50", "paid"), (None, None, None)]
    api("POST", "data/Order/", [dict(zip(("customer", "total", "status"), row, strict=True)) for row in rows], 201)


def test_a_list_parameter_may_repeat_its_key_and_no_other_may(orders, api):
    def ids(query):
        return [each["id"] for each in api.json("GET", f"data/{query}")["results"]]

    for query in (
        "id__in=1,2,3&ordering=-status,-total",
        "id__in=1&id__in=2&id__in=3&ordering=-status&ordering=-total",
    ):
        assert ids(f"Order/?{query}") == [2, 3, 1]
    assert ids("Order/?total__range=6&total__range=8") == [3]
    api("PATCH", "data/Customer/1/", {"name": "Cafe, The"}, 200)
    assert ids("Customer/?name__in=Cafe, The&name__in=Hill Kiosk") == [1, 2]
    for query in ("total=5&total=20", "total__range=1&total__range=2&total__range=3", "id__in=1&id__in="):
        assert list(api.json("GET", f"data/Order/?{query}", expect=400)["fields"]) == [query.partition("=")[0]]
    assert list(api.json("POST", "data/Order/create/", {}, 400)["fields"]) == ["body"]


def test_every_type_comes_back_as_it_was_sent_and_can_be_filtered_on(things, api):
    assert api.json("POST", "data/Thing/", EVERY_TYPE, 201) == {"id": 1, **EVERY_TYPE}
    assert api.json("POST", "data/Thing/", {"string": " ", "text": ""}, 201) == {"id": 2, **dict.fromkeys(EVERY_TYPE)}
    assert api.json("PUT", "data/Thing/1/", api.json("GET", "data/Thing/1/")) == {"id": 1, **EVERY_TYPE}
    for name, value in EVERY_TYPE.items():
        query = {"json__isnull": "false"} if name == "json" else {name: value}
        assert api.client.get("/api/v1/data/Thing/", query).json()["results"] == [{"id": 1, **EVERY_TYPE}], name


@pytest.mark.slow
def test_no_value_of_the_wrong_kind_gets_a_server_error(things, api):
    odd = ["x", "-", "1e9999", "NaN", "9" * 5000, "0001-01-01T00:00:00+23:00", "http://[", 10**30, 1e308, True, [], {}]
    for name in EVERY_TYPE:
        for value in odd:
            response = api("POST", "data/Thing/", {name: value})
            assert response.status_code == 201 or list(response.json()["fields"]) == [name], (name, value)
            for lookup in ("exact", "gte", "in", "range", "icontains"):
                query = {f"{name}__{lookup}": f"{value},{value}" if lookup in ("in", "range") else str(value)}
                assert api.client.get("/api/v1/data/Thing/", query).status_code in (200, 400), query
    api("GET", "data/Thing/?size=200", expect=200)


@pytest.mark.parametrize(
    ("entity", "body", "field", "words"),
    [
        ("Customer", {}, "name", "required"),
        ("Customer", {"name": " "}, "name", "required"),
        ("Customer", {"name": "x" * 41}, "name", "at most 40 characters"),
        ("Customer", {"name": "Twin", "email": "k@example.com"}, "email", "already exists"),
        ("Customer", {"name": "A", "emial": "a@example.com"}, "emial", "Did you mean 'email'?"),
        ("Order", {"total": "-1"}, "total", "at least 0"),
        ("Order", {"total": "1.005"}, "total", "2 decimal places"),
        ("Order", {"status": "payed"}, "status", "Did you mean 'paid'?"),
        ("Order", {"customer": 99}, "customer", "99"),
        ("Order", [{"total": 1}, {"total": "x"}], "1.total", "Expected a number"),
    ],
)
def test_a_bad_record_is_refused_by_field_and_nothing_is_saved(orders, api, entity, body, field, words):
    count = records(entity).count()
    error = api.json("POST", f"data/{entity}/", body, 400)
    assert (error["code"], list(error["fields"])) == ("INVALID_ARGUMENT", [field])
    assert words in error["fields"][field][0]
    assert records(entity).count() == count


def test_a_long_decimal_is_exact_or_refused(shop, api):
    change(update("Order", "total", digits=20))
    response = api("POST", "data/Order/", '{"total": 12345678901234567.89}')
    if connection.vendor == "sqlite":
        assert "15 significant digits" in response.json()["message"]
    else:
        assert api.json("GET", "data/Order/1/")["total"] == "12345678901234567.89"


def test_minus_zero_is_answered_as_it_is_stored(shop, api):
    assert api.json("POST", "data/Order/", {"total": "-0.0"}, 201) == api.json("GET", "data/Order/1/")


def test_patch_changes_only_what_it_names_and_put_needs_what_is_required(orders, api):
    assert api.json("PATCH", "data/Customer/2/", {"email": None}) == {"id": 2, "name": "Hill Kiosk", "email": None}
    assert list(api.json("PUT", "data/Customer/2/", {"email": None}, 400)["fields"]) == ["name"]


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("status=paid", [2, 3]),
        ("status__in=new,paid&customer=1", [1, 2]),
        ("total__gte=7.5", [2, 3]),
        ("total__range=1,10", [1, 3]),
        ("customer__isnull=true", [4]),
        ("ordering=-total", [2, 3, 1, 4]),
        ("ordering=total", [1, 3, 2, 4]),
        ("after=2", [3, 4]),
        ("size=3&page=2", [4]),
        ("page=9223372036854775807", []),
    ],
)
def test_lists_filter_order_and_page(orders, api, query, ids):
    assert [each["id"] for each in api.json("GET", f"data/Order/?{query}")["results"]] == ids


def test_search_needs_every_word_and_takes_wildcards_literally(orders, api):
    counts = [api.json("GET", f"data/Customer/?search={text}")["count"] for text in ("h", "KIOSK+example", "%25")]
    assert counts == [2, 1, 0]


@pytest.mark.parametrize(
    "query",
    [
        "size=0",
        "size=201",
        "page=0",
        "page=x",
        "totl=1",
        "total__regex=1",
        "customer__name=x",
        "ordering=x",
        "id=1&id=2",
    ],
)
def test_a_parameter_that_is_not_understood_is_refused(shop, api, query):
    assert list(api.json("GET", f"data/Order/?{query}", expect=400)["fields"]) == [query.partition("=")[0]]


@pytest.mark.parametrize("path", ["Nothing/", "Order/9/", "Order/x/", "Order/²/", f"Order/{'9' * 19}/", "Order/1/x/"])
def test_what_does_not_exist_is_not_found(shop, api, path):
    assert api.json("GET", f"data/{path}", expect=404)["code"] == "NOT_FOUND"


def test_deleting_follows_on_delete(orders, api):
    error = api.json("DELETE", "data/Customer/1/", expect=409)
    assert (error["code"], "2 records of Order" in error["message"]) == ("PROTECTED", True)
    change(update("Order", "customer", on_delete="set_null"))
    api("DELETE", "data/Customer/2/", expect=204)
    change(update("Order", "customer", on_delete="cascade"))
    api("DELETE", "data/Customer/1/", expect=204)
    assert list(records("Order").values_list("id", "customer").order_by("id")) == [(3, None), (4, None)]


def test_the_document_alone_decides_who_may_do_what(orders, api_for, make_user):
    change({"action": "set_permissions", "entity": "Order", "permissions": {"view": ["Audit"], "change": ["Sales"]}})
    change({"action": "rename_entity", "entity": "Order", "new_name": "Sale"})
    calls = [("GET", "Sale/"), ("PATCH", "Sale/1/"), ("POST", "Sale/"), ("DELETE", "Sale/1/"), ("GET", "Customer/")]

    def statuses(user):
        return [api_for(user)(method, f"data/{path}", {}).status_code for method, path in calls]

    assert statuses(None) == [401] * 5
    assert statuses(make_user("manager", manager=True)) == [403] * 5
    assert statuses(make_user("auditor", groups=["Audit"], is_staff=False)) == [200, 403, 403, 403, 403]
    assert statuses(make_user("seller", groups=["Sales"])) == [200, 200, 403, 403, 403]


def test_awkward_names_simply_work(database, api, root, client):
    names = "class order user save objects pk delete self in exact Meta check xmin page size format x_ attr_save"
    record = {name: f"{name} value" for name in [*names.split(), "parent_id", "p" * 99 + "1", "p" * 99 + "2"]}
    publish_thing(dict.fromkeys(record, "string"))
    change(add("Thing", "parent", "reference", to="Thing", on_delete="cascade", reverse="refresh_from_db"))
    api("POST", "data/Thing/", record, 201)
    assert api.json("POST", "data/Thing/", {**record, "parent": 1}, 201) == {"id": 2, **record, "parent": 1}
    for name, value in record.items():
        assert api.json("GET", f"data/Thing/?{name}__exact={value}&ordering=-{name}")["count"] == 2
    client.force_login(root)
    for page in ("", "?q=value", "add/", "1/change/", "1/delete/"):
        assert client.get(f"/admin/dyn/thing/{page}").status_code == 200
    api("DELETE", "data/Thing/1/", expect=204)
    assert records("Thing").count() == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ({"type": "many", "to": "Thing"}, [1]),
        ({"type": "reference", "to": "Thing"}, 1),
        ({"type": "integer", "formula": "id"}, 2),
        ({"type": "file"}, None),
    ],
    ids=lambda each: each.get("type") if isinstance(each, dict) else "",
)
def test_awkward_names_work_for_links_formulas_and_files_and_inline_too(api, keys, value):
    names = ["class", "save", "objects", "pk", "in", "DELETE", "source", "fields", "model", "form", "errors", "q", "o"]
    thing = [{"name": name, **keys} for name in names]
    thing.append({"name": "parent", "type": "reference", "to": "Thing", "inline": True})
    views = {"list": {"columns": names, "filters": [] if keys["type"] == "file" else names}}
    change(
        {"action": "create_entity", "entity": "Thing", "attributes": thing},
        {"action": "set_views", "entity": "Thing", "views": views},
    )
    api("POST", "data/Thing/", {}, 201)
    record = {**dict.fromkeys(names, value), "parent": 1}
    assert api.json("POST", "data/Thing/", record, 201) == {"id": 2, **record}
    assert api.client.get("/admin/dyn/thing/?o=1.2&q=2").status_code == 200
    assert Form(api.client, "dyn/thing/1/change/").send().saved
    assert api.json("GET", f"data/Thing/?after=1&in__isnull={value is None}")["results"] == [{"id": 2, **record}]


def test_writers_and_readers_lose_nothing_through_a_conversion(shop, api_for, root):
    clients = [api_for(root) for _ in range(3)]

    def write(api):
        return [api.json("POST", "data/Order/", {"total": "7"}, 201)["id"] for _ in range(25)]

    def publish():
        for type in ("string", "integer", "text", "decimal"):
            change(update("Order", "total", type=type), confirm=True)
        change(rename("Order", "status", "state"))

    first, second, read, published = race(
        lambda: write(clients[0]),
        lambda: write(clients[1]),
        lambda: {clients[2]("GET", "data/Order/?total__gte=1").status_code for _ in range(40)},
        publish,
    )
    assert (published, read) == (None, {200})
    assert values("Order", "id") == sorted(first + second)
    assert values("Order", "total") == [7] * 50

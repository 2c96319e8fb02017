import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from tests.support.forms import Form
from tests.support.model import add, change, links, publish_yaml, records, rename, update, values

ORDERS = """
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
    menu: {hidden: true}
  - name: Order
    plural: {en: Orders, de: Aufträge}
    display: title
    attributes:
      - {name: code, type: string, pattern: "[A-Z]-[0-9]+"}
      - {name: title, type: string, formula: "concat('No. ', code)"}
      - {name: placed, type: date, required: true, default_formula: "'2031-01-30'"}
      - {name: net, type: decimal, formula: sum(lines.price)}
      - {name: big, type: boolean, formula: net > 5}
      - {name: tags, type: many, to: Tag}
      - {name: note, type: text}
    rules: [{name: limit, check: net <= 100, message: {en: Too <b>much</b>, de: Zu viel}}]
    views:
      list: {columns: [title, net, tags], filters: [big, tags, placed, code], ordering: [-net]}
      form: {sections: [{label: <i>Money</i>, attributes: [net, big]}], read_only: [note]}
    menu: {section: {en: Sales, de: Verkauf}}
  - name: Line
    attributes:
      - {name: order, type: reference, to: Order, required: true, inline: true, on_delete: cascade}
      - {name: item, type: string}
      - {name: price, type: decimal}
      - {name: day, type: date, default_formula: order.placed}
      - {name: double, type: decimal, formula: price * 2}
    unique: [[order, item]]
    rules: [{name: positive, check: price > 0}]
"""


@pytest.fixture
def browser(database, root, client):
    publish_yaml(ORDERS)
    tags = [records("Tag").create(name=name) for name in ("red", "blue")]
    for code, price in (("A-1", 9), ("A-2", 20), ("A-3", 1)):
        order = records("Order").create(code=code)
        order.tags.set(tags[: int(code[-1]) - 1])
        records("Line").create(order=order, item="pen", price=price)
    client.force_login(root)
    return client


def listed(client, query=""):
    return [each.pk for each in client.get(f"/admin/dyn/order/?{query}").context["cl"].result_list]


@pytest.mark.slow
def test_a_list_has_its_columns_order_filters_and_search(browser):
    text = browser.get("/admin/dyn/order/?_facets=1").text
    assert ("red, blue" in strip_tags(text), "20.00" in text, "column-placed" in text) == (True, True, False)
    expected = {
        "": [2, 1, 3],
        "o=2": [3, 1, 2],
        "big__exact=0": [3],
        "tags__exact=1": [2, 3],
        "code__exact=A-1": [1],
        "q=no.+a-3": [3],
        "where=code != 'A-1'&where=id < 3": [2],
        "placed__gte=2031-02-01": [],
    }
    assert {query: listed(browser, query) for query in expected} == expected
    for query in ("tags__exact=x", "placed__gte=x", "big__exact=x", "note__exact=x"):
        assert browser.get(f"/admin/dyn/order/?{query}").status_code == 400


@pytest.mark.parametrize("path", ["order", "line"])
def test_formulas_and_links_add_no_query_for_each_record(browser, path):
    counts = []
    for _ in range(2):
        with CaptureQueriesContext(connection) as queries:
            browser.get(f"/admin/dyn/{path}/")
        counts.append(len(queries))
        records("Line").create(order=records("Order").create())
    assert counts[0] == counts[1]


def test_the_menu_has_sections_and_labels_follow_the_language(browser):
    def menu(**headers):
        apps = browser.get("/admin/", headers=headers).context["app_list"]
        return [
            (str(app["name"]), [each["name"] for each in app["models"]]) for app in apps if app["app_label"] == "dyn"
        ]

    assert menu() == [("Sales", ["Orders"]), ("Data", ["Lines"])]
    assert menu(accept_language="de-AT")[0] == ("Verkauf", ["Aufträge"])
    assert browser.get("/admin/dyn/tag/").status_code == 200


@pytest.mark.slow
def test_a_record_is_added_with_its_children_links_and_computed_defaults(browser):
    form = Form(browser, "dyn/order/add/")
    assert form.inputs["placed"] == ["2031-01-30"]
    assert "Must match the pattern" in form.send(code="a-4").text
    assert form.send({"0-item": "ink", "0-price": "2"}, code="A-4", placed="2031-03-01", tags=["2"]).saved
    line = records("Line").get(item="ink")
    assert (line.order.title, str(line.day), links("Order", "tags")[-1]) == ("No. A-4", "2031-03-01", [2])
    form = Form(browser, "dyn/order/4/change/")
    assert ("&lt;i&gt;Money" in form.text, "note" in form.inputs) == (True, False)
    assert form.send({"0-DELETE": "on"}, tags=["1", "2"]).saved
    assert (records("Line").count(), links("Order", "tags")[-1]) == (3, [1, 2])


@pytest.mark.parametrize(
    ("inline", "words"),
    [
        ({"0-price": "101"}, "Too &lt;b&gt;much"),
        ({"1-item": "ink", "1-price": "-1"}, "This breaks the rule positive."),
        ({"1-item": "pen"}, "Another record already has these values: Order, Item."),
    ],
)
def test_a_page_that_breaks_a_rule_saves_nothing_and_keeps_its_input(browser, inline, words):
    refused = Form(browser, "dyn/order/1/change/").send(inline, code="B-1", tags=["1"])
    assert words in refused.text
    assert (refused.inputs["code"], refused.inputs["tags"]) == (["B-1"], ["1"])
    assert (values("Order", "code")[0], values("Line", "price"), links("Order", "tags")[0]) == ("A-1", [9, 20, 1], [])
    assert refused.send({"0-price": "8", "1-item": "nib", "1-price": "1"}).saved
    assert (values("Order", "code")[0], values("Order", "net")[0]) == ("B-1", 9)


def test_the_api_applies_the_same_rules(browser, api):
    assert api.json("PATCH", "data/Line/1/", {"price": 0}, 400)["fields"] == {
        "__all__": ["This breaks the rule positive."]
    }
    assert list(api.json("POST", "data/Order/", [{}, {"code": "x", "tags": [1, 9]}], 400)["fields"]) == [
        "1.code",
        "1.tags",
    ]
    assert api.json("PATCH", "data/Order/1/", {"tags": [2, 1, 2], "net": "ignored"})["tags"] == [1, 2]
    expected = {"tags=2": [1, 3], "tags__in=1,2": [1, 2, 3], "tags__isnull=true": []}
    assert {
        query: [each["id"] for each in api.json("GET", f"data/Order/?{query}")["results"]] for query in expected
    } == expected
    change(update("Order", "tags", required=True))
    assert api.json("PATCH", "data/Order/1/", {"tags": []}, 400)["fields"] == {"tags": ["This is required."]}
    assert values("Line", "price")[0] == 9


def test_saving_a_page_leaves_alone_what_others_have_written_since(browser):
    form = Form(browser, "dyn/order/2/change/")
    records("Line").filter(id=2).update(price=21)
    records("Order").get(id=2).tags.add(2)
    assert form.send({"0-item": "quill"}, code="B-2").saved
    assert (list(records("Line").values_list("item", "price").get(id=2)), links("Order", "tags")[1]) == (
        ["quill", 21],
        [1, 2],
    )


def test_inline_input_from_before_a_publish_is_carried_over(browser):
    form = Form(browser, "dyn/order/2/change/")
    change(rename("Line", "price", "cost"), rename("Order", "tags", "marks"), add("Line", "size", "integer", default=4))
    again = form.send({"0-price": "30"}, tags=["1", "2"])
    assert "The model changed" in again.text
    assert again.send().saved
    assert (list(records("Line").values_list("cost", "size").get(id=2)), links("Order", "marks")[1]) == (
        [30, 4],
        [1, 2],
    )


def test_required_attributes_of_every_kind_are_saved_computed_or_refused(browser, api):
    change(
        add("Tag", "on", "boolean", required=True, default=True),
        add("Tag", "slug", "string", required=True, default_formula="upper(name)"),
    )
    assert Form(browser, "dyn/tag/1/change/").send(on=[]).saved
    assert Form(browser, "dyn/tag/add/").send(name="green").saved
    api("POST", "data/Tag/", {"name": "pink"}, 201)
    assert api.json("POST", "data/Tag/", {}, 400)["fields"] == {"slug": ["This is required."]}
    assert "This is required." in Form(browser, "dyn/tag/1/change/").send(slug="").text
    assert (values("Tag", "on"), values("Tag", "slug")) == ([False, *[True] * 3], ["RED", "BLUE", "GREEN", "PINK"])


def test_too_many_children_are_left_to_their_own_pages(browser):
    lines = records("Line")
    lines.bulk_create([lines.model(order_id=1) for _ in range(100)])
    form = Form(browser, "dyn/order/1/change/")
    assert (form.inline, "more than 100 Lines" in form.text, form.send(code="C-1").saved) == (None, True, True)


def test_read_only_screens_take_no_input_and_stop_no_cascade(browser, api):
    change({"action": "set_views", "entity": "Line", "views": {"read_only": True}})
    assert "price" not in Form(browser, "dyn/line/1/change/").inputs
    assert [browser.post(f"/admin/dyn/line/{path}/").status_code for path in ("add", "1/change", "1/delete")] == [
        403
    ] * 3
    assert Form(browser, "dyn/order/1/change/").send({"0-price": "50"}).saved
    assert browser.post("/admin/dyn/order/2/delete/", {"post": "yes"}).status_code == 302
    assert values("Line", "price") == [9, 1]

import csv
import io
import json
from datetime import timedelta
from html import unescape
from urllib.parse import urlencode

import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dynmodel.admin.listing import changelist
from dynmodel.admin.listing.filtering.operators import OPERATORS
from dynmodel.records import Records, choices
from dynmodel.schema.formulas.spelling import spell
from dynmodel.schema.formulas.syntax import parse
from dynmodel.storage.personal_views import PersonalView
from tests.dynmodel.transfer.files import upload
from tests.support.lists import MODEL, ODD, ROWS, TOKEN
from tests.support.model import add, change, links, live_yaml, publish_yaml, records, remove, rename, values

LIST = "/admin/dyn/order/"


@pytest.fixture
def boss(make_user, api_for):
    user = make_user("root", is_superuser=True, id=1)
    publish_yaml(MODEL)
    for entity, rows in ROWS.items():
        Records(entity).create(rows)
    return api_for(user).client


@pytest.fixture
def clerk(boss, make_user, api_for):
    return api_for(make_user("clerk", groups=["Clerks"], id=2)).client


def listed(client, query, path=LIST):
    page = client.get(path + query if isinstance(query, str) else f"{path}?{urlencode(query)}")
    assert page.status_code == 200, page.context["problem"]
    return [each.pk for each in page.context["cl"].result_list]


def condition(path, operator, *values):
    return {"path": path.split("."), "operator": operator, "values": list(values)}


def group(joiner, *items):
    return {"joiner": joiner, "items": list(items)}


def applied(client, sent, path=LIST):
    return client.get(f"{path}filter/address/", {"filter": json.dumps(sent)}).json()


def reopened(client, query, path=LIST):
    text = client.get(f"{path}filter/{query}").text
    return json.loads(text, object_hook=lambda each: {k: v for k, v in each.items() if k != "labels"})["filter"]


def selected(client, query, path=LIST):
    """Quicker than drawing the page."""
    return sorted(each["id"] for each in json.loads(client.get(f"{path}export/json/{query}").getvalue()))


@pytest.mark.slow
def test_each_condition_selects_its_records_and_reopens_as_it_was(boss):
    Records("Order").update(3, {"due": str(timezone.localdate() - timedelta(2))})
    Records("Order").update(4, {"due": str(timezone.localdate() + timedelta(2))})
    cases = [
        (condition("title", "contains", "ROO"), [1]),
        (condition("title", "lacks", "e"), [1]),
        (condition("title", "starts", "=g"), [3]),
        (condition("title", "ends", "ER"), [3, 5]),
        (condition("title", "is", ODD), [2]),
        (condition("total", "is_not", "20"), [1, 3, 4, 5]),
        (condition("total", "gte", "-10.5"), [1, 2, 3, 4]),
        (condition("double", "lt", "40"), [1]),
        (condition("due", "lte", "2020-01-02"), [1]),
        (condition("due", "past"), [1, 3]),
        (condition("due", "last", "2"), [3]),
        (condition("due", "next", "7"), [4]),
        (condition("placed", "is", "2020-03-01"), [1, 3]),
        (condition("placed", "gt", "2020-03-01"), [2]),
        (condition("placed", "empty"), [4, 5]),
        (condition("opens", "gte", "09:30"), [1]),
        (condition("rush", "no"), [2]),
        (condition("token", "is", TOKEN), [1]),
        (condition("extra", "filled"), [1]),
        (condition("status", "not_in", "new", "void"), [2, 5]),
        (condition("customer", "in", "2", "3"), [2, 3]),
        (condition("owner", "me"), [2]),
        (condition("owner.username", "is", "root"), [2]),
        (condition("tags", "in", "2"), [1]),
        (condition("tags", "not_in", "2"), [2, 3, 4, 5]),
        (condition("tags", "empty"), [3, 4, 5]),
        (condition("tags.name", "starts", "r"), [1, 2]),
        (condition("customer.country", "is", "UK"), [1, 3, 4]),
        (condition("customer.orders", "filled"), [1, 2, 3, 4, 5]),
        (condition("customer.orders.tags.name", "is", "blue, dark"), [1, 4]),
        (group("or", condition("rush", "yes"), condition("id", "is", "5")), [1, 5]),
        ("year(due) = 2999", [2]),
    ]
    for item, expected in cases:
        sent = group("and", condition("id", "gt", "0"), item)
        query = applied(boss, sent)["query"]
        assert (selected(boss, query), reopened(boss, query)) == (expected, sent), item
    either = group("or", group("and", condition("due", "last", "9"), "total % 2 = 0"), condition("rush", "yes"))
    assert reopened(boss, query := applied(boss, either)["query"]) == either
    assert selected(boss, query) == [1, 3]

    samples = {"title": "x", "total": "1", "due": "2020-01-01", "placed": "2020-01-01", "opens": "10:00", "rush": ""}
    samples |= {"token": TOKEN, "extra": "", "status": "new", "customer": "1", "owner": "1", "tags": "1"}
    kinds = {step["name"]: step["kind"] for step in boss.get(f"{LIST}filter/").json()["steps"]["Order"]}
    assert {kinds[name] for name in samples} == OPERATORS.keys() - {"reverse"}
    for name, sample in samples.items():
        given = {"nothing": [], "days": ["3"]}
        sent = group("or", *(condition(name, e.name, *given.get(e.takes, [sample])) for e in OPERATORS[kinds[name]]))
        assert reopened(boss, applied(boss, sent)["query"]) == sent

    for item in (condition("total", "is", "1 or true"), condition("due", "is", "x"), condition("status", "in"), "1 +"):
        assert "query" not in applied(boss, group("and", item))
    page = boss.get(LIST, {"where": "customer in (1, 3) and status = 'new' and title != '<b>'"}).text
    assert "Customer is Ada Lovelace or Mary Ann Evans" in page
    assert ("Status is Just in" in page, "Formula: title != &#x27;&lt;b&gt;" in page) == (True, True)


@pytest.mark.parametrize(
    "text", ["a - (b - -1) * (c + d) / 2", "not (a or b) and (c = d) = (e in (1, 'it''s'))", "sum(`in`.x where not y)"]
)
def test_a_formula_is_spelled_as_it_parses(text):
    assert spell(parse(text)) == text


@pytest.mark.slow
def test_a_limited_user_filters_and_totals_only_what_they_see_and_a_bad_address_selects_nothing(boss, clerk, make_user):
    form = clerk.get(f"{LIST}filter/").text
    assert [word for word in ("margin", "rating", "username") if word in form] == []
    assert "problem" in applied(clerk, group("and", condition("customer.rating", "empty")))
    assert listed(clerk, {"where": "customer.country = 'Mordor'"}) == []
    make_user("stranger", id=3)
    assert [
        [each["label"] for each in clerk.get(f"{LIST}filter/choices/?{query}").json()["choices"]]
        for query in ("path=customer", "path=customer&term=evans", "path=owner")
    ] == [["Ada Lovelace", "Ada Lovelace", "Mary Ann Evans"], ["Mary Ann Evans"], ["root"]]
    page = clerk.get(LIST, {"where": "customer = 4 or owner = 3", "owner__exact": 3}).text
    assert ("Sauron" in page, "stranger" in page, "Customer is Customer 4" in page) == (False, False, True)

    def totals(query):
        page, answer = clerk.get(LIST + query), clerk.get(f"{LIST}totals/{query}").json()
        headings = page.context["cl"].group_headings.values()
        figures = [("All", answer["all"]), *((title, answer["groups"][key]) for key, title in headings)]
        return [(title, each["count"], *(one["text"] for one in each["sums"])) for title, each in figures]

    assert totals("?group=status") == [
        ("All", "4 orders", "60.50 EUR"),
        ("Status: Just in", "2 orders", "40.50 EUR"),
        ("Status: Paid", "1 order", "20.00 EUR"),
        ("Status: (empty)", "1 order", "0.00 EUR"),
    ]
    counts = {"customer": "1111", "placed": "211", "double": "1111", "rush": "112", "token": "13", "opens": "13"}
    assert {name: "".join(each[1][0] for each in totals(f"?group={name}")[1:]) for name in counts} == counts
    assert listed(clerk, "?saved=Unpaid") == [3, 1]
    assert listed(clerk, "?saved=unpaid&where=total<20") == [1]

    for query in ("saved=Thin", "where=margin>1", "columns=margin", "group=margin", "sort=margin"):
        assert clerk.get(f"{LIST}?{query}").status_code == 400
    wrong = ("saved=Gone", "view=9", "where=nope=1", "where=total", "colour=red", "due__gte=x", "group=tags")
    for query in wrong:
        everything = {"action": "delete_selected", "select_across": 1, "_selected_action": 1, "post": "yes"}
        page = boss.post(f"{LIST}?{query}", everything)
        assert (page.status_code, "no records are shown" in page.text) == (400, True), query
        assert boss.get(f"{LIST}export/csv/?{query}").status_code == 400
        assert list(boss.get(f"{LIST}totals/?{query}").json()) == ["problem"]
    assert records("Order").count() == 5


def test_a_long_list_is_counted_only_so_far_and_says_so(boss, monkeypatch):
    def queries(query):
        with CaptureQueriesContext(connection) as captured:
            boss.get(LIST + query)
        return len(captured)

    query = "?columns=title,customer,tags,owner&group=customer&where=customer in (1, 2)"
    few = queries(query)
    orders = records("Order")
    orders.bulk_create([orders.model(title=f"No. {at}", customer_id=1, owner_id=1) for at in range(600)])
    assert queries(query) == few
    assert "There may be more than these." in boss.get(LIST).text
    monkeypatch.setattr(changelist, "MAX_COUNTED", 200)
    monkeypatch.setattr(choices, "MAX_SAMPLED_RECORDS", 10)
    page = boss.get(LIST, {"columns": "id"}).text
    assert ("More than 500 orders" in page, "Select all 500" in page, "Evans" in page) == (True, False, False)
    assert boss.get(f"{LIST}totals/").json()["all"]["count"] == "605 orders"
    assert listed(boss, {"p": 10**30}) == [5, 4, 3, 2, 1]


@pytest.mark.slow
def test_a_personal_view_follows_renames_and_says_when_it_no_longer_fits(boss, clerk):
    def save(label, query, client=clerk):
        return client.post(f"{LIST}views/save/?{query}", {"label": label}).url.removeprefix(LIST)

    sides = ["status__exact=new", "status__isnull=True", "tags__exact=2", "rush__exact=0", "customer__exact=3"]
    sides += ["due__gte=2020-01-02&due__lt=2020-01-03", "placed__lt=2020-03-01 12:00:00%2B00:00", "total__exact=20"]
    for query in (*sides, urlencode({"title__exact": ODD}), "q=roof"):
        assert selected(clerk, save("Side", query)) == selected(clerk, f"?{query}") != [], query
    assert "cannot hold a search" in clerk.post(f"{LIST}views/{save('Side', 'q=a')[6:]}/propose/", follow=True).text

    view = save("Mine", "where=customer.country = 'UK'&status__exact=new&columns=title,total,due&o=-1&group=rush")
    key = view.removeprefix("?view=")
    assert listed(clerk, view) == [1, 3]
    assert [boss.get(LIST + view).status_code, boss.post(f"{LIST}views/{key}/forget/").status_code] == [400, 400]
    assert "already have" in clerk.post(f"{LIST}views/{key}/rename/", {"label": "Side"}, follow=True).text
    clerk.post(f"{LIST}views/{key}/rename/", {"label": "<i>UK"})
    assert clerk.post(f"{LIST}views/{key}/propose/").url == LIST + view
    assert clerk.post(f"{LIST}views/{key}/close/").status_code == 403

    swap = rename("Customer", "country", "land"), add("Customer", "country", "string")
    fresh = {"action": "rename_enum_value", "enumeration": "Status", "value": "new", "new_name": "fresh"}
    change(*swap, fresh, rename("Order", "total", "amount"), remove("Order", "due"), confirm=True)
    page = clerk.get(LIST + view)
    assert (listed(clerk, view), page.context["cl"].column_names) == ([1, 3], ["title", "amount"])
    assert ("no longer available" in page.text, "<i>" in page.text) == (True, False)
    [proposal] = json.loads(boss.get("/admin/builder/").text.split('id="proposed-views"')[1].split(">")[1][:-8])
    assert proposal["operation"]["view"] == {
        "label": "<i>UK",
        "where": "(customer.land = 'UK') and (status in ('fresh'))",
        "columns": ["title", "amount"],
        "ordering": ["-amount"],
        "group_by": "rush",
    }
    change(proposal["operation"])
    assert listed(boss, {"saved": "<i>UK"}) == [1, 4, 3]

    publish_yaml(live_yaml().replace("land != 'Mordor'", "true"), confirm=True)
    change(
        remove("Customer", "land"),
        {"action": "remove_saved_view", "entity": "Order", "label": "<i>UK"},
        confirm=True,
    )
    page = clerk.get(LIST + view)
    assert (page.status_code, "“<i>UK” uses an attribute" in unescape(page.text)) == (400, True)
    clerk.post(f"{LIST}views/{key}/forget/")
    assert [each.label for each in PersonalView.objects.all()] == ["Side"]


def test_a_readable_export_follows_the_view_and_imports_again(boss, clerk, api_for):
    def exported(client, query, file_format="csv"):
        return client.get(f"{LIST}export/{file_format}/?{query}&readable=true").getvalue()

    columns = "columns=status,title,customer,tags,owner"
    assert list(csv.reader(io.StringIO(exported(clerk, f"{columns}&sort=total").decode("utf-8-sig")))) == [
        ["ID", "Status", "Title", "Customer", "Tags", "Owner"],
        ["1", "Just in", "Roof", "Ada Lovelace (#1)", '["red", "blue, dark"]', ""],
        ["2", "Paid", ODD, "Ada Lovelace (#2)", "red", "root"],
        ["3", "Just in", "'=Gutter", "Mary Ann Evans", "", ""],
        ["5", "", "Tower", "Customer 4 (#4)", "", ""],
    ]
    assert json.loads(exported(clerk, "saved=Unpaid", "json"))[0] == {"ID": 3, "Title": "=Gutter", "Total": "30.00"}
    call_command("dynmodel_export", "Order", "--readable", "--format=json", stdout=(written := io.StringIO()))
    by_api = boss.get("/api/v1/data/Order/export/?format=json&readable=true").getvalue()
    assert json.loads(by_api) == json.loads(written.getvalue())
    assert json.loads(by_api)[2]["Customer"] == "Mary Ann Evans"

    def stored():
        return [values("Order", name) for name in ("status", "title", "customer", "owner")], links("Order", "tags")

    before = stored()
    for file_format in ("csv", "xlsx", "json"):
        file = upload(f"orders.{file_format}", exported(boss, columns, file_format))
        blank = {"status": None, "title": None, "customer": None, "owner": None, "tags": []}
        Records("Order").update_many([{"id": key, **blank} for key in range(1, 6)])
        page = boss.post(f"{LIST}import/", {"file": file}, follow=True)
        form = {name: page.context["form"][name].value() or "" for name in page.context["form"].fields}
        boss.post(page.redirect_chain[0][0], {**form, "key": "id", "load": ""})
        assert stored() == before, (file_format, form)

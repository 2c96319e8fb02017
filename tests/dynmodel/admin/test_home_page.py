"""The home page's search, and how it arranges the screens."""

from django.contrib import admin
from django.db import connection

from dynmodel.admin.home import search
from dynmodel.records import Records
from tests.support.model import publish_yaml

MODEL = """
entities:
  - name: Client
    attributes:
      - {name: name, type: string}
      - {name: city, type: string}
      - {name: note, type: string, permissions: {view: [Managers]}}
    permissions: {view: [{group: Sales, where: "city != 'Cork'"}]}
  - name: Supplier
    attributes: [{name: name, type: string}]
reports: [{name: clients, of: Client}]
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


def found(browser, query):
    page = browser.get(f"/admin/dyn/_search/?{query}")
    return {each.heading: [match.name for match in each.matches] for each in page.context["sections"]}, page


def test_one_search_finds_what_the_user_may_view(api, api_for, make_user, monkeypatch):
    publish_yaml(MODEL)
    clients = [("Oak <b>Farm", "Sligo", "owes money"), ("Oak Cafe", "Cork", None)]
    Records("Client").create([dict(zip(("name", "city", "note"), each, strict=True)) for each in clients])
    Records("Supplier").create([{"name": f"Oak {number}"} for number in range(6)])
    root, sales = api.client, api_for(make_user("sam", groups=["Sales"])).client

    names, page = found(root, "q=oak")
    assert names == {"Clients": ["Oak Cafe", "Oak <b>Farm"], "Suppliers": [f"Oak {at}" for at in range(5, 0, -1)]}
    assert all(each in page.text for each in ("City: Sligo", "Oak &lt;b&gt;Farm", "/admin/dyn/supplier/?q=oak"))
    names, page = found(sales, "q=oak")
    assert (names, "owes" in page.text) == ({"Clients": ["Oak <b>Farm"]}, False)
    assert [found(each, "q=owes")[0] for each in (root, sales)] == [{"Clients": ["Oak <b>Farm"]}, {}]
    assert found(root, "q=")[0] == {}
    assert "200 characters at most" in root.get(f"/admin/dyn/_search/?q={'x' * 201}").text

    monkeypatch.setattr(search, "MAX_ENTITIES", 1)
    names, page = found(root, "q=oak")
    assert [list(names), list(found(root, page.context["more"])[0])] == [["Clients"], ["Suppliers"]]

    monkeypatch.setattr(search, "MAX_SECONDS", 0.05)
    monkeypatch.setattr(search, "search", lambda *arguments, **_: connection.cursor().execute(ENDLESS))
    page = found(root, "q=oak")[1]
    assert all(each in page.text for each in ("Search in their list", "Search the remaining list"))


def test_the_administration_stands_apart_and_a_hosts_template_is_used(api, monkeypatch):
    publish_yaml(MODEL)
    page = api.client.get("/admin/")
    labels = {key: [app["app_label"] for app in page.context[key]] for key in ("main_apps", "administration_apps")}
    assert labels["main_apps"] == ["dyn", "dynmodel_changes"]
    assert {"dynmodel", "dynmodel_agent", "auth"} <= set(labels["administration_apps"])
    menu = [app["app_label"] for app in page.context["available_apps"]]
    assert menu == ["dynmodel_overview", *labels["main_apps"], *labels["administration_apps"]]
    places = [page.text.index(each) for each in ("/_search/", "/clients/card/", "app-dyn ", "app-dynmodel_agent")]
    assert places == sorted(places)

    monkeypatch.setattr(admin.site, "index_template", "admin/index.html")
    publish_yaml(MODEL.replace("name: clients", "name: all_clients"))
    text = api.client.get("/admin/").text
    assert ("/card/" in text, "/admin/dyn/_reports/" in text, "app-dynmodel_agent" in text) == (False, True, True)

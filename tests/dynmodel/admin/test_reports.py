"""Reports on the admin's screens: what they say, who is offered them, and where their figures lead."""

import html
import re
from urllib.parse import parse_qs, urlsplit

from django.db import OperationalError

from dynmodel.admin.charts import Point, Series, chart
from dynmodel.admin.reports import views
from dynmodel.admin.reports.drawing import CARD, Drawing
from dynmodel.records import Records
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.querying import summaries
from dynmodel.records.querying.where import narrow
from dynmodel.records.reports import is_offered, run_report
from dynmodel.records.reports.formula_words import formula_heading
from dynmodel.storage.state import current_state
from tests.support.model import live_yaml, publish_yaml

REPORTS = "/admin/dyn/_reports/"
MARKUP = '<img src=x onerror=alert(1)> O\'Neil "&"'
GROUPINGS = (
    *("client", "client.name", "status", "owner", "day", "at", "hour", "weight", "total", "is_late", "total / 3"),
    *("not is_late", "total > 0 or is_late", "if(is_late, 'a') + 'b'", "weekday(at)", "date(at)", "count(parts)"),
)
MODEL = """
enumerations: [{name: Status, values: [{name: open, label: Still open}, done]}]
entities:
  - name: Client
    attributes: [{name: name, type: string}, {name: is_secret, type: boolean}]
    permissions: {view: [{group: Sales, where: "is_secret is null"}]}
  - name: Job
    attributes:
      - {name: client, type: reference, to: Client}
      - {name: owner, type: reference, to: auth.User}
      - {name: status, type: enum, enumeration: Status}
      - {name: day, type: date}
      - {name: at, type: datetime}
      - {name: hour, type: time}
      - {name: weight, type: float}
      - {name: is_late, type: boolean}
      - {name: total, type: decimal, unit: EUR}
      - {name: margin, type: decimal, permissions: {view: [Managers]}}
    permissions: {view: [{group: Sales, where: "owner = user()"}]}
  - name: Part
    attributes: [{name: job, type: reference, to: Job}]
reports:
  - {name: totals, of: Job, values: ["count()", "sum(total)", "avg(total)", "max(day)", "round(sum(total) / count())"]}
  - {name: some, of: Job, where: "total != 5 or is_late",
      values: ["count(where (total > 0))", "count(day)", "count(client where client.name != 'where )')"]}
  - {name: monthly, of: Job, by: ["year(day)", "month(day)"], values: ["sum(total)"], chart: line}
  - {name: stacked, of: Job, by: ["year(day)", status], values: ["sum(total)", "count()"], chart: bar}
  - {name: clients, of: Job, by: [client], values: ["sum(total)"], chart: bar}
  - {name: margins, label: Secret margins, of: Job, values: ["sum(margin)"]}
  - {name: parts, of: Part}
""" + "".join(f'  - {{name: by_{at}, of: Job, by: ["{text}"]}}\n' for at, text in enumerate(GROUPINGS))


def add_jobs(owner):
    Records("Client").create([{"name": MARKUP}, {"name": "Hidden Ltd", "is_secret": True}])
    first = {"client": 1, "status": "open", "day": "2031-01-05", "at": "2031-01-05T23:30:00.5Z", "hour": "09:30"}
    Records("Job").create(
        [
            {**first, "total": 1000, "weight": 0.1, "is_late": True, "owner": owner.pk},
            {**first, "total": 500, "weight": 1 / 3, "status": "done", "is_late": False},
            {"client": 2, "status": "done", "day": "2031-03-01", "total": -200, "weight": 1e20, "owner": owner.pk},
            {},
        ]
    )
    Records("Part").create([{"job": 1}, {"job": 1}])


def table(browser, name):
    rows = browser.get(f"{REPORTS}{name}/").context["table"]
    return [[*labels, *(each.text for each in figures)] for labels, figures in rows]


def assert_counts_what_it_links_to(access, report):
    result = run_report(access, report)
    for _labels, figures in Drawing(result, "/", CARD).table(result.rows):
        for figure in figures:
            records = access.rows(result.entity_class)
            for formula in parse_qs(urlsplit(figure.url).query)["where"]:
                records = narrow(records, result.entity_class, access, formula)
            assert str(records.count()) == figure.text, figure.url


def test_figures_read_as_words_and_lead_to_their_records(api, api_for, make_user, monkeypatch):
    publish_yaml(MODEL)
    add_jobs(seller := make_user("sam", groups=["Sales"]))
    root, sales = api.client, api_for(seller).client

    assert [(each.heading, each.text) for each in root.get(f"{REPORTS}totals/").context["numbers"]] == [
        ("Jobs", "4"),
        ("Total", "1,300.00 EUR"),
        ("Average total", "433.33 EUR"),
        ("Latest day", "March 1, 2031"),
        ("Total per job", "325 EUR"),
    ]
    compound = {
        "sum((total + 1) * weight) - max(total)": "(total + 1) \u00d7 weight \u2212 highest total",
        "count(where status = 'open' or day is null)": "Number of jobs (status is Still open or day is empty)",
    }
    state = current_state()
    access, job = Access(unrestricted(), state), state.entity_class("Job").entity
    assert {text: formula_heading(access, job, text) for text in compound} == compound
    assert table(root, "by_2") == [["Still open", "1"], ["Done", "2"], ["Not set", "1"]]
    assert table(root, "clients") == [[MARKUP, "1,500.00 EUR"], ["Not set", "0.00 EUR"], ["Hidden Ltd", "-200.00 EUR"]]
    assert "<img src=x" not in root.get(f"{REPORTS}clients/").text + root.get(f"{REPORTS}clients/card/").text
    [line] = root.get(f"{REPORTS}monthly/").context["charts"]
    months = ["Jan 2031: 1,500.00 EUR", "Feb 2031: 0.00 EUR", "Mar 2031: -200.00 EUR", "Not set: 0.00 EUR"]
    assert ([each["tip"] for each in line["dots"]], len(line["segments"])) == (months, 2)
    sums, counts = root.get(f"{REPORTS}stacked/").context["charts"]
    assert [name for name, _colour in sums["legend"]] == ["Still open", "Done", "Not set"]
    assert [each["tip"] for each in counts["bars"]] == ["2031, Still open: 1", "2031, Done: 2", "Not set, Not set: 1"]

    for user in (unrestricted(), seller):
        access = Access(user, current_state())
        for report in access.state.document.reports:
            if report.name.startswith(("by_", "some")) and is_offered(access, report):
                assert_counts_what_it_links_to(access, report)
    assert [each.pk for each in root.get(line["dots"][2]["url"]).context["cl"].result_list] == [3]

    # Only their own rows, no name of a hidden client, and no report that needs something hidden.
    assert table(sales, "clients") == [[MARKUP, "1,000.00 EUR"], ["Client 2", "-200.00 EUR"]]
    assert table(sales, "by_1") == [[MARKUP, "1"], ["Not set", "1"]]
    assert table(sales, "by_3") == [["sam", "2"]]
    offered = [re.findall(r"_reports/(\w+)/card/", each.get(REPORTS).text) for each in (root, sales)]
    assert set(offered[0]) - set(offered[1]) == {"margins", "parts", f"by_{len(GROUPINGS) - 1}"}
    assert "Secret margins" not in sales.get("/admin/").text
    assert {sales.get(f"{REPORTS}{path}/").status_code for path in ("margins", "margins/card", "nothing")} == {404}
    assert "Reports" not in api_for(make_user("nobody")).client.get("/admin/").text

    monkeypatch.setattr(views, "CARD", CARD._replace(rows=2, line=3))
    for name, note in (("clients", "largest 2 of 3"), ("monthly", "last 3 of 4"), ("by_2", "first 2 of 3")):
        assert note in root.get(f"{REPORTS}{name}/card/").text
    monkeypatch.setattr(summaries, "MAX_GROUPS", 2)
    assert "too many groups" in root.get(f"{REPORTS}clients/").text

    def cancelled(*arguments):
        cause = Exception()
        cause.sqlstate = "57014"
        raise OperationalError from cause

    monkeypatch.setattr(views, "run_report", cancelled)
    assert "took too long" in root.get(f"{REPORTS}totals/card/").text
    assert root.get("/admin/").status_code == 200


def test_the_builder_previews_a_report_unless_it_needs_a_publish(api, api_for, make_user):
    publish_yaml(MODEL.partition("reports:")[0])
    add_jobs(seller := make_user("sam", groups=["Sales"], manager=True))

    def preview(value, *edit, browser=api.client, expect=200):
        text = live_yaml().replace(*edit or ("", "")) + f'reports: [{{name: new, of: Job, values: ["{value}"]}}]'
        body = {"snapshot": {"baseline_version_id": current_state().version_id, "candidate_yaml": text}, "name": "new"}
        response = browser.post("/admin/builder/report/", body, content_type="application/json")
        assert response.status_code == expect, response.text
        return html.unescape(response.json().get("html", ""))

    assert "1,300.00 EUR" in preview("sum(total)")
    assert "1,300.00 EUR" in preview("sum(total)", "name: weight", "name: mass")
    assert "800.00 EUR" in preview("sum(total)", browser=api_for(seller).client)
    assert "may not view" in preview("sum(margin)", browser=api_for(seller).client)
    assert "not published yet" in preview("sum(mass)", "name: weight", "name: mass")
    assert "not published yet" in preview("sum(weight)", "type: float", "type: integer")
    assert "no errors" in preview("sum(nothing)")
    assert "no errors" in preview("count()", "entities:", "entities: [")
    preview("count()", browser=api_for(make_user("clerk", groups=["Sales"])).client, expect=403)


def test_negative_values_hang_below_the_zero_line():
    series = [Series(name, {0: Point(value, "")}) for name, value in (("a", 30), ("b", -10), ("c", 20), ("d", -10))]
    drawn = chart("columns", "", ["x"], series, stacked=True)
    assert [each["text"] for each in drawn["levels"]] == ["-20", "0", "20", "40", "60"]
    assert [(each["y"], each["height"]) for each in drawn["bars"]] == [
        ("37.50%", "37.50%"),
        ("75.00%", "12.50%"),
        ("12.50%", "25.00%"),
        ("87.50%", "12.50%"),
    ]

"""Answers from the records: what they hold, who sees them, and where their values never go."""

import json
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection

from agent.builder.answers import AskedQuery, with_table
from agent.builder.keeping import keep
from agent.builder.planners.commands.show_command import read_query
from agent.builder.planners.commands.syntax import ALL_FORMS
from agent.builder.planners.interface import PlannerError, Query
from agent.builder.trials.cases import Expectations
from agent.builder.trials.expectations import unmet_by_answer
from agent.evaluation import EvaluationClient
from agent.service import DynamicModelAgentService
from dynmodel.records import Records
from dynmodel.schema import read_yaml, validate
from dynmodel.schema.scope import Scope
from dynmodel.storage.state import current_state
from tests.support.agents import WAIT
from tests.support.language_model import Call, Text, plan
from tests.support.model import add, change, edited, publish_yaml, remove, rename, update

MODEL = """\
enumerations:
  - {name: Status, values: [new, {name: paid, label: Settled}]}
entities:
  - name: Tag
    attributes: [{name: name, type: string}]
  - name: Customer
    permissions: {view: [{group: Sales, where: "city = 'Oslo'"}]}
    attributes:
      - {name: name, type: string}
      - {name: city, type: string}
      - {name: secret, type: string, permissions: {view: []}}
      - {name: tags, type: many, to: Tag}
  - name: Order
    permissions: {view: [{group: Sales, where: "customer.city = 'Oslo'"}]}
    attributes:
      - {name: customer, type: reference, to: Customer}
      - {name: total, type: decimal, unit: EUR}
      - {name: status, type: enum, enumeration: Status}
      - {name: placed, type: date}
"""
DOCUMENT = read_yaml(MODEL).document
#: Every text in a record starts with this, and so does nothing else.
MARK = "Zq"
BEST = {"of": "Order", "by": ["customer"], "values": ["sum(total)"], "ordering": ["-sum( total )"], "limit": 2}


@pytest.fixture
def orders(database):
    publish_yaml(MODEL)
    Records("Tag").create([{"name": "Zqred"}, {"name": "Zqblue"}])
    people = [("Zqcy", "Oslo", [1, 2]), ("Zqada", "Zqrome", []), ("Zqbo <b>", "Oslo", [])]
    Records("Customer").create([{"name": n, "city": c, "secret": "Zqpin", "tags": t} for n, c, t in people])
    rows = [(1, "9.00", "paid", "2030-12-01"), (2, "7351.50", "paid", "2031-01-05"), (3, "20.00", "new", None)]
    rows.append((1, "1.50", "new", "2031-01-06"))
    Records("Order").create([dict(zip(("customer", "total", "status", "placed"), row, strict=True)) for row in rows])


def read(query, reader=None):
    asked = AskedQuery(query=query, version_id=current_state().version_id)
    assert query.problems(Scope(current_state().document)) == []
    return with_table(asked.as_payload(), reader)


def show(text, reader=None):
    return read(read_query(DOCUMENT, text), reader)


def asking(title="Best customers", **keys):
    return Call("query_records", {"title": title, **keys})


def test_lists_and_summaries_have_labels_names_and_the_order_asked_for(orders):
    cases = {
        "sum(total) of Order by customer sorted by -sum(total) limit 2": [["Zqada", "7351.50"], ["Zqbo <b>", "20.00"]],
        "count() of orders by customer": [["Zqada", 1], ["Zqbo <b>", 1], ["Zqcy", 2]],
        "Order by status sorted by -status": [["Settled", 2], ["New", 2]],
        "Order by year(placed), month(placed) sorted by -year(placed) as line": [
            [2031, 1, 2],
            [2030, 12, 1],
            [None, None, 1],
        ],
        "count(), max(placed) of Order where status = 'new'": [[2, "2031-01-06"]],
        "name, tags of Customer sorted by -Name limit 2": [["Zqcy", "Zqred, Zqblue"], ["Zqbo <b>", None]],
        # As texts, these sums would be in another order.
        "name, sum(orders.total) of Customer sorted by sum(orders.total) * 1": [
            ["Zqcy", "10.50"],
            ["Zqbo <b>", "20.00"],
            ["Zqada", "7351.50"],
        ],
        "id of Order sorted by customer, -placed": [[2], [3], [4], [1]],
        "id of Order sorted by -upper(customer.name), total": [[4], [1], [3], [2]],
        "id, customer, customer.city, status, placed, total > 5 of Order where total = 9": [
            [1, "Zqcy", "Oslo", "Settled", "2030-12-01", True]
        ],
        "Tag where name = 'a, by where titled b'": [],
        "Tag limit 1": [[1, "Zqred"]],
    }
    assert {text: show(text)["table"]["rows"] for text in cases} == cases
    cut = show("customer.city, total of Order limit 1")
    assert (cut["table"]["columns"], cut["row_count"]) == (["Customer city", "Total"], 4)


def test_the_forms_in_the_help_and_the_manual_are_valid_queries():
    lines = [*ALL_FORMS, *(Path(__file__).parents[3] / "docs/answers.md").read_text(encoding="utf-8").splitlines()]
    forms = [each.removeprefix("show ") for each in lines if each.startswith("show ")]
    assert [read_query(DOCUMENT, each).problems(Scope(DOCUMENT)) for each in forms] == [[]] * 6


def test_a_reader_gets_only_the_rows_and_columns_that_they_may_view(orders, make_user):
    sales = make_user("sales", groups=["Sales"])
    assert read(Query(title="Best", **BEST), sales)["table"]["rows"] == [["Zqbo <b>", "20.00"], ["Zqcy", "10.50"]]
    listed = show("name, secret of Customer sorted by name", sales)
    assert (listed["table"], listed["row_count"]) == ({"columns": ["Name"], "rows": [["Zqbo <b>"], ["Zqcy"]]}, 2)
    hidden = ["Tag", "secret of Customer", "Customer where secret = 'a'", "Customer by secret"]
    for text in [*hidden, "Customer sorted by secret", "Customer sorted by length(secret)"]:
        assert "may not view" in show(text, sales)["table_problem"], text
    type(sales).objects.filter(pk=sales.pk).update(is_active=False)
    assert "table" not in show("Order", sales)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"of": "Ordr"}, "no entity named 'Ordr'"),
        ({"where": "totl > 1"}, "`where` is not valid"),
        ({"values": ["total"]}, "such as sum(total)"),
        ({"columns": ["total"], "by": ["status"]}, "not both"),
        ({"by": ["status"], "ordering": ["-sum(total)"]}, "none of them"),
        ({"by": ["status"], "ordering": ["-("]}, "none of them"),
        ({"of": "Customer", "ordering": ["tags"]}, "`ordering` is not valid"),
        ({"columns": ["id"] * 21}, "20 formulas at most"),
    ],
)
def test_a_bad_query_is_explained(keys, words):
    assert words in Query(title="Bad", **{"of": "Order", **keys}).problems(Scope(DOCUMENT))[0]


@pytest.mark.parametrize("text", ["Ordr", "Order limit 0", "Order limit ten", "Order by status as pie"])
def test_a_bad_show_command_is_refused(text):
    with pytest.raises(PlannerError):
        read_query(DOCUMENT, text)


def test_an_answer_follows_renames_and_never_takes_a_new_attribute_for_a_removed_one(orders):
    version_id = current_state().version_id
    queries = [Query(title="Best", where="status = 'paid'", **BEST), Query(title="Days", of="Order", by=["placed"])]
    best, days = (AskedQuery(query=each, version_id=version_id).as_payload() for each in queries)
    entity = {"action": "rename_entity", "entity": "Order", "new_name": "Sale"}
    change(rename("Order", "total", "amount"), remove("Order", "placed"), entity, confirm=True)
    change(add("Sale", "total", "decimal"), add("Sale", "placed", "date"))
    table = {"columns": ["Customer", "Amount"], "rows": [["Zqada", "7351.50"], ["Zqcy", "9.00"]]}
    assert with_table(best, None)["table"] == table
    assert "removed or changed" in with_table(days, None)["table_problem"]


def test_a_query_that_outlasts_the_limit_on_reads_is_stopped(orders, settings, monkeypatch):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    monkeypatch.setattr("agent.builder.answers.run_query", lambda *given: connection.cursor().execute(endless))
    settings.DYNMODEL = {"READ_TIMEOUT_SECONDS": 0.05}
    assert "took too long" in show("Order")["table_problem"]


def test_keeping_replaces_nothing_and_says_what_differs():
    def kept(text, document):
        operation, differences = keep(read_query(DOCUMENT, text), document)
        result = operation.apply(document)
        assert validate(result) == []
        return result, len(differences)

    top = "sum(total) of Order by customer sorted by -sum(total) limit 5 titled Best, by far"
    once, differences = kept(top, DOCUMENT)
    assert (kept(top, once)[0], once.reports[0].chart, differences) == (once, "bar", 1)
    assert [each.name for each in kept("count() of Order titled Best, by far", once)[0].reports] == [
        "best_by_far",
        "best_by_far_2",
    ]
    listing = "customer.city, total, total * 2 of Order where total > 5 sorted by -placed, total, total * 2"
    once, differences = kept(listing, DOCUMENT)
    view = {"label": "Orders", "where": "total > 5", "ordering": ["-placed", "total"], "columns": ["customer", "total"]}
    assert (once.entities[2].views.list.saved[0].as_json(), differences, kept(listing, once)[0]) == (view, 1, once)
    assert [each.label for each in kept("Order", once)[0].entities[2].views.list.saved] == ["Orders", "Orders (2)"]


def test_a_case_can_state_the_answer_that_it_expects():
    wanted = {"of": "Order", "by": ["customer|client"], "values": ["sum(total)"], "ordering": ["-total"], "limit": "2"}
    expect = Expectations.model_validate({"answer": wanted})
    assert (expect.outcome, list(unmet_by_answer(expect.answer, Query(title="Best", **BEST)))) == (["ANSWERED"], [])
    wrong = Query(title="Worst", of="Customer", by=["city"], ordering=["total"])
    assert [len(list(unmet_by_answer(expect.answer, each))) for each in (wrong, None)] == [5, 1]


@pytest.mark.slow
def test_the_working_copy_lends_its_names_and_the_published_model_answers(orders, chat, client, root):
    copy = edited(
        rename("Order", "total", "amount"), add("Order", "total", "decimal"), update("Order", "placed", type="text")
    )
    run, end = chat.finish("show sum(amount) of Order by customer as bar", editor_snapshot=copy)
    assert (end["outcome"], end["table"]["rows"][0]) == ("ANSWERED", ["Zqada", "7351.50"])
    assert "unpublished edits do not count" in end["summary"]
    for text in ("show sum(total) of Order", "show Order where placed = '2031-01-05'"):
        refused, end = chat.finish(text, editor_snapshot=copy)
        assert (end["outcome"], "not published yet" in end["summary"]) == ("FAILED", True)

    client.force_login(root)
    assert client.get(f"/admin/builder/answers/{refused['run_id']}/").json() == {"html": None}
    path = f"/admin/builder/answers/{run['run_id']}/"
    assert all(text in client.get(path).json()["html"] for text in ("7,351.50 EUR", "Zqbo &lt;b&gt;", "<svg>"))
    text = "show name, count(orders) of Customer where contains(lower(name), 'zq') sorted by -name limit 1"
    listed, end = chat.finish(
        text, editor_snapshot=edited({"action": "set_report", "report": {"name": "a", "of": "Tag"}})
    )
    html = client.get(f"/admin/builder/answers/{listed['run_id']}/").json()["html"]
    words = ("The first 1 of 3. Customers where name in lower case contains “zq”", "columns=name&amp;sort=-name")
    assert (end["summary"], [each in html for each in words]) == ("Customers", [True, True])
    operation = client.post(f"{path}keep/", copy.model_dump(mode="json"), "application/json").json()["operation"]
    assert operation["report"]["values"] == ["sum(amount)"]
    without = edited(remove("Order", "total")).model_dump(mode="json")
    assert "removed or changed" in client.post(f"{path}keep/", without, "application/json").json()["message"]


def stored_outside_records():
    models = [each for each in apps.get_models() if each.__module__.startswith(("agent.", "history."))]
    assert {"ChunkRow", "HistoryRecord", "Message", "Run", "Task"} <= {each.__name__ for each in models}
    return json.dumps([list(each._base_manager.values_list()) for each in models], default=str)


@pytest.mark.slow
def test_no_request_to_a_model_and_no_row_of_a_run_holds_a_value(
    orders, chat, service, language_model, make_user, api_for, monkeypatch
):
    language_model.say(asking(**{**BEST, "by": ["client"]}), asking(**BEST))
    run, end = chat.finish("Which two customers spent the most?")
    assert (end["outcome"], end["table"]["rows"][0]) == ("ANSWERED", ["Zqada", "7351.50"])
    assert "nothing named 'client'" in language_model.prompt()

    language_model.say(asking("Everybody", of="Customer", columns=["name", "secret", "tags"]))
    assert "Zqpin" in str(chat.finish("And all of them?")[1]["table"])
    assert '"ordering": ["-sum(total)"]' in language_model.prompt().partition("<your_earlier_queries>")[2]

    # The records stand in this plan's way, so it comes back with findings. By now the conversation is summarised.
    monkeypatch.setattr("agent.builder.planners.language_model.memory.MAX_MESSAGES", 3)
    monkeypatch.setattr("agent.builder.planners.language_model.memory.KEPT_MESSAGES", 1)
    costly = [update("Customer", "secret", unique=True), update("Customer", "name", pattern="[0-9]+")]
    costly += [update("Order", "total", max="5"), update("Tag", "name", type="integer")]
    language_model.say(Text("Notes."), plan(*costly), plan(*costly))
    drafted, end = chat.finish("Secrets are unique")
    assert (end["outcome"], "existing records" in language_model.prompt()) == ("DRAFT_READY", True)

    language_model.say(Text('{"requirements": ["Secrets are unique"]}'), Text('{"met": "yes"}'))
    judge = EvaluationClient()
    assert judge.wait(judge.start("request-fidelity", drafted["run_id"]).id, max_wait=WAIT).passed
    assert len(language_model.requests) == 8
    for text in (json.dumps(language_model.requests), stored_outside_records()):
        assert MARK not in text
        assert "7351.5" not in text

    path = f"conversations/{run['conversation_id']}/runs/{run['run_id']}"
    sales, other = make_user("sales", groups=["Sales"], manager=True), make_user("other", manager=True)
    for route in ("history", "snapshots"):
        seen, unseen = (
            api_for(each).json("GET", f"{path}/{route}/")["results"][-1]["payload"] for each in (sales, other)
        )
        assert (seen["table"]["rows"][0][0], "Zqada" in str(seen), MARK in str(unseen)) == ("Zqbo <b>", False, False)
    chat.service = DynamicModelAgentService(actor=other)
    assert "may not view" in chat.end(run)["table_problem"]
    language_model.say(Text("Notes."), asking(**BEST))
    assert "You may not view records of Order" in chat.finish("Who spent the most?")[1]["summary"]

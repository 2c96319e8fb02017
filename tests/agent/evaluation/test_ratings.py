"""People's ratings of runs, and the filters that they share with evaluations."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agent.evaluation import EvaluationClient
from agent.evaluation.models import EvaluationRow
from agent.evaluation.privacy import PRUNED
from agent.graph.engine.retention import prune
from agent.graph.models import Run, Task
from agent.records.erasure import empty_run
from dynmodel.errors import ConflictError, InvalidArgumentError
from tests.agent.evaluation.test_evaluators import outcome
from tests.support.agents import ended
from tests.support.model import publish_yaml, records
from tests.support.threads import race

ADMIN = "/admin/dynmodel_agent/"


@pytest.fixture
def echo(lab, database):
    return lab.agent(lambda node: node.result("hello"), "echo")


def test_each_person_has_one_rating_of_a_run(echo, api, make_user, api_for):
    path, other = f"agents/echo/runs/{echo.start()}/rating/", api_for(make_user("other", manager=True))
    first = api.json("PUT", path, {"passed": False, "label": " curt ", "comment": "Too short."})
    assert [first[key] for key in ("evaluator", "rated_by", "outcome", "label", "explanation")] == (
        ["human-rating", "root", "VERDICT", "curt", "Too short."]
    )
    other.json("PUT", path, {"passed": False})
    second = api.json("PUT", path, {"passed": True})
    assert [second[key] for key in ("id", "passed", "label", "explanation")] == [first["id"], True, None, None]
    for body in ({}, {"passed": "no"}, {"passed": True, "label": "x" * 101}, {"passed": True, "rated_by": "other"}):
        assert api("PUT", path, body).status_code == 400
    assert api_for(make_user("staff"))("PUT", path, {"passed": True}).status_code == 403
    assert [other("DELETE", path).status_code for _ in range(2)] == [204, 204]
    assert api.json("GET", "evaluations/")["results"] == [second]


def test_ratings_that_arrive_together_leave_one(echo, root):
    run_id = echo.start()
    ratings = race(*[lambda: EvaluationClient().rate(run_id, passed=True, user=root)] * 3)
    assert {each.id for each in ratings} == {EvaluationRow.objects.get().id}
    with pytest.raises(InvalidArgumentError):
        EvaluationClient().rate(run_id, passed=True, comment="\0", user=root)


def test_the_api_and_the_admin_filter_alike(echo, api, root):
    north, south = (
        str(EvaluationClient().rate(echo.start(metadata={"team": team}), passed=passed, label=label, user=root).id)
        for team, passed, label in (("north", True, "warm"), ("south", False, "curt"))
    )
    for query, in_admin, expected in (
        ("passed=false", "passed__exact=0", [south]),
        ("label=warm", "label=warm", [north]),
        ("label=none", "label=none", []),
        ("metadata.team=south", "q=team%3Dsouth", [south]),
        ("metadata.team=south&passed=true", "q=team%3Dsouth&passed__exact=1", []),
        ("rated_by=root", "q=root", [south, north]),
    ):
        assert [each["id"] for each in api.json("GET", f"evaluations/?{query}")["results"]] == expected
        listed = api.client.get(f"{ADMIN}evaluationrow/?{in_admin}").context["cl"].result_list
        assert [str(each.id) for each in listed] == expected
    assert api("GET", "evaluations/?passed=perhaps").status_code == 400
    for path in ("/api/v1/evaluations/?label=%00", f"{ADMIN}evaluationrow/?label=%00"):
        assert api.client.get(path).status_code < 500


def test_the_form_keeps_what_was_typed_and_shows_it_as_text(echo, api):
    page, typed = f"{ADMIN}run/{(run_id := echo.start())}/change/", {"label": "<b>", "comment": "<i>one\r\ntwo"}
    assert "&lt;i&gt;one" in api.client.post(page, {"rating": "save", **typed}).text
    assert not EvaluationRow.objects.exists()
    shown = api.client.post(page, {"rating": "save", "verdict": "failed", **typed}, follow=True).text
    assert ("Rated by root" in shown, shown.count("&lt;i&gt;one\ntwo"), "<b>" in shown) == (True, 2, False)
    detail = api.client.get(f"{ADMIN}evaluationrow/{EvaluationRow.objects.get(passed=False).id}/change/").text
    assert ("&lt;i&gt;one" in detail, "Its own steps" in detail) == (True, False)
    api.client.post(page, {"rating": "remove"})
    assert (EvaluationRow.objects.count(), echo.state(run_id).status) == (0, "RUNNING")


@pytest.mark.slow
def test_what_is_said_of_a_private_run_stays_private_and_goes_with_it(lab, echo, worker, root, make_user, api_for):
    publish_yaml("entities: [{name: Customer, attributes: [{name: region, type: string}]}]")
    records("Customer").create(region="Zanzibar")
    quote = lab.agent(lambda node: node.result(node.records("Customer").get(1)["region"]), "quote")
    pruned, erased, public = (ended(each, each.start()).run_id for each in (quote, quote, echo))
    client, other = EvaluationClient(), api_for(make_user("other", manager=True))
    for run_id, text in ((pruned, "Zanzibar"), (erased, "Zanzibar"), (public, "Harmless")):
        client.rate(run_id, passed=True, label=text, comment=text, user=root)
    judged = outcome(client.start("equals-expected", pruned, {"expected": "Zanzibar!"}))
    assert other("PUT", f"agents/quote/runs/{pruned}/rating/", {"passed": True}).status_code == 403
    for path in ("/api/v1/evaluations/", f"{ADMIN}evaluationrow/"):
        assert [text in other.client.get(path).text for text in ("Harmless", "Zanzibar")] == [True, False]

    empty_run(erased)
    for run_id in (erased, judged.id):
        with pytest.raises(ConflictError):
            client.rate(run_id, passed=True, comment="Zanzibar", user=root)
    with pytest.raises(ConflictError):
        client.start("equals-expected", judged.id)

    Run.objects.filter(id__in=[pruned, public]).update(
        finished_at=timezone.now() - timedelta(days=400), unreported=False
    )
    assert prune() == 2
    assert "Zanzibar" not in str([list(each.objects.values()) for each in (EvaluationRow, Run, Task)])
    kept = [(each.passed, each.explanation or each.reason) for each in client.list().results]
    assert kept == [(False, PRUNED), (True, "Harmless"), (True, PRUNED)]

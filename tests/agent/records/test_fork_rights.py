"""Who may fork a run, as whom the fork acts, and what it does with records."""

import pytest
from django.test import Client

from agent.experiments import DatasetClient
from agent.graph import AgentClient, NodeError
from agent.graph.engine.retention import prune
from agent.graph.models import Run
from dynmodel.errors import PermissionDeniedError
from tests.support.agents import WAIT, answer, ended
from tests.support.forms import Form, double_click
from tests.support.server import eventually


@pytest.fixture
def failed(lab, bookings, make_user):
    """A seller's run, which has been approved, has made a booking, and has then failed."""
    agent, broken = lab.new_agent("book"), [True]

    @agent.node("ask", to=["book"])
    def ask(node, price):
        node.get_human_input("Book?", groups=["Approvers"])
        node.emit("book", "B-1", price)

    @agent.node("book")
    def book(node, number, price):
        made = node.records("Booking").create({"number": number})
        if broken:
            raise NodeError("No.")
        node.result([made["id"], price])

    client, seller = AgentClient("book"), make_user("seller", groups=["Sales"], manager=True)
    run_id = client.start(1.5, user=seller)
    answer(client, run_id, "yes")
    ended(client, run_id)
    broken.clear()
    return client, run_id, client.trace(run_id).results[1].id, seller


def test_the_route_keeps_users_and_approvals_apart(failed, bookings, api, api_for, make_user, root):
    client, source, step, seller = failed
    path, body = f"/api/v1/agents/book/runs/{source}/fork/", {"step_id": str(step)}

    def post(caller, status, key=None, **more):
        headers = {"Idempotency-Key": key} if key else {}
        response = caller.client.post(path, body | more, content_type="application/json", headers=headers)
        assert response.status_code == status, response.text
        return response.json().get("run_id")

    own = api_for(seller)
    post(api_for(make_user("other", groups=["Sales", "Approvers"], manager=True)), 403)
    post(api_for(make_user("clerk", groups=["Sales"])), 403)
    post(own, 403, args=["B-1", 99])
    post(own, 400, args=[])
    fork = post(own, 202, "once")
    assert (post(own, 202, "once"), client.result(fork, max_wait=WAIT)) == (fork, [1, 1.5])
    # The approval has been used now.
    post(own, 403)
    assert (Run.objects.count(), bookings.query().count) == (2, 1)

    same, other = (post(api, 202, args=[number, 99]) for number in ("B-1", "B-2"))
    assert [client.result(each, max_wait=WAIT) for each in (same, other)] == [[1, 99], [2, 99]]
    assert bookings.history(2).results[0]["actor"] == "root"
    facts = api.json("GET", f"agents/book/runs/{same}/")["fork"]
    assert facts == body | {
        "run_id": str(source),
        "node": "book",
        "forked_by": "root",
        "edited": True,
        "keeps_answers": True,
    }
    assert {str(each.run_id) for each in client.runs(reader=seller).results} == {str(source), fork}
    assert Run.objects.get(id=client.fork(source, step)).user_key == str(seller.pk)

    bookings.erase(1)
    assert (client.state(fork).result, client.state(same).result) == (None, None)
    post(api, 409)


@pytest.mark.slow
def test_an_approval_stays_used_while_an_example_keeps_the_failed_run(failed, settings):
    client, source, step, seller = failed
    ended(client, client.fork(source, step, user=seller))
    DatasetClient().create("bad", "book")
    DatasetClient().add_run("bad", source)
    settings.DYNMODEL = {"RUN_RETENTION_DAYS": 0}
    prune()
    with pytest.raises(PermissionDeniedError, match="more than it was given for"):
        client.fork(source, step, user=seller)
    DatasetClient().delete("bad")
    eventually(lambda: prune() is not None and not Run.objects.filter(agent="book").exists())


@pytest.mark.slow
def test_a_double_click_in_the_admin_makes_one_fork(failed, root):
    client, source, step, _ = failed
    browser, page = Client(), f"dynmodel_agent/run/{source}/change/"
    browser.force_login(root)
    assert f"?fork={step}" in browser.get(f"/admin/{page}").text
    assert "does not exist" in browser.get(f"/admin/{page}?fork=7", follow=True).text
    form = Form(browser, f"{page}?fork={step}")
    for typed, problem in (("{}", "Expected a JSON list"), ("[", "valid JSON"), ('["<b>"]', "takes (number, price)")):
        refused = form.send(args=typed)
        assert (problem in refused.text, refused.inputs["args"]) == (True, [typed])
    shown = double_click(form)[0].text
    fork = Run.objects.get(forked_from=source)
    assert (client.result(fork.id, max_wait=WAIT), fork.fork["edited"]) == ([1, 1.5], False)
    assert ("Taken over" in shown, page in shown, str(fork.id) in browser.get(f"/admin/{page}").text) == (True,) * 3

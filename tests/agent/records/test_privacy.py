"""Who may read a run that has used records, as rights and the model change under it."""

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.contrib.auth.models import Group, User

from agent.evaluation import EvaluationClient
from agent.evaluation.evaluators import by_id
from agent.evaluation.models import EvaluationRow
from agent.graph.models import JournalEntry
from agent.graph.privacy import ERASED
from agent.records.erasure import empty_ended_runs
from dynmodel.project.asgi import application
from dynmodel.publishing import purge
from dynmodel.records import Records
from dynmodel.tokens.store import create_token
from tests.support.agents import WAIT, answer, ended, waited
from tests.support.model import change, remove, rename
from tests.support.sockets import Socket


def quote(node, id):
    node.result(node.records("Booking").get(id))


def finished(client, *args, user):
    return str(ended(client, client.start(*args, user=user)).run_id)


@pytest.mark.slow
def test_its_own_user_reads_a_run_only_while_they_may_view_what_it_holds(
    lab, bookings, make_user, api_for, monkeypatch
):
    owner, client = make_user("owner", groups=["Sales", "Accounts"], manager=True), lab.agent(quote)
    bookings.create([{"number": "A", "margin": 7}, {"number": "B"}, {"number": "hidden"}])
    first, second, refused = everything = [finished(client, id, user=owner) for id in (1, 2, 3)]
    api = api_for(owner)

    def readable():
        found = [each for each in everything if api("GET", f"agents/quote/runs/{each}/").status_code == 200]
        page = api.client.get("/admin/dynmodel_agent/run/").text
        assert {each["run_id"] for each in api.json("GET", "agents/quote/runs/")["results"]} == set(found)
        assert [each for each in everything if each in page] == found
        return found

    bookings.delete(2)
    assert readable() == everything
    bookings.update(1, {"number": "hidden"})
    assert readable() == [second, refused]
    with monkeypatch.context() as patch:
        patch.setattr("agent.records.needs.BATCH_SIZE", 0)
        assert [each["run_id"] for each in api.json("GET", "agents/quote/runs/")["results"]] == [refused]
    bookings.update(1, {"number": "A"})
    for group in Group.objects.filter(name__in=["Sales", "Accounts"]):
        owner.groups.remove(group)
        assert readable() == []
        owner.groups.add(group)
    change(remove("Booking", "price"), rename("Booking", "margin", "profit"), confirm=True)
    assert readable() == [first, second, refused]


def test_streams_evaluations_and_statistics_show_nothing_of_it_to_another_manager(
    lab, bookings, make_user, api_for, monkeypatch
):
    def tell(node):
        node.stream_chunk("Harmless")
        node.get_human_input("Go on?")
        node.stream_chunk(number := node.records("Booking").get(1)["number"])
        raise ValueError(number)

    owner, other = (make_user(name, groups=["Sales"], manager=True) for name in ("owner", "other"))
    bookings.create({"number": "Secret"})
    monkeypatch.setattr("agent.api.routing.RECHECK_SECONDS", 0)
    (others := User.objects.filter(pk=other.pk)).update(is_superuser=True)
    client = lab.agent(tell, retries=0)
    run_id, tokens = waited(client, client.start(user=owner)).run_id, [create_token(each) for each in (owner, other)]

    async def listen():
        path = f"/ws/v1/agents/tell/runs/{run_id}/chunks/"
        own, early, late = sockets = [
            Socket(application, path, [(b"authorization", token.encode())]) for token in (*tokens, tokens[1])
        ]
        for socket in (own, early):
            await socket.connect(30)
            assert (await socket.receive_json_from(30))["value"] == "Harmless"
        await others.aupdate(is_superuser=False)
        await sync_to_async(answer)(client, run_id, "yes")
        assert (await own.receive_json_from(30))["value"] == "Secret"
        await late.connect(30)
        assert [(await each.receive_json_from(30))["code"] for each in (early, late)] == ["PERMISSION_DENIED"] * 2
        for socket in sockets:
            await socket.disconnect()

    async_to_sync(listen)()
    assert "Secret" in ended(client, run_id).error
    body, own, api = {"evaluator": next(iter(by_id)), "run_id": str(run_id)}, api_for(owner), api_for(other)
    evaluation = own.json("POST", "evaluations/", body, 202)["id"]
    EvaluationClient().wait(evaluation, max_wait=WAIT)
    assert api("POST", "evaluations/", body).status_code == 403
    for path in (f"evaluations/{evaluation}/", f"agents/dynmodel-evaluation/runs/{evaluation}/trace/"):
        assert [each("GET", path).status_code for each in (own, api)] == [200, 403]
    assert [each.json("GET", "evaluations/")["count"] for each in (own, api)] == [1, 0]
    for page in ("run", "evaluationrow", "runstatistics"):
        shown = api.client.get(f"/admin/dynmodel_agent/{page}/")
        assert (shown.status_code, "Secret" in shown.text, str(run_id) in shown.text) == (200, False, False)

    # Server-sent events are for the builder's runs alone.
    conversation = api.json("POST", "runs/", {"text": "help", "plan_approval_mode": "MANUAL"}, 202)["conversation_id"]
    path = f"/api/v1/conversations/{conversation}/runs/{run_id}/events/"
    assert api.client.get(path, headers={"Accept": "text/event-stream"}).status_code == 410
    bookings.erase(1)
    assert not EvaluationRow.objects.filter(run_id=run_id).exists()


def test_a_run_outlives_a_publish_and_is_emptied_of_purged_values_once_it_has_ended(lab, bookings):
    def work(node):
        own = node.records("Booking")
        seen = own.get(1)
        own.create({"number": "new", "price": "2.50"})
        node.get_human_input("Go on?")
        node.stream_chunk([seen["price"], seen["number"], own.get(2)["code"]])
        node.result(node.get_human_input("Done?"))

    bookings.create({"number": "A", "price": "987.65"})
    Records("Guest").create({"name": "Ann"})
    client, unrelated = lab.agent(work), lab.agent(lambda node: node.result(node.records("Guest").get(1)["name"]))
    run_id, kept = waited(client, client.start()).run_id, finished(unrelated, user=None)
    change(remove("Booking", "price"), rename("Booking", "number", "code"), confirm=True)
    answer(client, run_id, "yes")
    waited(client, run_id)
    assert (next(iter(client.stream(run_id))).value, bookings.query().count) == (["987.65", "A", "new"], 2)
    purge(True)
    empty_ended_runs()
    assert client.state(run_id).status.is_active
    answer(client, run_id, "yes")
    assert client.result(run_id, max_wait=WAIT) == "yes"
    empty_ended_runs()
    assert (client.state(run_id).error, unrelated.result(kept)) == (ERASED, "Ann")
    assert "987.65" not in repr(list(JournalEntry.objects.values()))

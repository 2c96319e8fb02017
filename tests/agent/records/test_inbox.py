from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from typing import Literal

import pytest
from django.db import connections
from pydantic import BaseModel, Field, field_validator

from agent.graph import RunFailedError
from tests.support.agents import WAIT, operations, waited

INBOX = "/admin/dynmodel_agent/inboxquestion/"


class Period(BaseModel):
    ends: date


class Discount(BaseModel):
    approved: bool
    percent: Decimal = Field(le=50)
    period: Period
    kind: Literal["loyalty", "damage"] = "loyalty"
    tags: list[str] = []
    note: str | None = None

    @field_validator("percent")
    @classmethod
    def is_round(cls, value):
        if value % 5:
            raise ValueError("Use steps of five.")
        return value


def test_members_answer_their_groups_questions_and_see_nothing_else(lab, bookings, make_user, api_for):
    first, second = (api_for(make_user(name, groups=["Approvers"])) for name in ("first", "second"))
    outsider, manager = api_for(make_user("outsider")), api_for(make_user("manager", manager=True))
    bookings.create([{"number": "A-1"}, {"number": "hidden"}])

    def ask(node, id):
        about = ("Booking", id) if id else None
        node.result(node.get_human_input("<b>Fine?</b>", options=["Yes", "No"], groups=["Approvers"], about=about))

    client = lab.agent(ask)
    seen, hidden, loose = (waited(client, client.start(id)).pending_inputs[0] for id in (1, 2, None))
    assert (seen.options, seen.groups) == (("Yes", "No"), ("Approvers",))
    listed = first.json("GET", "inbox/")["results"]
    assert [each["about"] for each in listed] == [{"entity": "Booking", "id": 1}, None]
    home = first.client.get("/admin/").text
    assert "Inbox (2)" in home
    assert "2 questions wait for your answer." in home
    page = first.client.get(INBOX).text
    assert ("&lt;b&gt;Fine?" in page, "Booking: A-1" in page, str(seen.run_id) in page) == (True, True, False)
    assert "Inbox" not in outsider.client.get("/admin/").text
    assert "Fine?" not in outsider.client.get(f"{INBOX}{seen.request_id}/change/", follow=True).text
    assert "Fine?" not in outsider.client.get(f"{INBOX}{seen.request_id}/history/", follow=True).text
    first("GET", f"agents/ask/runs/{seen.run_id}/", expect=403)
    assert first.client.get("/admin/dynmodel_agent/run/").status_code == 403
    for api, question in ((outsider, seen), (manager, seen), (first, hidden)):
        api("POST", f"inbox/{question.request_id}/", {"answer": "Yes"}, 404)
    manager("POST", f"agents/ask/runs/{loose.run_id}/inputs/{loose.request_id}/", {"answer": "Yes"}, 403)
    refusal = first.json("POST", f"inbox/{seen.request_id}/", {"answer": "Maybe"}, 400)
    assert refusal["fields"] == {"answer": ["Expected one of: Yes, No."]}

    def send(api, text):
        try:
            return api("POST", f"inbox/{seen.request_id}/", {"answer": text}).status_code
        finally:
            connections.close_all()

    with ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(send, (first, second), ("Yes", "No")))
    assert sorted(statuses) == [202, 409]
    winner = [("first", "Yes"), ("second", "No")][statuses.index(202)]
    [traced] = operations(client, seen.run_id, "HUMAN_INPUT")
    assert (traced.info["answered_by"], client.result(seen.run_id, max_wait=WAIT)) == winner
    late = second.client.post(f"{INBOX}{seen.request_id}/change/", {"answer": "No"}).text
    assert f"Answered by {winner[0]}" in late
    assert "your answer was not recorded" in late


def test_a_schema_is_checked_in_the_form_and_the_api_and_the_node_gets_the_model(lab, worker, make_user, api_for):
    api, given = api_for(make_user("member", groups=["Approvers"])), []

    def ask(node):
        class Local(BaseModel):
            count: int

        given[:] = [node.get_human_input("Well?", schema=each, groups=["Approvers"]) for each in (Discount, Local)]
        node.result(None)

    client = lab.agent(ask)
    run_id = client.start()
    key = waited(client, run_id).pending_inputs[0].request_id
    assert api.json("GET", "inbox/")["results"][0]["schema"] == Discount.model_json_schema()
    refusal = api.json("POST", f"inbox/{key}/", {"answer": {"approved": True, "percent": 7}}, 400)
    assert set(refusal["fields"]) == {"answer.percent", "answer.period"}
    api("POST", f"inbox/{key}/", {"answer": "yes"}, 400)
    typed = {"approved": "False", "percent": "7", "period.ends": "2031-01-30", "tags": "a\r\nb", "note": ""}
    form = {f"answer.{name}": value for name, value in typed.items()}
    assert "Use steps of five." in api.client.post(f"{INBOX}{key}/change/", form).text
    assert api.client.post(f"{INBOX}{key}/change/", form | {"answer.percent": "10"}).url == INBOX
    key = waited(client, run_id).pending_inputs[0].request_id
    assert list(api.json("POST", f"inbox/{key}/", {"answer": {"count": "x"}}, 400)["fields"]) == ["answer.count"]
    api("POST", f"inbox/{key}/", {"answer": {"count": 3}}, 202)
    client.result(run_id, max_wait=WAIT)
    assert given[0] == Discount(approved=False, percent=10, period={"ends": "2031-01-30"}, tags=["a", "b"])
    assert given[1].count == 3

    careless = lab.agent(lambda node: node.get_human_input("Well?", groups="Approvers"))
    with pytest.raises(RunFailedError, match="a list of one or more texts"):
        careless.invoke(max_wait=WAIT)

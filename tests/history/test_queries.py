from uuid import UUID, uuid4

import pytest
from django.utils import timezone

from history.models import Conversation, HistoryRecord, Message


@pytest.fixture
def conversation(database):
    """Five messages from one instant, so that only their ids can order them."""
    conversation, now = Conversation.objects.create(title="<b>Orders</b>"), timezone.now()
    for number in (3, 1, 5, 2, 4):
        Message.objects.create(
            id=UUID(int=number), run_id=UUID(int=number), conversation=conversation, role="USER", created_date=now
        )
    return conversation


def test_conversations_come_newest_first_and_then_by_id(api):
    now = timezone.now()
    for number in (2, 3, 1):
        Conversation.objects.create(id=UUID(int=number), last_modified_date=now)
    Conversation.objects.create(id=UUID(int=0))
    assert [UUID(each["id"]).int for each in api.json("GET", "conversations/")["results"]] == [0, 3, 2, 1]


def test_a_run_is_located_on_the_page_that_holds_its_message(api, conversation):
    location = api.json("GET", f"runs/{UUID(int=3)}/location/?message_page_size=2")
    assert location == {"conversation_id": str(conversation.id), "message_page": 2}
    page = api.json("GET", f"conversations/{conversation.id}/messages/?size=2&page=2")
    assert (page["count"], [UUID(each["id"]).int for each in page["results"]]) == (5, [3, 4])
    api("GET", f"runs/{uuid4()}/location/", expect=404)


def test_lists_have_a_fixed_order_and_at_most_200_records(api, conversation):
    base = f"conversations/{conversation.id}/"
    for path in (
        "conversations/",
        f"{base}messages/",
        f"{base}runs/{uuid4()}/history/",
        f"{base}runs/{uuid4()}/snapshots/",
    ):
        assert api.json("GET", f"{path}?size=200&page=9")["results"] == []
        for query in ("size=201", "size=0", "sort=id", "ordering=id"):
            api("GET", f"{path}?{query}", expect=400)
    api("GET", f"conversations/{uuid4()}/messages/", expect=404)


def test_history_is_readable_in_the_admin_and_cannot_be_changed(conversation, root, client):
    record = HistoryRecord.objects.create(conversation=conversation, run_id=uuid4(), sequence=1, type="RunStarted")
    with pytest.raises(TypeError):
        record.save()
    client.force_login(root)
    for name, key in (("conversation", conversation.id), ("message", UUID(int=1)), ("historyrecord", record.id)):
        base = f"/admin/dynmodel_history/{name}/"
        assert "&lt;b&gt;Orders" in client.get(base).text
        assert client.get(f"{base}?q=x").status_code == client.get(f"{base}{key}/change/").status_code == 200
        assert client.post(f"{base}{key}/delete/", {"post": "yes"}).status_code == 403

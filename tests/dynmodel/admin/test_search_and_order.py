import re
from uuid import uuid4

from dynmodel.records import Records
from history.models import Conversation, HistoryRecord, Message
from history.queries import matching
from tests.support.model import publish_yaml
from tests.support.server import DATABASE_URL

CITIES = """
entities:
  - name: City
    attributes:
      - {name: name, type: string}
      - {name: twin, type: reference, to: City}
      - {name: mayor, type: reference, to: auth.User}
    views: {list: {columns: [name, mayor], filters: [name]}}
    permissions: {change: [Clerks]}
  - name: Town
    attributes: [{name: name, type: string}]
    views: {list: {columns: [name], ordering: [-name]}}
"""
NAMES = ["apple", "García", "Österreich", "Zebra"]


def listed(client, path, **query):
    return re.findall(r'/change/[^"]*">([^<]*)</a></th>', client.get(f"/admin/{path}/", query).text)


def offered(client, field, term=""):
    query = {"app_label": "dyn", "model_name": "city", "field_name": field, "term": term}
    return [each["text"] for each in client.get("/admin/autocomplete/", query).json()["results"]]


def test_lists_and_pickers_search_and_sort_as_the_api_does(root, client, make_user, monkeypatch):
    publish_yaml(CITIES)
    mayors = {name: make_user(name, groups=["Clerks"]) for name in sorted(NAMES)}
    Records("City").create([{"name": name, "mayor": user.pk} for name, user in mayors.items()])
    Records("Town").create([{"name": name} for name in mayors])

    # Root's picker of users is that of the users' own admin. A clerk's is ours.
    for user, first in ((root, 1), (mayors["apple"], 0)):
        client.force_login(user)
        assert listed(client, "dyn/city", o=first) == offered(client, "twin") == NAMES
        assert listed(client, "dyn/city", o=f"-{first}") == NAMES[::-1]
        assert listed(client, "dyn/city", q="OSTER") == offered(client, "twin", "öster") == ["Österreich"]
        assert offered(client, "mayor", "garcia") == ["García"]
        assert [name for name in offered(client, "mayor") if name in NAMES] == NAMES
    # As in release 0.1.0, only those who may delete count the checkboxes as a column. So this is the mayor.
    assert listed(client, "dyn/city", o="1") == NAMES
    page = client.get("/admin/dyn/city/", {"o": "1"}).text
    assert re.search(r'data-column="(\w+)" aria-sort="ascending"', page)[1] == "mayor"
    assert re.findall(r'class="(action-checkbox|field-name|field-mayor)[ "]', page)[:2] == [
        "action-checkbox",
        "field-name",
    ]
    assert page.index("action-checkbox-column") < page.index("column-name")
    assert re.findall(r'name__exact=[^"]*">([^<]*)<', client.get("/admin/dyn/city/").text) == NAMES
    client.force_login(root)
    assert listed(client, "dyn/town") == NAMES[::-1]

    monkeypatch.setattr("dynmodel.records.picking.MAX_SORTED_CHOICES", 3)
    assert offered(client, "twin") == (NAMES if DATABASE_URL else list(mayors)[:0:-1])
    assert offered(client, "twin", "e") == ["apple", "Österreich", "Zebra"]


def test_conversations_messages_and_history_records_are_searched_alike(root, client):
    run = uuid4()
    talk, other = (Conversation.objects.create(title=title) for title in ("Österreich", "Other"))
    Message.objects.create(conversation=talk, role="user", content="Хлеб и соль")
    Message.objects.create(conversation=other, role="user", content="соль и хлеб")
    HistoryRecord.objects.create(conversation=talk, run_id=run, sequence=1, type="Said", payload={"by": "García"})
    HistoryRecord.objects.create(conversation=other, run_id=uuid4(), sequence=1, type="Done")
    client.force_login(root)

    assert list(matching(Conversation.objects.all(), 'osterreich "хлеб и"')) == [talk]
    assert listed(client, "dynmodel_history/conversation", q='"хлеб и"') == ["Österreich"]
    assert listed(client, "dynmodel_history/message", q='"ХЛЕБ И"') == ["Хлеб и соль"]
    for text in ("garcia", "GARCÍA", str(run)):
        assert listed(client, "dynmodel_history/historyrecord", q=text) == ["Said"]

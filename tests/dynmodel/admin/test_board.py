import re
from html import unescape

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from dynmodel.records import Records
from tests.support.forms import Form
from tests.support.model import change, dump_tables, live_yaml, publish_yaml, records, remove, update, values
from tests.support.threads import race

WORK = """
enumerations: [{name: Stage, values: [new, doing, done]}]
entities:
  - name: Team
    attributes: [{name: name, type: string}]
    permissions: {view: [{group: Staff, where: "not starts_with(name, 'Secret')"}]}
  - name: Task
    attributes:
      - {name: name, type: string}
      - {name: stage, type: enum, enumeration: Stage, default: new}
      - {name: team, type: reference, to: Team}
      - {name: due, type: date}
      - {name: cost, type: integer, permissions: {view: [Managers]}}
    locked: "stage = 'done'"
    rules: [{name: staffed, check: "stage != 'doing' or team is not null", message: Work needs a team.}]
    views: {board: {by: stage}, calendar: {starts: due}, list: {ordering: [-due]}}
    permissions:
      view: [{group: Staff, where: "name != 'Secret'"}]
      add: [Staff]
      change: [{group: Staff, where: "name != 'Secret' and name != 'Theirs'"}]
  - name: Job
    attributes: [{name: name, type: string}, {name: team, type: reference, to: Team}]
    views: {board: {by: team}}
    permissions: {change: [Staff]}
  - name: Note
    attributes:
      - {name: name, type: string}
      - {name: task, type: reference, to: Task}
      - {name: stage, type: enum, enumeration: Stage, formula: task.stage}
    views: {board: {by: stage}}
    permissions: {change: [Staff]}
  - name: Lead
    attributes:
      - {name: name, type: string}
      - {name: owner, type: reference, to: auth.User, permissions: {view: [Managers, Readers], change: [Managers]}}
    views: {board: {by: owner}}
    permissions: {change: [Staff, Managers, Readers]}
"""


class BoardPage:
    def __init__(self, client, path="task/board/"):
        self.client, self.response = client, client.get(f"/admin/dyn/{path}")
        assert self.response.status_code == 200
        self.text, self.context = self.response.text, self.response.context
        self.columns = {each.column.label: each for each in self.context["columns"]}
        self.cards = {card.name: card for each in self.columns.values() for card in each.cards}

    @property
    def names(self):
        return {label: [card.name for card in each.cards] for label, each in self.columns.items()}

    def counts(self):
        counts = self.client.get(self.context["counts_url"]).json()
        return {label: counts[each.column.key] for label, each in self.columns.items()}

    def move(self, name, label, **changes):
        card, basis = self.cards[name], self.context["basis"]
        sent = {"record": card.key, "source": card.source, "target": self.columns[label].column.key, "basis": basis}
        return self.client.post(self.context["move_url"], sent | changes).json()

    def refusal(self, name, label, **changes):
        outcome = self.move(name, label, **changes)
        assert not outcome["done"]
        return outcome["message"]

    def undo(self, move):
        return self.client.post(self.context["undo_url"], {"change_set": move["change_set"]}).json()


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def listed(client, url):
    return [each.name for each in client.get(url).context["cl"].result_list]


@pytest.fixture
def ann(make_user):
    publish_yaml(WORK)
    Records("Team").create([{"name": "Roofers"}, {"name": "Secret team"}, {"name": "Masons"}])
    tasks = [{"name": "Tile", "team": 1, "cost": 4711}, {"name": "Plan"}, {"name": "Secret"}, {"name": "Theirs"}]
    Records("Task").create([*tasks, {"name": "Idea", "stage": None}, {"name": "Dig", "stage": "done", "team": 2}])
    return signed_in(make_user("ann", groups=["Staff"]))


def test_a_move_goes_through_the_rules_grants_and_locks_and_overwrites_nobody(ann, root):
    board = BoardPage(ann)
    assert board.names == {"Not set": ["Idea"], "New": ["Theirs", "Plan", "Tile"], "Doing": [], "Done": ["Dig"]}
    assert board.counts() == {"Not set": "1", "New": "3", "Doing": "0", "Done": "1"}
    assert [name for name, card in board.cards.items() if not card.is_movable] == ["Theirs", "Dig"]
    assert not re.search(r"Secret|>4711<|Cost", board.text)

    assert board.refusal("Plan", "Doing") == "Work needs a team."
    assert "is locked" in board.refusal("Dig", "New")
    assert "may change this record" in board.refusal("Theirs", "Done")
    assert board.refusal("Plan", "Done", record=3) == board.refusal("Plan", "Done", record=99)
    for target in ("", "hidden", "is-nothing"):
        assert "no such column" in board.refusal("Plan", "Done", target=target)
    assert values("Task", "stage") == ["new", "new", "new", "new", None, "done"]

    move = board.move("Tile", "Doing")
    assert move["message"] == "Moved “Tile” to “Doing”."
    assert Records("Task").history(1).results[0]["actor"] == "ann"
    assert board.move("Tile", "Doing") == {"done": True, "message": "“Tile” is in “Doing” already.", "change_set": None}
    assert board.refusal("Tile", "Not set") == "Somebody else has moved it to “Doing” meanwhile."
    Records("Task").update(1, {"stage": None})
    assert not board.undo(move)["done"]
    assert not board.undo({"change_set": "x"})["done"]
    assert values("Task", "stage")[0] is None

    # The move locks the record, which does not stop its undo.
    move = board.move("Plan", "Done")
    assert board.undo(move)["done"]
    assert "undone already" in board.undo(move)["message"]
    assert values("Task", "stage")[1] == "new"

    other = BoardPage(signed_in(root))
    outcomes = race(lambda: board.move("Idea", "New"), lambda: other.move("Idea", "Done"))
    assert sorted(each["done"] for each in outcomes) == [False, True]
    assert values("Task", "stage")[4] == ("new" if outcomes[0]["done"] else "done")


def test_columns_of_links_show_no_hidden_record(ann, make_user):
    Records("Job").create([{"name": "Roof", "team": 1}, {"name": "Spy", "team": 2}, {"name": "Loose"}])
    board = BoardPage(ann, "job/board/")
    assert list(board.names.items()) == [
        ("Not set", ["Loose"]),
        ("Masons", []),
        ("Roofers", ["Roof"]),
        ("Other", ["Spy"]),
    ]
    assert board.counts() == {"Not set": "1", "Masons": "0", "Roofers": "1", "Other": "1"}
    assert "Secret" not in board.text
    assert listed(ann, board.columns["Roofers"].list_url) == ["Roof"]
    assert listed(ann, board.columns["Not set"].list_url) == ["Loose"]
    hidden, missing = (board.refusal("Roof", "Not set", target=f"is-{key}") for key in (2, 9))
    assert hidden.replace("2", "9") == missing
    assert board.refusal("Spy", "Masons", source="none") == "Somebody else has moved it to “Team 2” meanwhile."
    assert board.move("Spy", "Masons")["done"]
    assert "Other" not in BoardPage(ann, "job/board/").columns

    Records("Note").create([{"name": "Seen", "task": 1}, {"name": "Of a hidden task", "task": 3}])
    computed = BoardPage(ann, "note/board/")
    assert computed.names == {"Not set": ["Of a hidden task"], "New": ["Seen"], "Doing": [], "Done": []}
    assert computed.counts() == {"Not set": "1", "New": "1", "Doing": "0", "Done": "0"}
    assert BoardPage(ann, "note/board/?sort=stage,task").names == computed.names
    assert "data-movable" not in computed.text
    assert "may not change" in computed.refusal("Seen", "Doing")

    manager, reader = make_user("max", groups=["Managers"]), make_user("rea", groups=["Readers"])
    make_user("gone", is_active=False)
    Records("Lead").create({"name": "Mill", "owner": manager.pk})
    assert list(BoardPage(signed_in(manager), "lead/board/").columns) == ["Not set", "ann", "max", "rea"]
    assert BoardPage(signed_in(reader), "lead/board/").names == {"Not set": [], "max": ["Mill"]}
    assert [ann.get(f"/admin/dyn/lead/{path}").status_code for path in ("board/", "board/counts/")] == [404, 404]
    assert "/board/" not in ann.get("/admin/dyn/lead/").text
    assert signed_in(reader).get("/admin/dyn/task/board/").status_code == 403


@pytest.mark.slow
def test_a_board_is_bounded_and_keeps_the_lists_address(ann):
    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            BoardPage(ann, path)
        return len(captured)

    Records("Job").create([{"name": "Roof", "team": 1}, {"name": "Spy", "team": 2}])
    few = [queries("task/board/"), queries("job/board/")]
    teams = Records("Team").create([{"name": f"Crew {at:02}"} for at in range(25)])
    records("Task").bulk_create(records("Task").model(name=f"Bulk {at}", team_id=1) for at in range(230))
    Records("Job").create({"name": "Last", "team": teams[-1]["id"]})
    assert [queries("task/board/"), queries("job/board/")] == few

    board = BoardPage(ann)
    new = board.columns["New"]
    assert (len(new.cards), new.has_more, new.next_limit, board.counts()["New"]) == (20, True, 40, "233")
    longest = BoardPage(ann, f"task/board/?_pane=1&_shown=999:{new.column.key}&_including=1").columns["New"]
    assert (len(longest.cards), longest.cards[-1].name, longest.next_limit) == (201, "Tile", None)
    assert "Secret" not in BoardPage(ann, "task/board/?_pane=1&_including=3").text
    Records("Task").update(2, {"team": 3})
    for order in ("sort=team", "group=team", "sort=-name"):
        first_in_list = listed(ann, f"/admin/dyn/task/?{order}&where=stage = 'new'")[:20]
        assert BoardPage(ann, f"task/board/?{order}").names["New"] == first_in_list
    first, second = (list(BoardPage(ann, f"job/board/?page={page}").columns) for page in (1, 2))
    assert (first[:4], len(first)) == (["Not set", "Crew 24", "Roofers", "Crew 00"], 22)
    assert second == ["Not set", *(f"Crew {at}" for at in range(18, 24)), "Masons", "Other"]
    for bad in ("page=0", "page=x", "where=cost>1", "cost__exact=1"):
        assert ann.get(f"/admin/dyn/task/board/?{bad}").status_code == 400

    address = "?q=tile&where=team+%3D+1&where=id+%3C+2"
    board = BoardPage(ann, f"task/board/{address}&page=1")
    assert list(board.cards) == ["Tile"]
    tabs = [f"/admin/dyn/task/{tab}{address}" for tab in ("", "board/", "calendar/")]
    assert [each.url for each in board.context["tabs"]] == tabs
    assert all(f'href="{each}"' in unescape(ann.get(f"{tabs[0]}&p=1").text) for each in tabs)
    assert listed(ann, board.columns["New"].list_url) == ["Tile"]

    for label, stage in (("Done", "done"), ("Not set", None)):
        form = Form(ann, board.columns[label].add_url.removeprefix("/admin/")).send(name="Added")
        assert values("Task", "stage")[-1] == stage
        assert ann.get(form.response.url).url == f"{tabs[1]}&page=1"


def test_a_publish_keeps_the_indexes_in_step_and_an_open_board_honest(ann):
    def indexed():
        constraints = dump_tables()["dyn_task"]["constraints"]
        return sorted(each["columns"] for name, each in constraints.items() if "_view_" in name)

    assert indexed() == [["due", "id"], ["stage", "due", "id"]]
    board = BoardPage(ann)
    renames = (("done", "x"), ("new", "done"), ("x", "new"))
    swap = ({"action": "rename_enum_value", "enumeration": "Stage", "value": a, "new_name": b} for a, b in renames)
    change(*swap, update("Task", "due", type="datetime"), confirm=True)
    assert indexed() == [["due", "id"], ["stage", "due", "id"]]
    assert board.move("Plan", "Done")["message"] == "Moved “Plan” to “New”."

    change(remove("Task", "due"), confirm=True)
    assert indexed() == [["stage", "id"]]
    assert ann.get("/admin/dyn/task/", {"_tab": "calendar?day=2031-01-01&q=a"}).url == "/admin/dyn/task/?q=a"
    publish_yaml(live_yaml().replace("by: stage", "by: team", 1))
    assert indexed() == [["team_id", "id"]]
    assert "model has changed" in board.refusal("Tile", "Not set")

"""What a form tells of a save whose effects the user cannot see on it."""

from dynmodel.records import Records
from tests.support.forms import Form
from tests.support.model import publish_yaml, values

WORK = """
entities:
  - name: Project
    attributes: [{name: name, type: string}]
    permissions: {change: [Staff]}
  - name: Task
    attributes:
      - {name: name, type: string}
      - {name: project, type: reference, to: Project, inline: true}
    permissions: {change: [Staff], delete: [Staff]}
  - name: Note
    attributes:
      - {name: name, type: string}
      - {name: task, type: reference, to: Task, on_delete: cascade}
    permissions: {view: [{group: Staff, where: "name != 'Secret'"}], add: [Staff]}
"""


def test_an_inline_row_is_deleted_only_after_the_form_has_said_what_goes_with_it(client, make_user):
    publish_yaml(WORK)
    client.force_login(make_user("clerk", groups=["Staff"]))
    Records("Project").create({"name": "Roof"})
    Records("Task").create([{"name": name, "project": 1} for name in ("Tiles", "Gutter")])
    Records("Note").create({"name": "Red ones", "task": 1})
    assert Form(client, "dyn/project/1/change/").send({"1-DELETE": "on"}).saved

    asked = Form(client, "dyn/project/1/change/").send({"0-DELETE": "on"}, name="New roof")
    assert (asked.saved, "Red ones" in asked.text) == (False, True)
    Records("Note").create({"name": "Secret", "task": 1})
    again = asked.send()
    assert (again.saved, "Secret" in again.text, "you may not see will be deleted" in again.text) == (
        False,
        False,
        True,
    )
    assert (values("Project", "name"), values("Task", "name")) == (["Roof"], ["Tiles"])

    assert again.send().saved
    assert (values("Project", "name"), values("Task", "name"), values("Note", "name")) == (["New roof"], [], [])


def test_save_and_continue_leads_to_the_list_if_the_record_is_hidden(client, make_user):
    publish_yaml(WORK)
    client.force_login(make_user("clerk", groups=["Staff"]))

    assert Form(client, "dyn/note/add/").send(name="Open", _continue="1").response.url == "/admin/dyn/note/1/change/"
    saved = Form(client, "dyn/note/add/").send(name="Secret", _continue="1")
    assert saved.response.url == "/admin/dyn/note/"
    assert "you may not view it" in client.get(saved.response.url).text
    assert values("Note", "name") == ["Open", "Secret"]

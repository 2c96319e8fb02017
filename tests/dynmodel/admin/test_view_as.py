import pytest

from dynmodel.records import Records, read_changes
from tests.support.forms import Form
from tests.support.model import publish_yaml

MODEL = """
entities:
  - name: Secret
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: owner, type: reference, to: auth.User}
      - {name: margin, type: integer, permissions: {view: []}}
    permissions: {add: [Sales], change: [{group: Sales, where: "owner = user()"}], delete: [Sales]}
"""
BANNER = "as <strong>&lt;ann&gt;</strong> sees it"


@pytest.fixture
def ann(make_user, root, client):
    publish_yaml(MODEL)
    ann = make_user("<ann>", groups=["Sales"])
    Records("Customer").create([{"name": "Hers", "owner": ann.pk, "margin": 7331}, {"name": "Nobody's"}])
    client.force_login(root)
    return ann


def test_a_superuser_sees_what_the_user_would_and_can_change_nothing(ann, client):
    opened_before, change_set = Form(client, "dyn/customer/1/change/"), read_changes().results[0]["change_set"]
    assert "No user has this name" in Form(client, "dynmodel/view-as/").send(username="nobody").text
    assert Form(client, "dynmodel/view-as/").send(username="<ann>").saved

    for path in ("", "dyn/customer/", "dyn/customer/1/change/", "dyn/customer/1/history/", "dyn/_changes/"):
        text = client.get(f"/admin/{path}").text
        assert BANNER in text, path
        assert not any(hidden in text for hidden in ("Nobody", "7331", "dyn/secret/", 'name="_save"', "customer/add/"))
    assert "Hers" in client.get("/admin/dyn/customer/").text
    writes = {
        "dyn/customer/1/change/": opened_before.inputs | {"name": "Changed"},
        "dyn/customer/1/delete/": {"post": "yes"},
        "dyn/customer/import/": {},
        f"dyn/_changes/{change_set}/undo/": {},
        f"auth/user/{ann.pk}/delete/": {"post": "yes"},
    }
    for path, data in writes.items():
        response = client.post(f"/admin/{path}", data)
        assert (response.status_code, "nothing was saved" in response.text) == (403, True), path
    assert read_changes().count == 2

    client.post("/admin/dynmodel/view-as/", {"stop": ""})
    assert opened_before.send(name="Changed").saved
    assert BANNER not in client.get("/admin/dyn/customer/").text


def test_only_a_superuser_gets_another_users_view(ann, client, root, make_user):
    Form(client, "dynmodel/view-as/").send(username="<ann>")
    root.is_superuser = False
    root.save()
    assert client.get("/admin/dyn/customer/").status_code == 403
    client.force_login(make_user("manager", manager=True))
    assert client.post("/admin/dynmodel/view-as/", {"username": "<ann>"}).status_code == 403

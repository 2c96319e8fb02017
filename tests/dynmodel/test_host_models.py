import pytest
from django.contrib.auth.models import Permission, User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection
from django.db.models import ProtectedError

from dynmodel.host import get_entity_class, save_record, writing
from dynmodel.signals import model_published
from tests.support.depot.models import Shelf
from tests.support.forms import Form
from tests.support.model import add, change, go_back, links, publish_yaml, records, remove, update, values

TASKS = """
entities:
  - name: Task
    attributes:
      - {name: owner, type: reference, to: auth.User}
      - {name: author, type: reference, to: auth.User, on_delete: cascade}
      - {name: checker, type: reference, to: auth.User, on_delete: set_null}
      - {name: watchers, type: many, to: auth.User}
      - {name: shelf, type: reference, to: depot.Shelf, on_delete: set_null}
      - {name: spares, type: many, to: depot.Shelf}
      - {name: place, type: string, formula: "concat(owner.username, shelf.title, count(spares))"}
    permissions: {change: [Crew]}
    views: {list: {columns: [id, owner, watchers, spares, place], filters: [owner, watchers, shelf, spares]}}
  - name: Step
    attributes: [{name: task, type: reference, to: Task}]
  - name: UserProfile
    extends: auth.User
    attributes: [{name: phone, type: string, pattern: "[0-9]+"}]
    permissions: {add: [Crew], change: [Crew]}
"""


@pytest.fixture
def browser(database, root, client):
    publish_yaml(TASKS)
    client.force_login(root)
    return client


@pytest.fixture
def user(make_user):
    return make_user("worker")


def test_links_to_host_models_work_with_any_kind_of_key(browser, api, user):
    shelf = Shelf.objects.create(title="-top-")
    body = {"owner": user.pk, "watchers": [user.pk], "shelf": str(shelf.pk), "spares": [str(shelf.pk)]}
    assert api.json("POST", "data/Task/", body, 201).items() >= {**body, "place": "worker-top-1"}.items()
    assert api.json("GET", f"data/Task/?shelf={shelf.pk}&spares={shelf.pk}")["count"] == 1
    assert list(api.json("POST", "data/Task/", {"owner": 999, "shelf": 1, "spares": ["x"]}, 400)["fields"]) == [
        "owner",
        "shelf",
        "spares",
    ]
    assert (
        records("Task").get().owner,
        ">worker</a></td>" in browser.get(f"/admin/dyn/task/?watchers__exact={user.pk}").text,
    ) == (user, True)
    for field in ("owner", "watchers"):
        found = browser.get(f"/admin/autocomplete/?app_label=dyn&model_name=task&field_name={field}&term=work").json()
        assert found["results"] == [{"id": str(user.pk), "text": "worker"}]
    assert Form(browser, "dyn/task/1/change/").send(spares=[], checker=user.pk).saved
    assert (links("Task", "spares"), values("Task", "shelf"), links("Task", "watchers")) == (
        [[]],
        [shelf.pk],
        [[user.pk]],
    )
    with pytest.raises(IntegrityError), connection.cursor() as cursor:
        cursor.execute("UPDATE dyn_task SET owner_id = 999")
    shelf.delete()
    assert values("Task", "shelf") == [None]


def test_deleting_a_host_record_follows_on_delete(browser, user):
    kept, _ = records("Task").create(checker=user), records("Task").create(author=user)
    kept.watchers.add(user)
    records("UserProfile").create(user=user, phone="1")
    owned = records("Task").create(owner=user)
    with pytest.raises(ProtectedError):
        User.objects.filter(username="worker").delete()
    for response in (
        browser.post(f"/admin/auth/user/{user.pk}/delete/", {"post": "yes"}),
        browser.post("/admin/auth/user/", {"action": "delete_selected", "_selected_action": user.pk, "post": "yes"}),
    ):
        assert ("Still needed by 1 task, as its owner" in response.text, "worker0" in response.text) == (True, True)
    owned.delete()
    step = records("Step").create(task_id=2)
    assert "protected related objects" in browser.post(f"/admin/auth/user/{user.pk}/delete/", {"post": "yes"}).text
    step.delete()
    assert "Tasks: 1" in browser.get(f"/admin/auth/user/{user.pk}/delete/").text
    assert browser.post(f"/admin/auth/user/{user.pk}/delete/", {"post": "yes"}).status_code == 302
    assert (values("Task", "checker"), links("Task", "watchers"), records("UserProfile").count()) == ([None], [[]], 0)


def test_a_host_view_that_deletes_a_protected_record_gets_a_refusal(browser, user, monkeypatch):
    records("Task").create(owner=user)
    monkeypatch.setattr("dynmodel.project.urls.can_manage_model", lambda _: user.delete())
    response = browser.get("/")
    assert (response.status_code, "1 record of Task" in response.text) == (409, True)


def test_a_retired_link_blocks_no_delete_and_names_convert(browser, user, root):
    change(add("Task", "by", "string"))
    records("Task").create(owner=user, by="ROOT")
    change(
        remove("Task", "place"),
        remove("Task", "owner"),
        update("Task", "by", type="reference", to="auth.User"),
        confirm=True,
    )
    assert values("Task", "by") == [root.pk]
    user.delete()
    go_back(2)
    assert (values("Task", "owner"), values("Task", "by")) == ([None], ["ROOT"])


def test_extra_attributes_are_edited_in_the_form_of_the_host(browser, api, user):
    path = f"auth/user/{user.pk}/change/"
    assert Form(browser, path).send().saved
    assert records("UserProfile").count() == 0
    assert "Must match" in Form(browser, path).send({"0-phone": "x"}).text
    assert Form(browser, path).send({"0-phone": "12"}, first_name="W").saved
    assert Form(browser, path).send({"0-phone": "123"}).saved
    assert api.json("GET", "data/UserProfile/")["results"] == [{"id": 1, "user": user.pk, "phone": "123"}]
    assert list(api.json("POST", "data/UserProfile/", {"user": user.pk}, 400)["fields"]) == ["user"]
    new = {"username": "new", "usable_password": "false"}
    assert Form(browser, "auth/user/add/").send({"0-phone": "7"}, **new).saved
    assert values("UserProfile", "phone") == ["123", "7"]
    assert "User profile" not in browser.get("/admin/dyn/").text


def test_host_records_are_offered_and_read_only_with_their_own_permission(browser, make_user, user, api_for):
    change(add("Task", "team", "reference", to="auth.Group"))
    used, spare = (Shelf.objects.create(title=title) for title in ("Attic", "Cellar"))
    records("Task").create(owner=user, shelf=used).spares.add(used.pk)
    crew = make_user("crew", groups=["Crew"])
    api = api_for(crew)
    assert "place" not in api.json("GET", "data/Task/1/")
    assert api.client.get("/admin/autocomplete/?app_label=dyn&model_name=task&field_name=team").status_code == 403
    form = Form(api.client, "dyn/task/1/change/")
    assert ("Cellar" in form.text, "root" in form.text) == (False, False)
    assert form.send(spares=f"{used.pk}, {spare.pk}").saved
    assert links("Task", "spares") == [sorted([used.pk, spare.pk])]
    change({"action": "set_permissions", "entity": "Task", "permissions": {"view": ["Crew"]}})
    assert ["Attic" in api.client.get(f"/admin/dyn/task/{path}").text for path in ("", "1/change/")] == [False] * 2
    crew.user_permissions.set(Permission.objects.filter(codename__in=["view_user", "view_shelf"]))
    assert api.json("GET", "data/Task/1/")["place"] == "workerAttic2"


def test_host_code_gets_the_current_class_and_hears_of_each_publish(shop):
    heard = []

    def listen(version, **kwargs):
        heard.append((version.number, hasattr(get_entity_class("Order"), "note"), connection.in_atomic_block))
        raise RuntimeError("A receiver's fault is its own.")

    model_published.connect(listen)
    change(add("Order", "note", "text"), {"action": "set_rule", "entity": "Order", "rule": "r", "check": "total < 5"})
    go_back(1)
    go_back(2)
    model_published.disconnect(listen)
    assert heard == [(2, True, False), (3, False, False), (4, True, False)]
    with writing():
        order = get_entity_class("Order")(total=9)
        with pytest.raises(ValidationError, match="breaks the rule r"):
            save_record(order)
        order.total = 4
        save_record(order)
    assert values("Order", "total") == [4]
    with pytest.raises(LookupError):
        get_entity_class("Nothing")

"""Lists of updates, upserts and deletes, dry runs, and links that are given by a unique attribute."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dynmodel.errors import InvalidArgumentError
from dynmodel.records import Records, read_changes
from dynmodel.schema.types import TYPES
from dynmodel.signals import record_changed
from dynmodel.storage.files import uploads_folder
from tests.dynmodel.every_type import RECORD
from tests.support.contention import meanwhile
from tests.support.model import publish_yaml, values
from tests.support.server import DATABASE_URL

CRM = """
entities:
  - name: Tag
    attributes:
      - {name: name, type: string, unique: true}
      - {name: secret, type: string, unique: true, permissions: {view: [Bosses]}}
    permissions: {view: [Sales]}
  - name: Customer
    attributes:
      - {name: name, type: string, required: true}
      - {name: crm_id, type: string, unique: true}
      - {name: rank, type: integer, unique: true}
      - {name: number, type: integer, default_formula: next_number()}
      - {name: owner, type: reference, to: auth.User, default_formula: user()}
      - {name: parent, type: reference, to: Customer}
      - {name: tags, type: many, to: Tag}
      - {name: scan, type: file}
      - {name: loud, type: string, formula: upper(name)}
    locked: name = 'Sealed'
    permissions:
      view: [{group: Sales, where: "name = 'Shared'"}]
      add: [Sales, Forms]
      change: [{group: Sales, where: owner = user()}]
      delete: [{group: Sales, where: owner = user()}]
"""
LIST, UPSERT, DELETE = "data/Customer/", "data/Customer/?key=crm_id", "data/Customer/delete/"


@pytest.fixture
def sam(make_user, api_for):
    """He owns 1 to 3, of which 3 is locked. He may only view 4, and cannot see 5."""
    publish_yaml(CRM)
    user = make_user("sam", groups=["Sales"])
    Records("Tag").create([{"name": "red", "secret": "r"}, {"name": "blue"}])
    Records("Customer").create(
        [
            {"name": name, "crm_id": f"c{at}", "rank": at, "owner": user.pk if at < 4 else None}
            for at, name in enumerate(["Ann", "Bob", "Sealed", "Shared", "Hidden"], 1)
        ]
    )
    return api_for(user)


def stored():
    return Records("Customer").query().results, read_changes().count


def refusal(api, method, path, body, status=400):
    """Its fields, after checking that nothing was stored."""
    before = stored()
    error = api.json(method, path, body, status)
    assert stored() == before
    return {name: " ".join(messages) for name, messages in error.get("fields", {}).items()}


def changes_of(response):
    changes = read_changes(size=200).results
    return [(each["action"], each["id"]) for each in changes if str(each["change_set"]) == response["Change-Set"]]


def test_a_list_of_updates_is_one_change_set_or_is_refused_by_position(sam):
    answer = sam("PATCH", LIST, [{"id": 2, "name": "Bo"}, {"id": "1", "name": "An"}], 200)
    assert [(each["id"], each["loud"]) for each in answer.json()] == [(2, "BO"), (1, "AN")]
    assert changes_of(answer) == [("update", 2), ("update", 1)]

    good = {"id": 1, "name": "Anne"}
    assert list(refusal(sam, "PATCH", LIST, [{"id": 1, "rank": "x"}, {"id": 2, "nam": "B"}])) == ["0.rank", "1.nam"]
    assert list(refusal(sam, "PATCH", LIST, [good, {"name": "B"}, {"id": True}])) == ["1.id", "2.id"]
    assert "Item 0 has the same id" in refusal(sam, "PATCH", LIST, [good, good])["1.id"]
    assert list(refusal(sam, "PATCH", LIST, [good, 2])) == ["1"]
    assert list(refusal(sam, "PATCH", LIST, good)) == ["body"]
    assert "locked" in refusal(sam, "PATCH", LIST, [good, {"id": 3, "name": "x"}], 409)["1"]
    assert "may change" in refusal(sam, "PATCH", LIST, [good, {"id": 4, "name": "x"}], 403)["1"]
    hidden, missing = refusal(sam, "PATCH", LIST, [good, {"id": 5}, {"id": 6}], 404).values()
    assert hidden.replace("5", "6") == missing
    assert "200 records at most" in sam.json("PATCH", LIST, [good] * 201, 400)["message"]
    assert sam.json("PATCH", LIST, []) == []

    # An item may take a value that a later one gives up, and that can be undone.
    shift = sam("PATCH", LIST, [{"id": 1, "rank": 2}, {"id": 2, "rank": 9}], 200)
    assert [each["rank"] for each in shift.json()] == [2, 9]
    swap = refusal(sam, "PATCH", LIST, [{"id": 1, "rank": 9}, {"id": 2, "rank": 2}])
    assert "To swap unique values" in swap["1.rank"]
    sam("POST", f"change-sets/{shift['Change-Set']}/undo/", {}, 200)
    assert values("Customer", "rank") == [1, 2, 3, 4, 5]


def test_an_upsert_matches_only_what_the_caller_sees(sam, make_user, api_for):
    items = [{"crm_id": "new", "name": "Cy"}, {"crm_id": "c2", "rank": 20}, {"crm_id": "c3", "name": "Sealed"}]
    answer = sam("PUT", UPSERT, items, 200)
    new = answer.json()[0]["id"]
    assert [(each["id"], each["name"]) for each in answer.json()] == [(new, "Cy"), (2, "Bob"), (3, "Sealed")]
    assert changes_of(answer) == [("create", new), ("update", 2)]
    again = sam("PUT", "data/Customer/?_key=crm_id&other=1", items, 200)
    assert (again.json(), changes_of(again)) == (answer.json(), [])

    assert refusal(sam, "PUT", UPSERT, [{"crm_id": "c5", "name": "Mine"}]) == {
        "0.crm_id": "Customer with this Crm id already exists."
    }
    assert refusal(sam, "PUT", UPSERT, [{"crm_id": "c1", "rank": 4}])["0.rank"].endswith("It is Customer 4.")
    assert list(refusal(sam, "PUT", UPSERT, [{"crm_id": "c4", "name": "Mine"}], 403)) == ["0"]
    assert list(refusal(sam, "PUT", UPSERT, [{"crm_id": "x"}, {"crm_id": "c1"}, {"crm_id": "y"}])) == [
        "0.name",
        "2.name",
    ]
    assert list(refusal(sam, "PUT", UPSERT, [{"name": "No key"}, {"crm_id": " "}])) == ["0.crm_id", "1.crm_id"]
    assert list(refusal(sam, "PUT", "data/Customer/?key=rank", [{"rank": 1}, {"rank": "1"}])) == ["1.rank"]
    for query in ("", "?key=name", "?key=id"):
        assert "crm_id" in refusal(sam, "PUT", LIST + query, items)["key"]
    sam("PUT", "data/Tag/?key=name", [], 403)

    form = api_for(make_user("form", groups=["Forms"]))
    assert form.json("PUT", UPSERT, [{"crm_id": "web", "name": "Web"}])[0]["name"] == "Web"
    assert "It is" not in refusal(form, "PUT", UPSERT, [{"crm_id": "c4", "name": "Web"}])["0.crm_id"]


def test_a_list_of_deletes_is_one_change_set_or_is_refused_by_position(sam):
    assert list(refusal(sam, "POST", DELETE, {"ids": [1, 5]}, 404)) == ["ids.1"]
    assert list(refusal(sam, "POST", DELETE, {"ids": [1, 4]}, 403)) == ["ids.1"]
    assert list(refusal(sam, "POST", DELETE, {"ids": [3, 1]}, 409)) == ["ids.0"]
    assert list(refusal(sam, "POST", DELETE, {"ids": [1, None]})) == ["ids.1"]
    Records("Customer").update(5, {"parent": 2})
    assert list(refusal(sam, "POST", DELETE, {"ids": [1, 2]}, 409)) == ["ids.1"]
    Records("Customer").update(5, {"parent": None})

    assert changes_of(sam("POST", DELETE, {"ids": [2, 1, 2]}, 204)) == [("delete", 1), ("delete", 2)]
    assert values("Customer", "id") == [3, 4, 5]


def test_a_dry_run_answers_as_the_write_would_and_leaves_nothing(sam):
    before, announced = stored(), []

    def listen(change, **rest):
        announced.append(change)

    record_changed.connect(listen)
    try:
        for method, path, body, status in [
            ("POST", f"{LIST}?dry_run=true", [{"name": "Cy"}], 201),
            ("POST", f"{LIST}?dry_run=true", {"name": "Cy", "rank": 1}, 400),
            ("POST", f"{LIST}?dry_run=perhaps", {"name": "Cy"}, 400),
            ("PATCH", f"{LIST}1/?_dry_run=1", {"name": "An"}, 200),
            ("PUT", f"{LIST}1/?dry_run", {"name": "An"}, 200),
            ("PATCH", f"{LIST}?dry_run=true", [{"id": 1, "name": "An"}], 200),
            ("PUT", f"{UPSERT}&dry_run=true", [{"crm_id": "new", "name": "Cy"}], 200),
            ("DELETE", f"{LIST}1/?dry_run=true", None, 204),
            ("DELETE", f"{LIST}3/?dry_run=true", None, 409),
            ("POST", f"{DELETE}?dry_run=true", {"ids": [1, 2]}, 204),
        ]:
            assert not {"Change-Set", "ETag"} & set(sam(method, path, body, status).headers), path
        form = {"name": "Cy", "scan": SimpleUploadedFile("scan.txt", b"content")}
        assert sam.client.post(f"/api/v1/{LIST}?dry_run=true", form).json()["number"] == 6
        assert (stored(), announced, list(uploads_folder().glob("*"))) == (before, [], [])
        assert sam.json("POST", f"{LIST}?dry_run=false&unknown=1", {"name": "Cy"}, 201)["number"] == 6
        assert len(announced) == 1
    finally:
        record_changed.disconnect(listen)


def test_a_link_may_be_given_by_a_unique_attribute(sam, make_user, api):
    eve, gone = make_user("eve"), make_user("gone", is_active=False)
    links = {"parent": {"crm_id": "c4"}, "tags": [{"name": "blue"}, 1]}
    assert sam.json("PATCH", f"{LIST}1/", links).items() >= {"parent": 4, "tags": [1, 2]}.items()
    assert sam.json("PATCH", f"{LIST}1/", {"parent": {"id": 2, "name": "As it was read"}})["parent"] == 2
    items = [
        {"name": "Top", "crm_id": "top"},
        {"name": "Sub", "parent": {"crm_id": "top"}, "owner": {"username": "eve"}},
    ]
    top, sub = sam.json("POST", LIST, items, 201)
    assert (sub["parent"], sub["owner"]) == (top["id"], eve.pk)

    def problem(**link):
        [message] = refusal(sam, "POST", LIST, {"name": "Cy"} | link).values()
        return message

    assert problem(parent={"crm_id": "c5"}).replace("c5", "c9") == problem(parent={"crm_id": "c9"})
    assert problem(tags=[{"secret": "r"}]).replace("secret", "other") == problem(tags=[{"other": "r"}])
    assert "crm_id, rank" in problem(parent={"name": "Ann"})
    assert "one unique attribute" in problem(parent={})
    assert "empty" in problem(parent={"crm_id": None})
    assert "no unique attribute" in problem(owner={"password": "x"})
    assert "no record" in problem(owner={"username": "gone"})
    assert api.json("PATCH", f"{LIST}5/", {"owner": {"username": "gone"}})["owner"] == gone.pk


@pytest.mark.skipif(not DATABASE_URL, reason="SQLite has one writer at a time")
def test_two_upserts_of_a_new_key_make_one_record(sam):
    def upsert(**values):
        return Records("Customer").upsert([{"crm_id": "new"} | values], key="crm_id")

    has_waited, second = meanwhile(lambda: upsert(name="First", rank=7), lambda: upsert(name="Second"))

    assert has_waited
    assert [(each["name"], each["rank"]) for each in second] == [("Second", 7)]
    assert values("Customer", "number") == [1, 2, 3, 4, 5, 6]


@pytest.mark.skipif(not DATABASE_URL, reason="On SQLite, no linked record can go meanwhile")
def test_a_dry_run_meets_the_constraints_that_wait_for_the_commit(sam, make_user, django_user_model):
    gone = make_user("gone", is_superuser=True)
    django_user_model.objects.filter(pk=gone.pk).delete()

    with pytest.raises(InvalidArgumentError, match="changed a linked record"):
        Records("Customer", gone).create({"name": "Cy"}, dry_run=True)


def test_every_type_that_can_be_unique_serves_as_a_key(api):
    keys = {name: RECORD[name] for name in RECORD if "unique" in TYPES[name].options}
    more = {"enum": ", enumeration: Level", "reference": ", to: Page", "decimal": ", digits: 15, places: 4"}
    attributes = [f"{{name: {name}, type: {name}, unique: true{more.get(name, '')}}}" for name in keys]
    publish_yaml(
        "enumerations: [{name: Level, values: [low, high]}]\n"
        f"entities: [{{name: Page}}, {{name: Item, attributes: [{', '.join(attributes)}]}},\n"
        "  {name: Note, attributes: [{name: item, type: reference, to: Item}]}]"
    )
    Records("Page").create({})
    Records("Item").create(keys)

    for name, value in keys.items():
        assert api.json("PUT", f"data/Item/?key={name}", [{name: value}])[0]["id"] == 1, name
        assert api.json("POST", "data/Note/", {"item": {name: value}}, 201)["item"] == 1, name
        for odd in ("1e999999", "9" * 40, [1], {"a": 1}):
            assert api("PUT", f"data/Item/?key={name}&dry_run=true", [{name: odd}]).status_code < 500
            api("POST", "data/Note/", {"item": {name: odd}}, 400)


def test_a_list_of_new_records_is_refused_with_every_bad_item(sam):
    items = [{"name": "A", "crm_id": "n"}, {}, {"name": "C", "crm_id": "n"}, {"name": "D", "crm_id": "c1"}, 4]
    for path in (LIST, f"{LIST}create/?dry_run=true"):
        fields = refusal(sam, "post", path, items)
        assert list(fields) == ["1.name", "2.crm_id", "3.crm_id", "4"]
        # The id that the first item had for a moment will never be a record's.
        assert fields["2.crm_id"].endswith("It is item 0 of this list.")
        assert fields["3.crm_id"].endswith("It is Customer 1.")
    twins = [{"name": "A", "crm_id": key, "rank": 9} for key in "xy"]
    assert refusal(sam, "put", UPSERT, twins)["1.rank"].endswith("It is item 0 of this list.")
    assert list(refusal(sam, "post", LIST, [{}, {"name": "A", "tags": [{"name": "green"}]}])) == ["0.name", "1.tags"]
    # No number was used up.
    assert sam.json("post", LIST, items[:1], 201)[0]["number"] == 6

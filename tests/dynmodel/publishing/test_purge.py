import pytest

from dynmodel.errors import NotFoundError
from dynmodel.models import Version
from dynmodel.publishing import list_retired, purge
from dynmodel.storage.state import current_state
from tests.support.model import (
    add,
    change,
    dump_tables,
    entity_tables,
    findings_going_back,
    go_back,
    publish_yaml,
    records,
    remove,
    update,
    values,
)


@pytest.fixture
def retired(shop):
    change(add("Order", "guests", "many", to="Customer"))
    cafe = records("Customer").create(name="Cafe")
    records("Order").create(customer=cafe, total="1.50").guests.add(cafe)
    removals = [
        remove("Order", "customer"),
        remove("Order", "guests"),
        {"action": "remove_entity", "entity": "Customer"},
    ]
    change(*removals, update("Order", "total", type="integer"), confirm=True)


def test_a_purge_lists_what_is_retired_and_drops_it_only_when_confirmed(retired, api):
    listed, tables = api.json("GET", "model/retired/")["results"], dump_tables()
    assert sorted((each["kind"], each["attribute"] or each["entity"], each["rows"]) for each in listed) == [
        ("attribute", "customer", 1),
        ("attribute", "guests", 1),
        ("entity", "Customer", 1),
        ("originals", "total", 1),
    ]
    refusal = api.json("POST", "model/purge/", {}, 409)
    assert ([each["id"] for each in refusal["findings"]], dump_tables()) == ([each["id"] for each in listed], tables)
    assert api.json("POST", "model/purge/", {"confirm": True})["purged"] == listed
    assert (entity_tables(), list_retired(), values("Order", "total")) == (["dyn_order"], [], [2])
    assert {name for name, *_ in dump_tables()["dyn_order"]["columns"]} == {"id", "total", "status"}


def test_a_restore_after_a_purge_says_what_cannot_come_back(retired, api):
    purge(confirm=True)
    path, body = (
        f"model/versions/{Version.objects.get(number=2).id}/restore/",
        {"baseline_version_id": str(current_state().version_id)},
    )
    findings = api.json("POST", path, {**body, "dry_run": True})["findings"]
    lost = [each.get("attribute", each["entity"]) for each in findings if each["code"] == "DATA_WAS_PURGED"]
    assert (lost, current_state().number) == (["Customer", "customer", "total", "guests"], 3)
    assert api.json("POST", path, body, 409)["code"] == "CONFIRMATION_REQUIRED"
    restored = api.json("POST", path, {**body, "confirm": True}, 201)["version_id"]
    assert api.json("GET", f"model/versions/{restored}/")["restores"] == 2
    assert api.json("POST", path, {**body, "confirm": True}, 409)["code"] == "STALE_BASELINE"
    assert api.json("GET", "data/Order/1/") == {
        "id": 1,
        "customer": None,
        "total": "2.00",
        "status": "new",
        "guests": [],
    }


def test_old_links_never_point_at_the_new_records_of_a_purged_entity(retired):
    purge([each.id for each in list_retired() if each.kind == "entity"])
    first = Version.objects.get(number=1).read()
    publish_yaml(
        str(
            Version(
                document=first.replace(entities=[first.entities[0], current_state().document.entities[0]]).as_json()
            ).content
        ),
        confirm=True,
    )
    assert records("Customer").create(name="Stranger").pk == 1
    assert findings_going_back(2)["VALUES_NOT_CONVERTED"].rows == 1
    go_back(2)
    assert (values("Order", "customer"), str(values("Order", "total")[0])) == ([None], "1.50")


def test_a_confirmation_covers_only_what_was_listed(retired):
    listed = [each.id for each in list_retired()]
    change(update("Order", "total", type="text"))
    with pytest.raises(NotFoundError, match="nothing was purged"):
        purge(listed)
    assert len(list_retired()) == 4

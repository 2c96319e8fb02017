import pytest

from dynmodel.errors import InvalidArgumentError, NotFoundError, PermissionDeniedError
from dynmodel.host import writing
from dynmodel.records import Records, read_changes, undo_change_set
from dynmodel.schema import ModelInvalidError
from tests.support.model import change, live_yaml, publish_yaml, rename, update

FIRM = """
enumerations: [{name: Stage, values: [open, paid]}]
entities:
  - name: Region
    attributes:
      - {name: name, type: string}
      - {name: customers_seen, type: integer, formula: count(customers)}
      - {name: revenue, type: decimal, formula: sum(customers.orders.total)}
      - {name: all_revenue, type: decimal, formula: sum(customers.orders.total), permissions: {view: [Sales]}}
      - {name: share, type: decimal, formula: revenue / all_revenue}
      - {name: favourites, type: many, to: Customer, reverse: fans}
      - {name: best, type: reference, to: Customer, reverse: best_in, on_delete: set_null}
      - {name: best_name, type: string, formula: best.name}
      - {name: best_title, type: string, formula: best.title}
    views: {list: {search: [name, best]}}
    permissions: {change: [Sales]}
  - name: Customer
    attributes:
      - {name: name, type: string}
      - {name: title, type: string, formula: "concat('Dear ', name)"}
      - {name: owner, type: reference, to: auth.User, default_formula: "user()"}
      - {name: helpers, type: many, to: auth.User}
      - {name: region, type: reference, to: Region}
    permissions:
      view: [Accounts, {group: Sales, where: "count(helpers where id = user()) > 0"}]
      add: [{group: Sales, where: "owner = user()"}]
      change: [{group: Sales, where: "owner = user() or in_group('Managers')"}]
      delete: [{group: Sales, where: "owner = user()"}]
  - name: Order
    attributes:
      - {name: customer, type: reference, to: Customer, on_delete: cascade}
      - {name: total, type: decimal}
      - {name: stage, type: enum, enumeration: Stage, default: open}
    permissions:
      view: [{group: Sales, where: "customer.owner = user()"}]
      add: [Sales]
      change: [{group: Sales, where: "customer.owner = user() and stage = 'open'"}]
"""


@pytest.fixture
def ann(make_user):
    """Owns the customer Mine. Bo owns Theirs, and Shared, with which Ann helps."""
    publish_yaml(FIRM)
    ann, bo = (make_user(name, groups=["Sales"]) for name in ("ann", "bo"))
    Records("Region").create({"name": "North"})
    Records("Customer", ann).create({"name": "Mine", "region": 1})
    Records("Customer", bo).create([{"name": "Theirs", "region": 1}, {"name": "Shared", "helpers": [ann.pk]}])
    Records("Order").create(
        [{"customer": 1, "total": 10}, {"customer": 2, "total": 30}, {"customer": 1, "stage": "paid"}]
    )
    Records("Region").update(1, {"favourites": [1, 2], "best": 2})
    return ann


def ids(entity, user, **parameters):
    return [each["id"] for each in Records(entity, user).query(**parameters).results]


def test_each_sees_the_rows_that_a_grant_allows(ann, make_user):
    assert (ids("Customer", ann), ids("Order", ann)) == ([1, 3], [1, 3])
    assert ids("Customer", make_user("accounts", groups=["Accounts"])) == [1, 2, 3]
    assert ids("Customer", make_user("boss", groups=["Sales", "Managers"])) == [1, 2, 3]
    customers = Records("Customer", ann)
    for reach in (customers.get, customers.history, customers.delete, lambda key: customers.update(key, {})):
        with pytest.raises(NotFoundError):
            reach(2)
    assert {each["id"] for each in read_changes(ann, entity="Customer").results} == {1, 3}


def test_rollups_and_paths_read_only_visible_rows_unless_the_formula_has_its_own_view_list(ann):
    names = ("customers_seen", "revenue", "all_revenue", "share", "best_name", "best_title", "favourites")
    assert [Records("Region", ann).get(1)[name] for name in names] == [1, "10.00", "40.00", "0.25", None, None, [1]]
    assert [Records("Region").get(1)[name] for name in names] == [
        2,
        "40.00",
        "40.00",
        "1.00",
        "Theirs",
        "Dear Theirs",
        [1, 2],
    ]
    for hidden in ({"revenue__gt": 10}, {"best_name": "Theirs"}, {"search": "Theirs"}, {"favourites": 2}):
        assert (ids("Region", ann, **hidden), ids("Region", None, **hidden)) == ([], [1]), hidden


def test_a_grant_must_hold_before_and_after_a_write(ann, django_user_model):
    customers, orders, bo = (
        Records("Customer", ann),
        Records("Order", ann),
        django_user_model.objects.get(username="bo"),
    )
    refused = [
        lambda: customers.create({"name": "For Bo", "owner": bo.pk}),
        lambda: customers.update(1, {"owner": bo.pk}),
        lambda: customers.update(3, {"owner": ann.pk}),
        lambda: customers.delete(3),
        lambda: orders.update(1, {"stage": "paid"}),
        lambda: orders.update(3, {"stage": "open"}),
    ]
    count = read_changes().count
    for write in refused:
        with pytest.raises(PermissionDeniedError):
            write()
    assert read_changes().count == count
    assert orders.update(1, {"total": 11})["total"] == "11.00"


def test_a_write_cannot_link_to_a_hidden_row_and_leaves_hidden_links_alone(ann):
    regions = Records("Region", ann)
    for entity, values in (("Order", {"customer": 2}), ("Order", {"customer": 99})):
        with pytest.raises(InvalidArgumentError, match=f"Customer has no record {values['customer']}"):
            Records(entity, ann).create(values)
    with pytest.raises(InvalidArgumentError, match="Customer has no record 2"):
        regions.update(1, {"favourites": [2]})
    assert regions.update(1, regions.get(1) | {"favourites": [3]})["favourites"] == [3]
    assert [Records("Region").get(1)[name] for name in ("favourites", "best")] == [[2, 3], 2]


def test_grants_follow_renames_and_block_what_would_break_them(ann):
    change(rename("Customer", "owner", "rep"))
    assert "customer.rep = user() and stage" in live_yaml()
    publish_yaml(live_yaml().replace("name: rep,", "name: seller,"))
    assert "customer.seller = user() and stage" in live_yaml()
    assert ids("Order", ann) == [1, 3]
    with pytest.raises(ModelInvalidError, match="under which Sales may change records of Order"):
        change(update("Order", "stage", type="integer", default="1"))


def log_of(user, entity):
    return [(each["action"], each["id"]) for each in read_changes(user, entity=entity).results]


def test_deleted_records_are_known_to_those_who_would_see_them(ann, django_user_model):
    bo = django_user_model.objects.get(username="bo")
    for key in (1, 2, 3):
        Records("Customer").delete(key)
    assert log_of(ann, "Customer") == [("create", 1), ("create", 3), ("delete", 1), ("delete", 3)]
    assert log_of(ann, "Order") == [("create", 1), ("create", 3), ("delete", 1), ("delete", 3)]
    assert log_of(bo, "Order") == [("create", 2), ("delete", 2)]
    with pytest.raises(NotFoundError):
        Records("Customer", ann).history(2)
    # The customer that Ann could not see leaves no trace in the links of the region.
    changes = [(each["before"], each["after"]) for each in Records("Region", ann).history(1).results]
    assert [pair for pair in changes if "favourites" in pair[1]] == [
        ({"favourites": [1]}, {"favourites": []}),
        ({"favourites": [], "best": None}, {"favourites": [1], "best": 2}),
    ]
    assert all(before or after for before, after in changes)


def test_a_grant_on_children_is_asked_of_those_that_were_deleted_with_the_record(ann, make_user):
    watching = "view: [Accounts, {group: Auditors, where: \"sum(orders.total) >= 10 and name != 'Theirs'\"}, "
    publish_yaml(FIRM.replace("view: [Accounts, ", watching), confirm=True)
    auditor = make_user("auditor", groups=["Auditors"])
    Records("Customer").delete(1)
    assert log_of(auditor, "Customer") == [("create", 1), ("delete", 1)]
    Records("Customer").undo(read_changes().results[-1]["change_set"])
    Records("Order").delete(1)
    Records("Customer").delete(1)
    assert log_of(auditor, "Customer") == []


def test_an_undo_needs_the_grants_of_the_reverse_write(ann, django_user_model):
    bo, system = django_user_model.objects.get(username="bo"), Records("Customer")

    def refused(change_set, error=PermissionDeniedError):
        count = read_changes().count
        with pytest.raises(error):
            undo_change_set(change_set, ann)
        assert read_changes().count == count

    system.update(2, {"name": "Hidden"})
    refused(system.change_set, NotFoundError)
    system.update(3, {"name": "Only seen"})
    refused(system.change_set)
    system.update(3, {"owner": ann.pk})
    refused(system.change_set)
    (regions := Records("Region")).update(1, {"best": 1})
    refused(regions.change_set)
    with writing():
        system.update(1, {"name": "Mine too"})
        system.update(2, {"name": "Theirs too"})
    refused(system.change_set)

    (own := Records("Customer", bo)).delete(2)
    refused(own.change_set, NotFoundError)
    undo_change_set(own.change_set, bo)
    assert (ids("Customer", bo), ids("Order", bo)) == ([2], [2])


def test_the_deepest_grant_runs_inside_the_deepest_formula_and_in_the_log(ann):
    deep = "count(region.customers where count(orders where count(customer.helpers where id = user()) = 0) > 0) > 0"
    model = FIRM.replace("count(helpers where id = user()) > 0", deep).replace(
        "formula: count(customers)}", 'formula: "count(customers where count(fans where count(favourites) > 0) > 0)"}'
    )
    publish_yaml(model, confirm=True)
    assert Records("Region", ann).get(1)["customers_seen"] == 2
    Records("Customer").delete(2)
    assert ("delete", 2) in log_of(ann, "Customer")
    assert Records("Region", ann).history(1).results[0]["after"] == {"favourites": [1], "best": None}

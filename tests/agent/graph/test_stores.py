from datetime import date

import pytest
from pydantic import BaseModel

from agent.graph import ALL, StoreTypeError, get_store
from tests.support.agents import ended
from tests.support.threads import race


class Point(BaseModel):
    x: int


def test_a_key_value_store_checks_its_types_and_gives_them_back(lab, database):
    lab.declare_key_value_store("$$points", tuple[str, date], Point | None)
    store, key = get_store("$$points"), ("a", date(2020, 1, 2))
    assert (store.get(key), store.get(key, 5), store.contains(key), store.delete(key)) == (None, 5, False, False)
    store.put(key, None)
    assert (store.get(key, 5), store.contains(key)) == (None, True)
    store.put(key, {"x": 1})
    assert store.update(key, lambda point: Point(x=point.x + 1)) == store.get(["a", "2020-01-02"]) == Point(x=2)
    for wrong in [(key, {"x": "1"}), (key, 3), ("a", None), (("a" * 1000, key[1]), None)]:
        with pytest.raises(StoreTypeError, match=r"\$\$points"):
            store.put(*wrong)
    with pytest.raises(ZeroDivisionError):
        store.update(("b", key[1]), lambda point: 1 / 0)
    assert (store.contains(("b", key[1])), store.delete(key), store.contains(key)) == (False, True, False)


def test_updates_from_many_connections_are_atomic_even_on_a_new_key(lab, database):
    lab.declare_document_store("$$people", str, visits=int, born=date)
    store = get_store("$$people")
    assert sorted(race(*[lambda: store.update_field("a", "visits", lambda n: (n or 0) + 1)] * 8)) == list(range(1, 9))
    assert (store.contains_field("a", "born"), store.get_field("a", "born", "?")) == (False, "?")
    store.put_field("a", "born", date(2000, 1, 1))
    assert store.get("a") == {"visits": 8, "born": date(2000, 1, 1)}
    for wrong in (
        lambda: store.get_field("a", "age"),
        lambda: store.put("a", {"age": 1}),
        lambda: store.put_field("a", "visits", "1"),
    ):
        with pytest.raises(StoreTypeError):
            wrong()


def test_a_key_can_be_put_and_deleted_by_many_at_once(lab, database):
    lab.declare_key_value_store("$$churn", str, int)
    store = get_store("$$churn")
    assert race(*[lambda: all((store.put("key", n), store.delete("key")) for n in range(15))] * 6) == [True] * 6


def test_a_path_store_selects_and_transforms(lab, database):
    lab.declare_path_store("$$sales", str, dict[str, list[dict[str, int]]])
    store = get_store("$$sales")
    store.put(["north", "orders"], [{"late": 1}, {"late": 0, "fee": 1}, {"late": 1, "fee": 2}])
    late = ["north", "orders", ALL, lambda order: order["late"], "fee"]
    assert store.transform(late, lambda fee: (fee or 0) + 5) == store.select(late) == [5, 7]
    assert (store.select_one(["north", "orders", -2, "fee"]), store.select(["north", "orders", 9])) == (1, [])
    store.delete(late[:-1])
    assert store.select(["north"]) == [{"orders": [{"late": 0, "fee": 1}]}]
    for path, value in [
        (["north", "orders", 0, "fee"], "text"),
        (["north", "orders", 9], {}),
        ([ALL], {}),
        ("north", {}),
    ]:
        with pytest.raises(StoreTypeError):
            store.put(path, value)
    store.delete(["south", "orders", "x"])
    assert (store.select(["south"]), store.select_one(["north", "orders", 0, "fee"])) == ([], 1)


def test_an_update_that_uses_the_node_is_refused_and_stores_nothing(lab, worker):
    lab.declare_key_value_store("$$counts", str, int)
    client = lab.agent(
        lambda node: node.get_store("$$counts").update("a", lambda n: node.get_store("$$counts").get("b"))
    )
    assert "cannot itself use" in ended(client, client.start()).error
    assert not get_store("$$counts").contains("a")

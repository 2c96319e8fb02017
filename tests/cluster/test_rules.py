"""Rules that read other records, under parallel writers in two server processes."""

from collections import Counter
from functools import partial

import pytest

from tests.support.cluster import constants, publish
from tests.support.threads import race

pytestmark = [pytest.mark.production, pytest.mark.timeout(600)]

RENTALS = """
entities:
  - name: Asset
    attributes: [{name: stock, type: integer}]
  - name: Booking
    attributes:
      - {name: asset, type: reference, to: Asset}
      - {name: starts, type: date}
      - {name: ends, type: date}
    rules:
      - name: no_overlap
        check: count(asset.bookings where id != this.id and starts < this.ends and ends > this.starts) = 0
  - name: Line
    attributes: [{name: asset, type: reference, to: Asset}, {name: qty, type: integer}]
    rules: [{name: in_stock, check: sum(asset.lines.qty) <= asset.stock}]
"""
RIVALS = {"Booking": {"starts": "2027-01-01", "ends": "2027-01-08"}, "Line": {"qty": 6}}


def post_together(clients, entity, bodies):
    """The statuses of the answers, counted."""
    posts = (partial(clients[at % 2].http.post, f"data/{entity}/", json=body) for at, body in enumerate(bodies))
    return Counter(response.status_code for response in race(*posts))


def new_asset(client):
    return client.call("POST", "data/Asset/", {"stock": 10}, expect=201)["id"]


def test_no_booking_overlaps_and_no_stock_is_oversold(cluster):
    clients = cluster.launch(workers=0)
    publish(clients[0], RENTALS)

    for entity, values in RIVALS.items():
        for _ in range(30):
            body = values | {"asset": new_asset(clients[0])}
            assert post_together(clients, entity, [body] * 4) == {201: 1, 400: 3}
    for _ in range(10):
        lines = [{"asset": new_asset(clients[0]), "qty": 3} for _ in range(4)]
        assert post_together(clients, "Line", [lines, lines[::-1]] * 3) == {201: 3, 400: 3}

    assert [clients[1].call("GET", f"data/{entity}/")["count"] for entity in RIVALS] == [30, 30 + 10 * 3 * 4]
    assert cluster.errors() == ""


def test_no_number_is_repeated_or_skipped(cluster):
    clients = cluster.launch(workers=0)
    # Only here, since a counter makes the writers take turns, which alone would keep the rules.
    number = "      - {name: number, type: integer, default_formula: next_number()}\n"
    publish(clients[0], RENTALS.replace("      - {name: starts", number + "      - {name: starts"))

    for _ in range(10):
        # Two of each three are refused for an overlap, after they have drawn a number.
        bodies = [RIVALS["Booking"] | {"asset": new_asset(clients[0])} for _ in range(4)]
        assert post_together(clients, "Booking", bodies * 3) == {201: 4, 400: 8}

    numbers = [each["number"] for each in clients[1].call("GET", "data/Booking/")["results"]]
    assert sorted(numbers) == list(range(1, 41))


def test_the_same_races_break_both_rules_without_the_row_locks(cluster):
    clients = cluster.launch(workers=0, **constants({"dynmodel.records.rules.row_locks._CLAUSES": ["", ""]}))
    publish(clients[0], RENTALS)

    for entity, values in RIVALS.items():
        bodies = ([values | {"asset": new_asset(clients[0])}] * 4 for _ in range(300))
        assert any(post_together(clients, entity, each)[201] > 1 for each in bodies), entity

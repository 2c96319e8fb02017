"""A first page in an order that goes downwards, beside the same order upwards, on a million rows."""

import os
from functools import partial

from tests.benchmarks.figures import Figure, in_turns, shown, timed
from tests.benchmarks.project import new_project, publish
from tests.benchmarks.screens import numbers, signed_in

ROWS = int(os.environ.get("BENCH_ROWS", "1000000"))
MODEL = """
entities:
  - name: Sale
    attributes:
      - {name: code, type: string, index: true}
      - {name: serial, type: integer, required: true, unique: true}
      - {name: amount, type: integer, index: true}
"""
ORDERS = {"id": "the id", "serial": "a required number", "amount": "a number with ties and gaps", "code": "a text"}
ROUTES = {"API": "/api/v1/data/Sale/?ordering=", "admin": "/admin/dyn/sale/?sort="}


def fill():
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO dyn_sale (code, serial, amount) {numbers(ROWS)} SELECT 'S' || (n * 997 % 1000003), "
            "n * 997 % 1000003, CASE WHEN n % 10 > 0 THEN n % 10007 END FROM numbers"
        )
        cursor.execute("VACUUM ANALYZE dyn_sale" if connection.vendor == "postgresql" else "ANALYZE")


def measure():
    with new_project() as project:
        server = project.serve("--no-worker")
        publish(project.client(server), MODEL)
        project.call(fill)
        with signed_in(server) as browser:
            for name, words in ORDERS.items():
                for door, route in ROUTES.items():
                    calls = [partial(browser.get, f"{route}{sign}{name}") for sign in ("-", "")]
                    assert len({call().raise_for_status().text for call in calls}) == 2
                    down, up = in_turns(*(partial(timed, call) for call in calls), rounds=15)
                    detail = f"{shown(down)} against {shown(up)}"
                    yield Figure(f"Downwards by {words}, {door}", down / up, "times the time", detail, at_most=1.2)

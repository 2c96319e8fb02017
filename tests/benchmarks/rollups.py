"""A picker and a late page of an entity with rollups, beside the same of one without."""

import os
from functools import partial

from tests.benchmarks.figures import Figure, in_turns, shown, timed
from tests.benchmarks.project import new_project, publish
from tests.benchmarks.screens import numbers, signed_in

ORDERS = int(os.environ.get("BENCH_ROWS", "1000000"))
CUSTOMERS = ORDERS // 5
#: The admin has 100 records on a page, so at full size this is its last.
PAGE = CUSTOMERS // 100
#: The plain one stores the same two values, so that both answers are as long.
MODEL = """
entities:
  - name: Rolled
    attributes:
      - {name: name, type: string}
      - {name: order_count, type: integer, formula: count(orders)}
      - {name: spent, type: integer, formula: sum(orders.total)}
    views: {list: {columns: [name, order_count, spent]}}
  - name: Plain
    attributes: [{name: name, type: string}, {name: order_count, type: integer}, {name: spent, type: integer}]
    views: {list: {columns: [name, order_count, spent]}}
  - name: Order
    attributes:
      - {name: rolled, type: reference, to: Rolled}
      - {name: plain, type: reference, to: Plain}
      - {name: total, type: integer}
"""
PICKER = "/admin/autocomplete/?app_label=dyn&model_name=order&field_name={name}&term="
WORK = {
    "A picker as it opens, admin": PICKER,
    "A picker with a word, admin": f"{PICKER}77",
    "A picker with a word, API": "/api/v1/data/{Name}/?search=77&ordering=name&size=20",
    f"Page {PAGE:,}, API": f"/api/v1/data/{{Name}}/?page={PAGE}",
    f"Page {PAGE:,}, admin": f"/admin/dyn/{{name}}/?p={PAGE}",
}


def fill():
    from django.db import connection

    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO dyn_rolled (name) {numbers(CUSTOMERS)} SELECT 'Customer ' || n FROM numbers")
        cursor.execute(
            "INSERT INTO dyn_plain (name, order_count, spent) SELECT name, 5, 50 FROM dyn_rolled ORDER BY id"
        )
        cursor.execute(
            f"INSERT INTO dyn_order (rolled_id, total) {numbers(ORDERS)} SELECT 1 + n % {CUSTOMERS}, 10 FROM numbers"
        )
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "ANALYZE")


def measure():
    with new_project() as project:
        server = project.serve("--no-worker")
        publish(project.client(server), MODEL)
        project.call(fill)
        with signed_in(server) as browser:
            for work, address in WORK.items():
                addresses = (address.format(Name=name, name=name.lower()) for name in ("Rolled", "Plain"))
                calls = [partial(browser.get, each) for each in addresses]
                first, second = (call().raise_for_status() for call in calls)
                assert "Customer " in first.text
                assert "?p=" in address or first.json() == second.json()
                rolled, plain = in_turns(*(partial(timed, call) for call in calls), rounds=15)
                detail = f"{shown(rolled)} against {shown(plain)}"
                yield Figure(f"{work}, with rollups", rolled / plain, "times the time", detail, at_most=1.5)

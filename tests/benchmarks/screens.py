"""The record screens of an entity with 1,000,000 rows, beside those of one with 10,000."""

import os
import re
from contextlib import contextmanager
from functools import partial

import httpx

from tests.benchmarks.figures import Figure, in_turns, shown, timed
from tests.benchmarks.project import new_project, publish

SIZES = {"Large": int(os.environ.get("BENCH_ROWS", "1000000")), "Small": 10_000}
ROWS_TO_A_CUSTOMER = 50
ENTITIES = """
  - name: {size}Customer
    attributes: [{{name: name, type: string}}]
  - name: {size}Order
    attributes:
      - {{name: title, type: string}}
      - {{name: customer, type: reference, to: {size}Customer}}
      - {{name: rush, type: boolean}}
      - {{name: status, type: enum, enumeration: Status, required: true, default: new}}
      - {{name: total, type: decimal}}
    views:
      list: {{filters: [status, customer, title], totals: [total]}}
      board: {{by: status}}
"""
MODEL = "enumerations: [{name: Status, values: [new, paid]}]\nentities:" + "".join(
    ENTITIES.format(size=size) for size in SIZES
)
#: An address under `/admin/dyn/large` or `/admin/dyn/small`, and a text that its page must have.
PAGES = {
    "A list": ("order/", "More than 1,000"),
    "Its fifth page": ("order/?p=5", "More than 1,000"),
    "A filtered list": ("order/?where=total > 500 and rush", "More than 1,000"),
    "A list of one customer's orders": ("order/?where=customer in (7)", "Customer is Customer no. 7"),
}


def numbers(count):
    return f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"


def fill():
    from django.db import connection

    from dynmodel.records import Records

    with connection.cursor() as cursor:
        for size, rows in SIZES.items():
            table, customers = f"dyn_{size.lower()}", rows // ROWS_TO_A_CUSTOMER
            cursor.execute(
                f"INSERT INTO {table}_customer (name) {numbers(customers)} SELECT 'Customer no. ' || n FROM numbers"
            )
            # An enum is stored as a code, which these two records supply.
            Records(f"{size}Order").create([{"status": "new"}, {"status": "paid"}])
            cursor.execute(
                f"INSERT INTO {table}_order (title, customer_id, rush, status, total) {numbers(rows - 2)} "
                f"SELECT 'Order no. ' || n, 1 + n % {customers}, n % 3 > 0, "
                f"(SELECT status FROM {table}_order WHERE id = 1 + n % 2), n % 1000 FROM numbers"
            )
        cursor.execute("ANALYZE")


def sign_in(browser, server):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/admin/login/").text)[1]
    browser.post("/admin/login/", data={"username": "admin", "password": server.password, "csrfmiddlewaretoken": token})


@contextmanager
def signed_in(server):
    with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as browser:
        sign_in(browser, server)
        yield browser


def compare_sizes(model, fill, pages):
    """Times each of `pages` for the large entity and for the small one."""
    with new_project() as project:
        server = project.serve("--no-worker")
        publish(project.client(server), model)
        project.call(fill)
        with signed_in(server) as browser:
            for title, (path, text) in pages.items():
                calls = [partial(browser.get, f"/admin/dyn/{size.lower()}{path}") for size in SIZES]
                assert all(text in call().text for call in calls), title
                large, small = in_turns(*(partial(timed, call) for call in calls), rounds=9)
                yield Figure(
                    title, large / small, "times the time", f"{shown(large)} against {shown(small)}", at_most=3
                )


def measure():
    return compare_sizes(MODEL, fill, PAGES)

"""Summaries of a million rows over HTTP, each beside hand-written SQL on an open connection to the same tables."""

import os
from decimal import Decimal
from functools import partial
from urllib.parse import urlencode

import psycopg

from tests.benchmarks.figures import Figure, in_turns, require, shown, timed
from tests.benchmarks.project import new_project, publish

ROWS = int(os.environ.get("SUMMARY_ROWS", 1_000_000))
CUSTOMERS = 10_000
MODEL = """
enumerations: [{name: Status, values: [new, paid, shipped]}]
entities:
  - name: Customer
    attributes: [{name: country, type: string}]
  - name: Sale
    attributes:
      - {name: customer, type: reference, to: Customer}
      - {name: status, type: enum, enumeration: Status}
      - {name: placed, type: datetime}
      - {name: quantity, type: integer}
      - {name: price, type: decimal}
"""
FILL = f"""
INSERT INTO dyn_customer (country) SELECT 'Country ' || 10 + n % 40 FROM generate_series(1, {CUSTOMERS}) n;
INSERT INTO dyn_sale (customer_id, status, placed, quantity, price)
SELECT 1 + n % {CUSTOMERS}, (ARRAY['new', 'paid', 'shipped'])[1 + n % 3],
    timestamptz '2030-01-01 00:00+00' + n % 100000 * interval '17 minutes', 1 + n % 7, n % 9973 / 100.0
FROM generate_series(1, {ROWS}) n
"""
CASES = {
    "by an enum": (
        {"by": "status", "value": ["count()", "sum(price)"]},
        "SELECT status, count(*), sum(price) FROM dyn_sale GROUP BY 1 ORDER BY 1",
    ),
    "by month, with a where": (
        {"by": ["year(placed)", "month(placed)"], "value": "sum(price * quantity)", "where": "status != 'new'"},
        "SELECT extract(year FROM placed), extract(month FROM placed), sum(price * quantity) FROM dyn_sale"
        " WHERE status != 'new' GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    "along a link": (
        {"by": "customer.country", "value": ["sum(quantity)", "max(price)"]},
        "SELECT country, sum(quantity), max(price) FROM dyn_sale LEFT JOIN dyn_customer c ON c.id = customer_id"
        " GROUP BY 1 ORDER BY 1",
    ),
    "of the ten best customers": (
        {"by": "customer", "value": "sum(price)", "ordering": "-0", "size": 10},
        "SELECT customer_id, sum(price) FROM dyn_sale GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
    ),
}


def measure():
    require("DATABASE_URL")
    with new_project() as project:
        client = project.client(project.serve("--no-worker"))
        publish(client, MODEL)
        with psycopg.connect(project.env["DATABASE_URL"], autocommit=True, prepare_threshold=None) as database:
            database.execute("SET TIME ZONE 'UTC'")
            database.execute(FILL)
            database.execute("VACUUM ANALYZE dyn_customer, dyn_sale")

            def by_hand(sql):
                return database.execute(sql).fetchall()

            for name, (query, sql) in CASES.items():
                ask = partial(client.call, "GET", f"data/Sale/summary/?{urlencode({'size': 200} | query, doseq=True)}")
                groups = [(*each["by"], *map(Decimal, each["values"])) for each in ask()["results"]]
                assert groups == by_hand(sql)
                ours, theirs = in_turns(partial(timed, ask), partial(timed, by_hand, sql), rounds=9)
                detail = f"{shown(ours)} against {shown(theirs)}, {ROWS:,} rows"
                yield Figure(f"A summary {name}", ours / theirs, "times the time", detail, at_most=1.5)

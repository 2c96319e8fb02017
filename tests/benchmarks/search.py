"""A search and an alphabetical first page on 100,000 rows, beside the database's own `icontains` and order."""

from functools import partial

from tests.benchmarks.figures import Figure, in_turns, shown, timed
from tests.benchmarks.project import new_project, publish

ROWS = 100_000
MODEL = """
entities:
  - {name: Cafe, attributes: [{name: name, type: string, index: true}, {name: size, type: integer, index: true}]}
  - {name: Bakery, attributes: [{name: name, type: string}, {name: size, type: integer}]}
"""
PAIRS = {
    "A search of ASCII text": ("Cafe/?search=harbour", "Cafe/?name__icontains=harbour"),
    "A search of other text": ("Bakery/?search=wien", "Bakery/?name__icontains=wien"),
    "A first page by an indexed text": ("Cafe/?ordering=name", "Cafe/?ordering=size"),
    "A first page by a text with no index": ("Bakery/?ordering=name", "Bakery/?ordering=size"),
}


def fill():
    from django.db import connection

    with connection.cursor() as cursor:
        for table, text in (("dyn_cafe", "Harbour Cafe and Bakery"), ("dyn_bakery", "Хлебный дом, Österreich, Wien")):
            cursor.execute(
                f"INSERT INTO {table} (name, size) "
                f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {ROWS}) "
                f"SELECT (n * 7919 % 100003) || ' {text}', n * 7919 % 100003 FROM numbers"
            )
        cursor.execute("ANALYZE")


def measure():
    with new_project() as project:
        client = project.client(project.serve("--no-worker"))
        publish(client, MODEL)
        project.call(fill)
        for title, paths in PAIRS.items():
            calls = [partial(client.call, "GET", f"data/{path}") for path in paths]
            assert [call()["count"] for call in calls] == [ROWS, ROWS]
            ours, plain = in_turns(*(partial(timed, call) for call in calls), rounds=5)
            yield Figure(title, ours / plain, "times the time", f"{shown(ours)} against {shown(plain)}")

"""Pages have the documented order however they are read, and cost only what their own rows do."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.admin.entities import EntityAdmin
from dynmodel.records import Records
from tests.support.model import add, change, publish_yaml, records
from tests.support.server import DATABASE_URL

MODEL = """
entities:
  - name: Box
    attributes:
      - {name: name, type: string, index: true}
      - {name: size, type: integer, index: true}
      - {name: rank, type: integer, required: true, index: true}
      - {name: parent, type: reference, to: Box, reverse: children}
"""
ROLLUP = add("Box", "child_count", "integer", formula="count(children)")
SIZES = [3, None, 1, 3, None, 2, None, 3, None, None, 1]


@pytest.fixture
def boxes(database):
    publish_yaml(MODEL)
    rows = [
        {"id": key, "name": size and "aBc"[size - 1], "size": size, "rank": size or 0, "parent_id": size}
        for key, size in enumerate(SIZES, 1)
    ]
    records("Box").bulk_create([records("Box").model(**row) for row in rows])


def downwards(ties=1):
    return sorted(range(1, len(SIZES) + 1), key=lambda key: (-(SIZES[key - 1] or 0), ties * key))


def test_pages_downwards_have_empty_values_last_and_ties_by_id(boxes, root, client, monkeypatch):
    client.force_login(root)
    monkeypatch.setattr(EntityAdmin, "list_per_page", 4)
    for _ in ("without a formula", "with one"):
        for name in ("name", "size", "rank", "parent"):
            for size in (2, 4, 20):
                pages = [Records("Box").query(ordering=f"-{name}", size=size, page=at) for at in range(1, 7)]
                assert [each["id"] for page in pages for each in page.results] == downwards(), (name, size)
                assert {page.count for page in pages} == {len(SIZES)}
        lists = [client.get("/admin/dyn/box/", {"sort": "-size", "p": at}).context["cl"] for at in (1, 2, 3)]
        assert [each.pk for page in lists for each in page.result_list] == downwards(ties=-1)
        if "child_count" not in Records("Box").get(1):
            change(ROLLUP)
    found = Records("Box").query(ordering="-size", rank__lt=3, size=2, page=2).results
    assert [(each["id"], each["child_count"]) for each in found] == [(11, 0), (2, 1)]


def plan_of(read):
    """Of the query that reads the page, as it ran."""
    with CaptureQueriesContext(connection) as queries:
        read()
    sql = next(each["sql"] for each in queries if '"dyn_box"' in each["sql"] and "ORDER BY" in each["sql"])
    with connection.cursor() as cursor:
        cursor.execute("SET enable_sort = off")
        cursor.execute(f"EXPLAIN ANALYZE {sql}")
        plan = "\n".join(line for (line,) in cursor.fetchall())
        cursor.execute("RESET enable_sort")
    return plan


@pytest.mark.skipif(not DATABASE_URL, reason="needs PostgreSQL")
def test_an_index_is_read_backwards_and_a_rollup_runs_once_for_each_row_shown(boxes):
    for name in ("id", "name", "size", "rank", "parent"):
        assert "Scan Backward" in plan_of(lambda name=name: Records("Box").query(ordering=f"-{name}", size=2)), name
    change(ROLLUP)
    plan = plan_of(lambda: Records("Box").query(page=5, size=2))
    assert re.findall(r"Aggregate .* loops=(\d+)", plan.partition("SubPlan")[2]) == ["2"]

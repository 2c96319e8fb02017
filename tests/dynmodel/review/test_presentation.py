"""Publishing the keys that only shape screens and reports."""

from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dynmodel.records import Records
from dynmodel.review import review
from dynmodel.storage.state import current_state
from tests.support.model import go_back, publish_yaml, records, snapshot

MODEL = """
entities:
  - name: Asset
    attributes:
      - {name: name, type: string}
      - {name: parent, type: reference, to: Asset}
      - {name: bought, type: date}
      - {name: price, type: decimal, unit: EUR}
      - {name: photo, type: file}
"""
SHAPED = (
    MODEL.replace("EUR", "USD").replace("type: file", "type: file, accept: image")
    + """\
    views:
      list: {totals: [price], saved: [{label: Ours, where: "in_group('Desk')"}]}
      board: {by: parent}
      calendar: {starts: bought}
reports: [{name: worth, of: Asset, where: "in_group('Audit')", values: ["sum(price)"]}]
"""
)


def advice():
    return {each.code: each.rows for each in review(snapshot(SHAPED)).findings}


def test_the_review_tells_of_stored_values_and_the_publish_only_adds_indexes(api):
    publish_yaml(MODEL)
    assert advice() == {}
    Records("Asset").create([{"name": "Van", "price": 9}, {"name": "Cart", "price": 2}, {"name": "Bike"}])
    records("Asset").filter(name="Van").update(photo="a/manual.pdf")
    assert advice() == {"FILES_NOT_CHECKED": 1, "UNIT_CHANGED": 2}

    with CaptureQueriesContext(connection) as queries:
        assert publish_yaml(SHAPED).changed
    statements = [each["sql"] for each in queries]
    changing = [each for each in statements if each.startswith(("CREATE", "ALTER", "DROP", 'UPDATE "dyn_'))]
    assert [each.partition("_view_")[0] for each in changing] == ['CREATE INDEX "dyn_asset'] * 2
    assert set(Group.objects.values_list("name", flat=True)) == {"Desk", "Audit"}
    assert advice() == {}

    described = api.json("GET", "schema/")["components"]["schemas"]["Asset"]["properties"]
    assert (described["price"]["x-unit"], described["price"]["description"]) == ("USD", "In USD.")
    assert "must be an image" in described["photo"]["description"]

    assert publish_yaml(SHAPED.replace("sum(price)", "avg(price)")).changed
    go_back(2)
    assert current_state().document.reports[0].values == ("sum(price)",)

"""Run by tests/test_add_a_type.py, in a copy of the product that has the `duration` of docs/add-a-type.md."""

import io
from datetime import timedelta

import pytest
from django.core.management import call_command
from python_calamine import CalamineWorkbook

from agent.builder.planners.language_model.prompt import instructions
from dynmodel.records import Records, undo_change_set
from dynmodel.schema import Document, apply_operations
from tests.agent.builder.test_command_planner import reply
from tests.conftest import api, database, make_user, quick_flush, root  # noqa: F401
from tests.support.forms import Form
from tests.support.model import change, go_back, publish_yaml, update, values

MODEL = """
entities:
  - name: Call
    attributes:
      - {name: name, type: string}
      - {name: length, type: duration, max: "2 00:00:00"}
      - {name: is_open, type: boolean, formula: length is null}
    views: {list: {filters: [length]}}
"""
SHORT, LONG = timedelta(minutes=5), timedelta(days=1, hours=2, microseconds=5)


@pytest.fixture
def calls(api):  # noqa: F811
    publish_yaml(MODEL)
    sent = [{"name": "Ann", "length": "PT5M"}, {"name": "Bob", "length": "1 02:00:00.000005"}]
    api.json("POST", "data/Call/", sent, expect=201)
    return api


def test_rest_reads_refuses_filters_and_describes_it(calls):
    assert calls.json("GET", "data/Call/1/") == {"id": 1, "name": "Ann", "length": "00:05:00", "is_open": False}
    for bad, problem in (("soon", "Expected a duration"), ("P3D", "Must be at most 2 00:00:00")):
        assert problem in calls.json("POST", "data/Call/", {"length": bad}, expect=400)["fields"]["length"][0]
    assert [each["name"] for each in calls.json("GET", "data/Call/?length__gt=01:00:00")["results"]] == ["Bob"]
    assert [each["name"] for each in calls.json("GET", "data/Call/?ordering=-length")["results"]] == ["Bob", "Ann"]
    document = calls.json("GET", "schema/")
    assert document["components"]["schemas"]["Call"]["properties"]["length"]["examples"] == ["01:30:00"]
    assert "length__range" in [each["name"] for each in document["paths"]["/api/v1/data/Call/"]["get"]["parameters"]]


def test_the_admin_edits_and_filters_it(calls):
    form = Form(calls.client, "dyn/call/1/change/")
    assert form.inputs["length"] == ["00:05:00"]
    assert "Must be at most" in form.send(length="3 00:00:00").text
    assert Form(calls.client, "dyn/call/1/change/").send(length="00:07:00").saved
    assert values("Call", "length") == [timedelta(minutes=7), LONG]
    listed = calls.client.get("/admin/dyn/call/?length__exact=00:07:00")
    assert [record.name for record in listed.context["cl"].result_list] == ["Ann"]


def test_it_is_logged_and_undone(calls):
    records = Records("Call")
    records.update(2, {"length": "00:00:30"})
    edit, logged = records.change_set, records.history(2).results[0]
    assert (logged["before"], logged["after"]) == ({"length": "1 02:00:00.000005"}, {"length": "00:00:30"})
    records.delete(2)
    undo_change_set(records.change_set)
    undo_change_set(edit)
    assert values("Call", "length") == [SHORT, LONG]


def test_it_is_exported_and_imported(calls, tmp_path):
    workbook = io.BytesIO(calls("GET", "data/Call/export/?format=xlsx", expect=200).getvalue())
    assert (
        CalamineWorkbook.from_filelike(workbook).get_sheet_by_index(0, load_merged_cells=False).to_python()[1][2]
        == "00:05:00"
    )
    exported = calls("GET", "data/Call/export/?format=csv", expect=200).getvalue()
    assert b"1,Ann,00:05:00,false" in exported
    (tmp_path / "calls.csv").write_bytes(exported)
    call_command("dynmodel_import", tmp_path / "calls.csv", into="Call", yes=True, stdout=io.StringIO())
    assert values("Call", "length") == [SHORT, LONG] * 2


def test_it_converts_both_ways_and_its_originals_come_back(calls):
    change(update("Call", "length", type="string"))
    assert values("Call", "length") == ["00:05:00", "1 02:00:00.000005"]
    Records("Call").create([{"length": "PT1H"}, {"length": "soon"}])
    change(update("Call", "length", type="duration"), confirm=True)
    assert values("Call", "length") == [SHORT, LONG, timedelta(hours=1), None]
    change(update("Call", "length", type="date"), confirm=True)
    assert values("Call", "length") == [None] * 4
    go_back(3)
    assert values("Call", "length") == [SHORT, LONG, timedelta(hours=1), None]


def test_the_builder_and_both_planners_offer_it(calls):
    assert calls.client.get("/admin/builder/").context["config"]["typeLabels"]["duration"] == "Duration"
    assert "- `duration`: a length of time" in instructions()
    planned = apply_operations(Document(), reply("create entity Lap with time (duration)", Document()).operations)
    assert planned.entities[0].attributes[0].type == "duration"

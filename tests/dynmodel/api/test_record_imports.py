"""A file into an entity that exists, over HTTP."""

import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from xlsxwriter import Workbook

from dynmodel.conf import get_settings
from dynmodel.records import Records, read_changes
from tests.support.model import publish_yaml, values

MODEL = """
entities:
  - name: Region
    attributes: [{name: name, type: string}, {name: code, type: string, unique: true}]
    permissions: {view: [Sales]}
  - name: Customer
    attributes:
      - {name: crm_id, type: string, unique: true}
      - {name: name, type: string, required: true}
      - {name: since, type: date}
      - {name: region, type: reference, to: Region}
      - {name: owner, type: reference, to: auth.User, default_formula: user()}
      - {name: credit, type: integer, permissions: {view: [Accounts]}}
    permissions: {add: [Sales, Forms], change: [{group: Sales, where: owner = user()}]}
"""


@pytest.fixture
def send(make_user, api_for):
    publish_yaml(MODEL)
    sam = make_user("sam", groups=["Sales"])
    Records("Region").create({"name": "North", "code": "N"})
    Records("Customer").create([{"crm_id": "c1", "name": "Ann", "owner": sam.pk}, {"crm_id": "c2", "name": "Hidden"}])

    def send(content, query="", *, user=sam, name="customers.csv", expect=200, **form):
        form["file"] = SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
        response = api_for(user).client.post(f"/api/v1/data/Customer/import/{query}", form)
        assert response.status_code == expect, response.content
        assert not list(get_settings().home.glob("imports/*"))
        return response

    return send


def test_rows_update_and_add_records_by_key_under_the_callers_permissions(send, make_user):
    text = "CRM id,Name,Region,Credit\nc1,Anne,North,5\nc3,Cy,,6\n"
    preview = send(text, "?key=crm_id&dry_run=true")
    assert ("Change-Set" not in preview, values("Customer", "name")) == (True, ["Ann", "Hidden"])

    done = send(text, key="crm_id")
    assert done.json() == preview.json()
    assert done.json().items() >= {"added": 1, "updated": 1, "unchanged": 0, "skipped": 0}.items()
    assert [(each["attribute"], each["match"]) for each in done.json()["columns"]][2:] == [
        ("region", "name"),
        (None, None),
    ]
    assert (values("Customer", "region"), values("Customer", "credit")) == ([1, None, None], [None] * 3)
    logged = {(each["change_set"], each["source"], each["actor"]) for each in read_changes().results[-2:]}
    assert logged == {(done["Change-Set"], "import", "sam")}
    assert send(text, key="crm_id").json()["unchanged"] == 2

    text = "crm_id,name\nc1,Annie\nc2,Mine\n"
    refused = send(text, key="crm_id", expect=400).json()
    assert ([each["row"] for each in refused["bad_rows"]], values("Customer", "name")[0]) == ([3], "Anne")
    assert send(text, key="crm_id", skip_bad_rows="true").json()["bad_rows"] == refused["bad_rows"]
    assert values("Customer", "name") == ["Annie", "Hidden", "Cy"]
    send(text, user=make_user("form", groups=["Forms"]), expect=403)


def test_what_a_file_leaves_open_is_asked_for(send):
    def problems(*arguments, **form):
        return list(send(*arguments, expect=400, **form).json()["fields"])

    text = "No,Name,Since,Area\nc1,Ann,01/02/2031,N\n"
    columns = json.dumps({"No": "crm_id", "Area": "region.code", "Name": None})
    assert problems(text, key="crm_id") == problems(text, key="credit") == ["key"]
    assert problems(text, "?kee=crm_id") == problems(text, kee="crm_id") == ["kee"]
    assert problems(text, key="crm_id", columns=columns) == ["date_order"]
    assert problems(text, columns="{") == ["columns"]
    for wrong in ({"Nr": "crm_id"}, {"No": "credit"}, {"Area": "region.size"}, {"Name": "name", "No": "name"}):
        assert problems(text, columns=json.dumps(wrong)) == [f"columns.{list(wrong)[-1]}"]
    send(text, key="crm_id", columns=columns, date_order="dmy")
    assert Records("Customer").get(1).items() >= {"since": "2031-02-01", "region": 1}.items()

    with Workbook(content := io.BytesIO()) as book:
        for title in ("Old", "New"):
            sheet = book.add_worksheet(title)
            sheet.write_row(0, 0, ["crm_id", "name"])
            sheet.write_row(1, 0, ["c1", title])
    assert problems(content.getvalue(), name="book.xlsx") == ["sheet"]
    send(content.getvalue(), name="book.xlsx", key="crm_id", sheet="New")
    assert values("Customer", "name") == ["New", "Hidden"]

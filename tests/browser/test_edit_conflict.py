import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MODEL = """
entities:
  - name: Job
    attributes:
      - {name: title, type: string}
      - {name: rate, type: decimal, label: Day rate}
      - {name: notes, type: text}
      - {name: due, type: datetime}
      - {name: paid, type: boolean}
      - {name: scan, type: file}
  - name: Line
    attributes:
      - {name: job, type: reference, to: Job, inline: true, on_delete: cascade}
      - {name: item, type: string}
      - {name: hours, type: integer}
"""


def test_the_second_of_two_browsers_chooses_between_both_values_and_keeps_its_file(sign_in, installation, tmp_path):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    job = {"title": "Roof", "rate": 100, "notes": "\nTwo\nlines ", "due": "2031-01-30T14:30:00.25Z"}
    client.call("POST", "data/Job/", job, expect=201)
    client.call("POST", "data/Line/", {"job": 1, "item": "tiles", "hours": 1}, expect=201)
    first, second = sign_in(server), sign_in(server)
    for browser, rate, hours in ((first, "150", "2"), (second, "120", "3")):
        browser.page.goto(f"{server.url}/admin/dyn/job/1/change/")
        browser["#id_rate"].fill(rate)
        browser["[name$='-0-hours']"].fill(hours)
    (tmp_path / "plan.txt").write_text("The plan")
    second["#id_scan"].set_input_files(tmp_path / "plan.txt")
    first.press("Save")
    first.shows(".messagelist", "successfully")
    theirs = {"notes": "Other", "due": "2032-01-01T00:00:00Z", "paid": True}
    stored = client.call("PATCH", "data/Job/1/", theirs)

    second.press("Save")
    expect(second[".conflict"]).to_have_count(2)
    second.shows(".field-rate .conflict", "Keep the saved one: 150.00 (saved by you on")
    assert client.call("GET", "data/Job/1/") == stored
    second.page.get_by_label("Use mine: 120").check()
    second.page.get_by_label("Keep the saved one: 2 ").check()
    second.press("Save")
    second.shows(".messagelist", "successfully")
    saved = client.call("GET", "data/Job/1/")
    assert saved == stored | {"rate": "120.00", "scan": saved["scan"]}
    assert ("plan.txt" in str(saved["scan"]), client.call("GET", "data/Line/1/")["hours"]) == (True, 2)

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.production

MODEL = """\
enumerations:
- {name: Status, values: [out, paid]}
entities:
- name: Booking
  attributes:
  - {name: name, type: string}
  - {name: status, type: enum, enumeration: Status}
  - {name: starts, type: date}
  - {name: ends, type: date}
  - {name: total, type: decimal}
  - {name: photo, type: file}
  views:
    list:
      saved: [{label: {en: Long, de: Lang}, where: "total > 1\\nand total < 9", ordering: [starts, ends, -total]}]
"""
MARKUP = "<img src=x onerror=alert(1)>"


def test_forms_set_units_views_and_reports_and_drop_nothing(sign_in, installation):
    server = installation.serve("--no-worker")
    client = installation.client(server)
    client.call("POST", "model/publish/", {"candidate_yaml": MODEL}, expect=201)
    builder = sign_in(server)
    builder.view("Visual")
    fill_in_views(builder)
    fill_in_reports(builder)
    builder.view("Review")
    builder.shows("#changes", "Add report income (sum(price) of Booking, by status, as a bar chart)")
    builder.publish()
    wanted = (
        "unit: EUR",
        "accept: image",
        "totals: [price]",
        '{label: {de: Lang, en: Longest}, where: "price > 1\\nand price < 9", ordering: [starts, ends, -price]}',
        "where: \"status = 'out'\", ordering: [-ends], columns: [name], group_by: status}",
        "calendar: {starts: starts, ends: ends}",
        "{name: income, of: Booking, by: [status], values: [sum(price)], chart: bar}",
    )
    assert [each for each in wanted if each not in builder.yaml] == []
    assert [each for each in ("board:", "name: all") if each in builder.yaml] == []


def refused(builder, words, **values):
    builder.fill(**values).press("Save")
    builder.shows("dialog[open] .errornote", words)


def fill_in_views(builder):
    builder.form("Edit: total", Unit="EUR")
    builder.form("Edit: photo", Accepts=["image"])
    builder.form("Edit: Totals", Total=True)
    builder.form("Edit: Board", A_column=["status"])
    builder.form("Edit: Calendar", Starts=["starts"], Ends=["ends"])
    builder.form("Edit: Long", Label="Longest")
    builder.press("Add a saved view")
    refused(builder, "already a saved view", Label="longest")
    refused(builder, "'lost' is not a value of Status", Label=MARKUP, Only_records="status = 'lost'")
    builder.check_accessibility()
    builder.fill(Only_records="status = 'out'", Sort_by=["-ends"], Group_by=["status"], Name=True).press("Save")
    builder.shows("#visual .page", MARKUP)
    builder.form("Edit: List columns", Choose_automatically=False, Name=True)
    builder.shows("#visual .page", "Cards by Status")
    builder.form("Edit: Board", A_column=[""])


def fill_in_reports(builder):
    builder.press("Add a report")
    refused(builder, "needs groups", Label="Revenue", Figures="sum(total)")
    builder.fill(Grouped_by="status").press("Save")
    builder.shows("#visual .page h3", "Revenue")
    expect(builder["#report-preview"]).to_have_attribute("data-report", "revenue")
    builder.check_accessibility("dark")
    builder.form("Edit: revenue", Name="income")
    builder.shows("#visual .page h3", "Income")
    builder.press("Add a report")
    refused(builder, "already a report named income", Label="Income", Shown_as=["number"])
    builder.fill(Label="All").press("Save")
    builder.shows("#visual .page h3", "All")
    builder.press("Move up: all")
    expect(builder["#visual nav ul"].last).to_have_text("All+Income+")
    builder.press("Edit: all")
    # As a draft of the agent's does when it arrives under an open form.
    changed = builder.yaml.replace("chart: number", "chart: table")
    builder.page.evaluate("text => ace.edit('yaml-editor').setValue(text)", changed)
    refused(builder, "has changed in the working copy meanwhile", Label="Every")
    builder.press("Cancel", "Remove: all")
    builder.shows("#visual .page h3", "Booking")
    builder.form("Edit: total", Name="price")

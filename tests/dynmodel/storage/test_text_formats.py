"""A type change reads what an import reads, in one format for each column."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from dynmodel.publishing import publish
from dynmodel.review import review
from dynmodel.schema.findings import FindingsError
from tests.support.model import change, edited, go_back, links, publish_yaml, records, update, values

#: The texts, the new keys, the values, and the findings other than advice.
CASES = {
    "amount": (
        ["$1,200.50", "tbc", "7.5"],
        "decimal",
        [Decimal("1200.5"), None, Decimal("7.5")],
        "VALUES_NOT_CONVERTED",
    ),
    "due": (
        ["30/01/2031", "tbc", "01/02/2031"],
        "date",
        [date(2031, 1, 30), None, date(2031, 2, 1)],
        "VALUES_NOT_CONVERTED",
    ),
    "german": (["1.200", "3,5", "4"], "decimal", [1200, Decimal("3.5"), 4], ""),
    "mostly": (
        ["1/30/2031", "1/31/2031", "30/1/2031"],
        "date",
        [date(2031, 1, 30), date(2031, 1, 31), None],
        "VALUES_NOT_CONVERTED",
    ),
    "born": (
        ["6/17/30", "2031-01-30", "5 May 1990"],
        "date",
        [date(1930, 6, 17), date(2031, 1, 30), date(1990, 5, 5)],
        "",
    ),
    "seen": (
        ["2031/01/30 2:05 PM GMT+1", None, None],
        "datetime",
        [datetime(2031, 1, 30, 13, 5, tzinfo=UTC), None, None],
        "",
    ),
    "opens": (["2:30 PM", "9:00", "10:00"], "time", [time(14, 30), time(9), time(10)], ""),
    "done": (["checked", "nein", None], "boolean", [True, False, None], ""),
    "money": (["$5", "€5", "5"], "integer", [5, 5, 5], "UNITS_DIFFER"),
    "either": (["1.200", "950", "2.500"], "float", [1.2, 950, 2.5], "FORMAT_UNCLEAR"),
}


def start_with(**columns):
    attributes = ", ".join(f"{{name: {name}, type: string}}" for name in columns)
    publish_yaml(f"entities: [{{name: Bill, attributes: [{attributes}]}}]")
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    records("Bill").bulk_create(records("Bill").model(**row) for row in rows)


def test_texts_convert_as_people_write_them_and_come_back(database):
    start_with(**{name: case[0] for name, case in CASES.items()})
    snapshot = edited(*(update("Bill", name, type=case[1]) for name, case in CASES.items()))
    findings = review(snapshot).findings
    asked = {(each.attribute, each.code) for each in findings if each.severity != "advice"}
    assert asked == {(name, case[3]) for name, case in CASES.items() if case[3]}
    told = {each.attribute: each for each in findings if each.code == "FORMAT_CHOSEN"}
    assert "read day first in 2 records" in told["due"].message
    assert "with a decimal comma in 2 records" in told["german"].message
    assert told["amount"].samples == ({"id": 1, "value": "$1,200.50", "becomes": "1200.50"},)
    publish(snapshot, confirm=True)
    assert {name: values("Bill", name) for name in CASES} == {name: case[2] for name, case in CASES.items()}
    go_back(1)
    assert {name: values("Bill", name) for name in CASES} == {name: case[0] for name, case in CASES.items()}


def test_two_formats_that_fit_are_a_question_which_the_document_answers(database):
    start_with(due=["01/02/2031", "03/03/2031"], size=["1,200", "7"])
    operations = update("Bill", "due", type="date"), update("Bill", "size", type="integer")
    with pytest.raises(FindingsError) as refusal:
        change(*operations)
    due, size = (each for each in refusal.value.findings if each.code == "FORMAT_UNCLEAR")
    assert (due.choices, size.choices) == ({"date_order": ("dmy", "mdy")}, {"decimal_mark": ("point", "comma")})
    assert due.samples == ({"id": 1, "value": "01/02/2031", "becomes": None, "dmy": "2031-02-01", "mdy": "2031-01-02"},)
    change(*operations, update("Bill", "due", date_order="mdy"), update("Bill", "size", decimal_mark="point"))
    assert (values("Bill", "due"), values("Bill", "size")) == ([date(2031, 1, 2), date(2031, 3, 3)], [1200, 7])


def test_the_trash_and_an_undo_read_texts_as_the_publish_did(api):
    start_with(
        due=["30/01/2031", "01/02/2031", "03/04/2031"], size=["2,5", "1.200", "1"], solo=[None, "1/30/2031", None]
    )
    writes = [api("DELETE", "data/Bill/2/", expect=204), api("PATCH", "data/Bill/3/", {"due": "05/06/2031"}, 200)]
    change(
        *(update("Bill", name, type=kind) for name, kind in [("due", "date"), ("size", "decimal"), ("solo", "date")])
    )
    for write in writes:
        api("POST", f"change-sets/{write['Change-Set']}/undo/", expect=200)
    assert values("Bill", "due")[1:] == [date(2031, 2, 1), date(2031, 4, 3)]
    assert (values("Bill", "size")[1], values("Bill", "solo")[1]) == (1200, date(2031, 1, 30))
    go_back(1)
    assert (values("Bill", "due")[1], values("Bill", "size")[1]) == ("01/02/2031", "1.200")


def test_a_time_with_no_zone_is_read_as_an_import_reads_it_also_after_the_zone_has_changed(api, settings):
    settings.TIME_ZONE = "Europe/Berlin"
    texts = ["2031-01-30 09:00", "30/07/2031 09:00", "2031-01-30T09:00Z", "2031-03-30 02:30", "2031-01-31 09:00"]
    start_with(seen=texts)
    deletion = api("DELETE", "data/Bill/5/", expect=204)
    snapshot = edited(update("Bill", "seen", type="datetime"))
    [told] = (each for each in review(snapshot).findings if each.code == "FORMAT_CHOSEN")
    assert (told.rows, "the time in Europe/Berlin" in told.message) == (2, True)
    publish(snapshot, confirm=True)
    settings.TIME_ZONE = "Asia/Tokyo"
    api("POST", f"change-sets/{deletion['Change-Set']}/undo/", expect=200)
    assert [each and each.hour for each in values("Bill", "seen")] == [8, 7, 9, None, 8]
    go_back(1)
    assert values("Bill", "seen") == texts


def test_a_list_with_quotes_or_addresses_becomes_links(database):
    start_with(tags=['red,"big, heavy"', f"red (https://www.notion.so/red-{'0' * 32}?pvs=21)"])
    tag = {"action": "create_entity", "entity": "Tag", "attributes": [{"name": "name", "type": "string"}]}
    change(tag, update("Bill", "tags", type="many", to="Tag", create_missing=True), confirm=True)
    assert (values("Tag", "name"), links("Bill", "tags")) == (["red", "big, heavy"], [[1, 2], [1]])

"""Files whose plain reading would be wrong. Each is read rightly, or the user is told."""

import io

import pytest
import xlsxwriter
from django.core.management import CommandError

from tests.dynmodel.transfer.files import columns_of, survey_of
from tests.support.model import publish_yaml


def test_a_workbooks_number_formats_keep_zeros_and_are_told(save):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        sheet = book.add_worksheet("R&D")
        sheet.write_row(1, 2, ["code", "share", "price"])
        for row, currency in enumerate(["$#,##0", "[$€-407] #,##0"], start=2):
            for column, (value, code) in enumerate([(123, "00000"), (0.1, "0%"), (5, currency)], start=2):
                sheet.write(row, column, value, book.add_format({"num_format": code}))
    path = save("a.xlsx", stream.getvalue())
    assert columns_of(path)["code"] == ("string", ["00123", "00123"])
    percent, currencies = survey_of(path).table.notes
    assert ("10% is 0.1" in percent, "($, €)" in currencies) == (True, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("n\tmenge\nA\t1.200\nB\t950\n", "decimal places or thousands"),
        ("n,cost\nA,1.234 €\nB,900 €\n", "is read as 1.234"),
        ("Population,\ncountry,2023\nA,1\nB,2\n", "If it is a title"),
        ("Report,,Printed today\n\nname,city,mail\nA,B,C\n", "The header is row 3"),
        ("item,price\nAnn,3,50\nBob,4,20\nD,7\n", "2 rows cannot be loaded"),
        ("name,qty,price\nA,1,2\nTotal sales,1,2\nSource: x,,\n", "2 rows cannot be loaded"),
    ],
)
def test_a_doubtful_reading_is_told(save, text, words):
    survey = survey_of(save("a.csv", text))
    told = [*survey.table.notes, *(str([each.notes, each.question]) for each in survey.readings)]
    assert words in " ".join(told)


def test_a_span_of_time_and_a_version_stay_text(save):
    columns = columns_of(save("a.csv", "slot,version,at\n13/01/2024 10:00-11:00,1.10,2024-01-13T10:00-05:00\n"))
    assert [kind for kind, _ in columns.values()] == ["string", "string", "datetime"]


def test_a_dumps_hidden_objects_are_named_and_twin_tables_are_refused(save, run_import):
    dump = "CREATE TABLE `a` (id int);\n/*!50001 CREATE VIEW `vw` AS SELECT 1 */;\n/*!50003 TRIGGER t x */;"
    output = run_import(save("a.sql", dump))
    assert ("the view vw" in output, "the trigger t" in output) == (True, True)
    with pytest.raises(CommandError, match="in both a and b"):
        run_import(save("b.sql", "CREATE TABLE a.person (id int); CREATE TABLE b.person (id int);"))


def test_an_update_leaves_alone_what_an_object_does_not_mention(save, run_import, api):
    attributes = "{name: code, type: string}, {name: name, type: string}, {name: size, type: decimal}"
    publish_yaml(f"entities: [{{name: Item, attributes: [{attributes}]}}]")
    api("POST", "data/Item/", [{"code": code, "name": "kept"} for code in "ab"], 201)
    text = (
        '[{"code": "a", "size": "$5"}, {"code": "b", "name": null, "size": "5%"}, {"code": "c", "name": "01/02/2024"}]'
    )
    output = run_import(save("a.json", text), "--into", "Item", "--key", "code", "--yes")
    assert [each["name"] for each in api.json("GET", "data/Item/")["results"]] == ["kept", None, "01/02/2024"]
    assert "same unit" in output

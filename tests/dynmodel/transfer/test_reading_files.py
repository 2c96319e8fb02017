"""However a file was saved, it gives the same table, or a refusal that names the cause."""

import io
import json
import zipfile
from datetime import date, time
from decimal import Decimal

import pytest

from dynmodel.errors import InvalidArgumentError, TooLargeError
from dynmodel.transfer.options import Options
from dynmodel.transfer.sources import SourceFile, read_files
from dynmodel.transfer.sources import workbook as workbook_source
from tests.dynmodel.transfer.files import columns_of, survey_of, workbook

CLEAN = 'name,price,placed\n"Zoë, Ltd",1234.5,2024-03-17\nBo,-2.25,2024-01-02\n'
SEMICOLONS = "name;price;placed\r\nZoë, Ltd;1.234,50 €;17.03.2024\r\nBo;-2,25 €;02.01.2024\r\n"
ROWS = [["name", "price", "placed"], ["Zoë, Ltd", 1234.5, date(2024, 3, 17)], ["Bo", -2.25, date(2024, 1, 2)]]
OBJECTS = [dict(zip(ROWS[0], [name, price, str(day)], strict=True)) for name, price, day in ROWS[1:]]
EXPECTED = {
    "name": ("string", ["Zoë, Ltd", "Bo"]),
    "price": ("decimal", [Decimal("1234.5"), Decimal("-2.25")]),
    "placed": ("date", [date(2024, 3, 17), date(2024, 1, 2)]),
}
SAME = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf16.CSV": CLEAN.encode("utf-16"),
    "utf16-unmarked.txt": CLEAN.encode("utf-16-be"),
    "windows.csv": SEMICOLONS.encode("cp1252"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "sep-line.csv": f"sep=;\r\n{SEMICOLONS}",
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "title.csv": f"Orders of 2024\n{CLEAN}",
    "comma-title.csv": f"Orders, by day\n{CLEAN}",
    "padded-title.csv": f"Orders;;\r\nExported:;2024-05-01;\r\n;;\r\n{SEMICOLONS}",
    "empty-rows.csv": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty-columns.csv": ',name,,price,placed,\n,"Zoë, Ltd",,1234.5,2024-03-17,\n,Bo,,-2.25,2024-01-02,\n',
    "spaces.csv": ' name , price,placed \n "Zoë, Ltd" , 1234.5\xa0,2024-03-17 \nBo  ,-2.25, "2024-01-02" \n',
    "money.csv": 'name,price,placed\n"Zoë, Ltd","$1,234.50","March 17, 2024"\nBo,($2.25),2-Jan-24\n',
    "clean.xlsx": workbook(Sheet1=ROWS),
    "offset.xlsx": workbook(origin=(3, 2), Empty=[], Sheet1=[["Orders"], [], *ROWS]),
    "serials.xlsx": workbook(Sheet1=[ROWS[0], ["Zoë, Ltd ", "1234,50", 45368], ROWS[2]]),
    "clean.json": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"data": OBJECTS}).encode("utf-16"),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "list.jsonl": json.dumps(OBJECTS),
}


@pytest.mark.parametrize("name", SAME)
def test_each_way_of_saving_gives_the_same_table(save, name):
    assert columns_of(save(name, SAME[name])) == EXPECTED


REFUSED = {
    "empty.csv": (" \n\n", "empty.csv is empty"),
    "quote.csv": ('a,b\n1,2\n3,"open\n5,6\n', "line 3: A value starts with a quote"),
    "russian.csv": ("Фамилия;Город".encode("cp1251") + b"\n1;2", "line 1: .* name its encoding"),
    "mixed.csv": ("a\né\n".encode() + "é\n".encode("cp1252"), "Save it as UTF-8"),
    "comma.json": ('[\n{"a": 1},\n]', "line 3, column 1|line 2, column 9"),  # Python 3.13 points at the comma.
    "twice.json": ('[{"a": 1, "a": 2}]', "the key 'a' twice"),
    "deep.json": ("[" * 1_000_000, "nested too deeply"),
    "numbers.json": ("[1, 2]", "Expected a list of objects"),
    "broken.jsonl": ('{"a": 1}\n{"a": 2}\n{"a": \n', "line 3"),
    "cut.xlsx": (workbook(Sheet1=ROWS)[:900], "cannot be read as a workbook"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as XLSX"),
    "cut.db": (b"SQLite format 3\0" + bytes(200), "cannot be read as a SQLite database"),
    "photo.png": (b"\x89PNG", "none of the kinds"),
    "nul.sql": ("CREATE TABLE a (b text DEFAULT '\0');", "U.0000"),
    "prose.sql": ("Hello there;", "no usable CREATE TABLE"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_an_unreadable_file_is_refused_with_the_cause(save, name):
    content, cause = REFUSED[name]
    with pytest.raises(InvalidArgumentError, match=cause):
        survey_of(save(name, content))


def test_a_deep_value_is_read_whole_or_refused_whatever_the_size_of_the_stack(save):
    value = '{"a": ' * 45_000 + "1" + "}" * 45_000
    try:
        outcome = columns_of(save("deep.json", f'[{{"a": {value}}}]'))
    except InvalidArgumentError as error:
        outcome = str(error)
    assert outcome in ({"a": ("text", [value])}, "deep.json is nested too deeply.")


def test_another_encoding_is_read_once_it_is_named(save):
    path = save("names.csv", "\n".join(["имя", "Светлана"]).encode("cp1251"))
    assert columns_of(path, encoding="cp1251") == {"имя": ("string", ["Светлана"])}


def test_a_lone_column_keeps_its_commas(save):
    assert columns_of(save("a.csv", "price\n1,5\n2,25\n")) == {"price": ("decimal", [Decimal("1.5"), Decimal("2.25")])}


def test_a_header_with_gaps_is_not_taken_for_a_title(save):
    assert survey_of(save("a.csv", "name,,town,\nAnn,Lee,Rome,x\nBo,Ray,Oslo,y\n")).rows == 2


def test_rows_that_are_no_records_are_reported_and_do_not_sway_the_types(save):
    path = save("a.csv", "id,price\n1,2.50\n2,1,000.00\n3,4.00\nTotal,6.50\n")
    assert [kind for kind, _ in columns_of(path).values()] == ["integer", "decimal"]
    assert sorted(row for batch in survey_of(path).table.batches() for row, _ in batch.faults) == [3, 5]


def test_a_footnote_and_a_row_that_is_cut_short_are_pointed_out(save):
    notes = survey_of(save("a.csv", "a,b,c\n1,2,3\n4,5\n\nSource: the ledger\n")).table.notes
    assert ("Row 5: This row at the end looks like" in notes[0], "Row 3 is the first" in notes[1]) == (True, True)


def test_json_keeps_nested_values_exact_numbers_and_keys_that_come_late(save):
    path = save("a.json", '[{"tags": ["a"], "n": 9007199254740993}, {"tags": {"b": 1.5}, "late": " x "}]')
    assert columns_of(path) == {
        "tags": ("json", [["a"], {"b": 1.5}]),
        "n": ("integer", [9007199254740993, None]),
        "late": ("string", [None, " x "]),
    }


def test_a_workbook_gives_its_own_types_and_tells_of_error_cells(save):
    path = save("a.xlsx", workbook(A=[["at", "ok", "ratio"], [time(9, 30), True, 1.234], [time(17), False, "=1/0"]]))
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(stream := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"><f>1/0</f><v>0", b' t="e"><f>1/0</f><v>#DIV/0!'))
    path = save("b.xlsx", stream.getvalue())
    assert columns_of(path) == {
        "at": ("time", [time(9, 30), time(17)]),
        "ok": ("boolean", [True, False]),
        "ratio": ("decimal", [Decimal("1.234"), None]),
    }
    assert "1 cell with an error" in read_files([SourceFile("b.xlsx", path)], Options()).omissions[0]


def test_a_workbook_that_would_not_fit_in_memory_is_refused_before_it_is_parsed(save, monkeypatch):
    with pytest.raises(TooLargeError, match="spans more than"):
        survey_of(save("far.xlsx", workbook(origin=(2000, 16_000), A=ROWS)))
    monkeypatch.setattr(workbook_source, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TooLargeError, match="unpacks to more than"):
        survey_of(save("big.xlsx", workbook(A=ROWS)))


def test_too_many_columns_are_refused(save):
    with pytest.raises(TooLargeError, match="501 columns"):
        survey_of(save("wide.csv", ",".join(f"c{at}" for at in range(501))))

import csv
import io
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import pytest

from tests.dynmodel.transfer.files import columns_of, survey_of


@pytest.fixture
def column(save):
    def column(*cells, header="value", delimiter=","):
        stream = io.StringIO()
        csv.writer(stream, delimiter=delimiter).writerows([[header, "other"], *([cell, "x"] for cell in cells)])
        return save("a.csv", stream.getvalue())

    return column


def decimals(*texts):
    return "decimal", [text and Decimal(text) for text in texts]


def moment(*parts):
    return datetime(*parts, tzinfo=UTC)


TYPED = [
    (["1", "-2", "", "3.0"], ("integer", [1, -2, None, 3])),
    (["1,200", "15,000", "7"], ("integer", [1200, 15000, 7])),
    (["10.00", "20.00"], decimals("10", "20")),
    (["1.234", "5.678"], decimals("1.234", "5.678")),
    (["1 234,5", "1\u202f000,25", "\u22123,5"], decimals("1234.5", "1000.25", "-3.5")),
    (["CHF 1'234.50", "12.5-", "1,23,456.75"], decimals("1234.5", "-12.5", "123456.75")),
    (["$5", "-$7"], decimals("5", "-7")),
    (["1.5", "NA", "n/a", "#DIV/0!"], decimals("1.5", None, None, None)),
    (["1.5e-12", "0.30000000000000004"], ("float", [1.5e-12, 0.30000000000000004])),
    (["Yes", "n", "TRUE", "0", "ja"], ("boolean", [True, False, True, False, True])),
    (["0", "1"], ("integer", [0, 1])),
    (["01/02/2024", "13/02/2024"], ("date", [date(2024, 2, 1), date(2024, 2, 13)])),
    (["01/02/2024", "2/13/24"], ("date", [date(2024, 1, 2), date(2024, 2, 13)])),
    (["03/03/2024", "2024/1/2"], ("date", [date(2024, 3, 3), date(2024, 1, 2)])),
    (["5 März 2024", "Tue, 5th Mar 2024", "5 de marzo de 2024", "45356"], ("date", [date(2024, 3, 5)] * 4)),
    (["2024-03-05T10:00+02:00", "3/25/2024 8:00 PM"], ("datetime", [moment(2024, 3, 5, 8), moment(2024, 3, 25, 20)])),
    (["2024-03-05T00:00:00Z"], ("datetime", [moment(2024, 3, 5)])),
    (["9:30", "12:05 am"], ("time", [time(9, 30), time(0, 5)])),
    (["a@example.com", "-"], ("email", ["a@example.com", None])),
    (["https://example.com/a?b"], ("url", ["https://example.com/a?b"])),
    ([str(UUID(int=5))], ("uuid", [UUID(int=5)])),
]


@pytest.mark.parametrize(("cells", "expected"), TYPED, ids=[cells[0] for cells, _ in TYPED])
def test_values_are_read_as_people_write_them(column, cells, expected):
    assert columns_of(column(*cells))["value"] == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["4111111111111111", "1"],
        ["+4915112345678"],
        ["12E3", "45"],
        ["1234567890123456789.25"],
        ["$5", "€5"],
        ["NA", "None", "DE"],
        ["NA", "null"],
        ["F", "F"],
        ["1.2.10", "1.3.11"],
        ["10²", "3"],
        ["13/01/2024", "01/13/2024"],
        ["2024-02-30", "2024-02-01"],
    ],
    ids=lambda cells: cells[0],
)
def test_what_a_type_would_change_stays_text(column, cells):
    assert columns_of(column(*cells))["value"] == ("string", cells)


def test_a_header_settles_what_the_values_cannot(column):
    assert columns_of(column("45356", header="Order date"))["Order date"] == ("date", [date(2024, 3, 5)])
    assert columns_of(column("45356", header="Salary"))["Salary"] == ("integer", [45356])
    assert columns_of(column("45356", header="ZIP"))["ZIP"] == ("string", ["45356"])
    assert columns_of(column("1", "0", header="is_new"))["is_new"] == ("boolean", [True, False])


def test_every_row_counts_and_a_slip_is_pointed_out(column):
    reading = survey_of(column(*range(6000), "ten")).readings[0]
    assert reading.keys == {"type": "string"}
    assert "'ten' in row 6002" in reading.notes[0]


def test_dates_that_fit_both_orders_are_a_question(column):
    path = column("03/03/2024", "01/02/2024")
    question = survey_of(path).readings[0].question
    assert (question.option, question.example) == ("date_order", "01/02/2024")
    assert columns_of(path, date_order="mdy")["value"][1][1] == date(2024, 1, 2)


def test_a_column_that_shows_its_order_keeps_it_whatever_is_given(column):
    assert columns_of(column("13/01/2024", "01/02/2024"), date_order="mdy")["value"][1][1] == date(2024, 2, 1)


def test_a_doubtful_decimal_mark_is_a_question_unless_another_column_shows_it(column, save):
    path = column("1.234", "2.500", delimiter=";")
    assert survey_of(path).readings[0].question.option == "decimal_mark"
    assert columns_of(path, decimal_mark="comma")["value"] == ("integer", [1234, 2500])
    assert columns_of(save("b.csv", "count;price\n1.234;2,5\n"))["count"] == ("integer", [1234])

"""Makes files, and reads them as an import would."""

import io
from datetime import date, datetime, time

import xlsxwriter
from django.core.files.uploadedfile import SimpleUploadedFile

from dynmodel.schema.notation.columns import parser_for
from dynmodel.transfer.inference.survey import survey_tables
from dynmodel.transfer.options import Options
from dynmodel.transfer.progress import unreported
from dynmodel.transfer.sources import SourceFile, read_files


def workbook(origin=(0, 0), **sheets):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True, "strings_to_urls": False}) as book:
        codes = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm", time: "hh:mm"}
        formats = {kind: book.add_format({"num_format": code}) for kind, code in codes.items()}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, values in enumerate(rows, start=origin[0]):
                for column, value in enumerate(values, start=origin[1]):
                    sheet.write(row, column, value, formats.get(type(value)))
    return stream.getvalue()


def upload(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def survey_of(path, **given):
    options = Options(**given)
    return survey_tables(read_files([SourceFile(path.name, path)], options).tables, options, unreported)[0]


def columns_of(path, **given):
    """By header: each column's type and values. It fails if detection has chosen a type that a cell does not fit."""
    survey, columns = survey_of(path, **given), {}
    for at in survey.positions:
        reading = survey.readings[at]
        assert reading.question is None
        cells = [cell for batch in survey.table.batches() for cell in batch.columns[at]]
        values, refusals = parser_for(reading.keys["type"], reading.notation).parse(cells)
        assert refusals == {}
        columns[survey.table.headers[at]] = reading.keys["type"], values
    return columns

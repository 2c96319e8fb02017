from typing import Literal

from dynmodel.schema.document import Document, Text
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.operations.base import BaseOperation, OperationError
from dynmodel.schema.reports import Report
from dynmodel.schema.view_diff import report_in_words


class SetReport(BaseOperation):
    """Add a report, or replace the whole report of that name."""

    action: Literal["set_report"] = "set_report"
    report: Report

    def apply(self, document: Document) -> Document:
        reports = [self.report if each.name == self.report.name else each for each in document.reports]
        return document.replace(reports=reports if self.report in reports else [*reports, self.report])

    def describe(self) -> str:
        return f"Set the report {self.report.name}: {report_in_words(self.report)}"


class RenameReport(BaseOperation):
    """Rename a report."""

    action: Literal["rename_report"] = "rename_report"
    report: Text
    new_name: Text

    def apply(self, document: Document) -> Document:
        old = _find(document, self.report)
        if any(each is not old and each.name.lower() == self.new_name.lower() for each in document.reports):
            raise OperationError(f"There is already a report named {quote(self.new_name)}. Use another name.")
        new = old.replace(name=self.new_name)
        return document.replace(reports=[new if each is old else each for each in document.reports])

    def describe(self) -> str:
        return f"Rename report {self.report} to {self.new_name}"


class RemoveReport(BaseOperation):
    """Remove a report."""

    action: Literal["remove_report"] = "remove_report"
    report: Text

    def apply(self, document: Document) -> Document:
        old = _find(document, self.report)
        return document.replace(reports=[each for each in document.reports if each is not old])

    def describe(self) -> str:
        return f"Remove report {self.report}"


def _find(document: Document, name: str) -> Report:
    if report := next((each for each in document.reports if each.name == name), None):
        return report
    choices = suggest(name, [each.name for each in document.reports])
    raise OperationError(f"There is no report named {quote(name)}.{choices}")

"""Saved views and reports in plain words, and what differs between two lists of reports."""

from collections.abc import Iterator, Sequence
from typing import Literal

from dynmodel.schema.reports import Report
from dynmodel.schema.views import SavedView

Kind = Literal["added", "removed", "renamed", "changed", "reordered"]

_CHARTS = {"bar": "a bar chart", "line": "a line chart", "number": "a number", "table": "a table"}
_REPORT_KEYS = {"label": "label", "of": "entity", "where": "condition", "by": "grouping"}


def saved_view_in_words(view: SavedView) -> str:
    """Two views with the same label in English have the same words only if they are equal."""
    words = [f"records where {view.where}" if view.where else "all records"]
    if view.ordering is not None:
        words.append(f"sorted by {_listed(view.ordering)}")
    if view.group_by:
        words.append(f"grouped by {view.group_by}")
    if view.columns is not None:
        words.append(f"with the columns {_listed(view.columns)}")
    if isinstance(view.label, dict):
        words.append(f"labelled {_listed(view.label)}")
    return ", ".join(words)


def saved_view_title(view: SavedView) -> str:
    return f"saved view '{view.label_in()}'"


def report_in_words(report: Report) -> str:
    where = f" where {report.where}" if report.where else ""
    by = f", by {_listed(report.by)}" if report.by else ""
    return f"{_listed(report.values)} of {report.of}{where}{by}, as {_CHARTS[report.chart]}"


def compare_reports(before: Sequence[Report], after: Sequence[Report]) -> Iterator[tuple[Kind, Report, str]]:
    """Matched by name. One that is gone was renamed if a new one has the same figures."""
    old, new = {each.name: each for each in before}, {each.name: each for each in after}
    gone = [each for each in old.values() if each.name not in new]
    names = {name: name for name in old if name in new}
    for report in after:
        if (was := old.get(report.name)) is None:
            was = next((each for each in gone if report_in_words(each) == report_in_words(report)), None)
            if was is None:
                yield "added", report, f"Add report {report.name} ({report_in_words(report)})"
                continue
            gone.remove(was)
            names[was.name] = report.name
            yield "renamed", report, f"Rename report {was.name} to {report.name}"
        details = [
            f"{_REPORT_KEYS.get(key, key)} from {_listed(getattr(was, key))} to {_listed(value)}"
            for key, value in report
            if key != "name" and value != getattr(was, key)
        ]
        if details:
            yield "changed", report, f"Change report {report.name}: {'; '.join(details)}"
    for report in gone:
        yield "removed", report, f"Remove report {report.name}"
    kept_before = [names[name] for name in old if name in names]
    kept_after = [name for name in new if name in kept_before]
    if moved := next((name for name, was in zip(kept_after, kept_before, strict=True) if name != was), None):
        yield "reordered", new[moved], f"Change the order, starting at report {moved}"


def _listed(value: str | Sequence[str] | dict[str, str] | None) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{text} ({language})" for language, text in value.items())
    return (value if isinstance(value, str) else ", ".join(value or ())) or "none"

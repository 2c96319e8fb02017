"""Each report's name, entity and formulas, and whether its chart can show them."""

from collections.abc import Iterator

from dynmodel.schema.document import Entity
from dynmodel.schema.findings import Finding
from dynmodel.schema.formulas.queries import check_where
from dynmodel.schema.formulas.summaries import MAX_BY, MAX_VALUES, check_by, check_value
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.groups import groups_named
from dynmodel.schema.hosts import is_host
from dynmodel.schema.names import name_problem, quote, suggest
from dynmodel.schema.reports import Report
from dynmodel.schema.scope import Scope
from dynmodel.schema.validation.entities import MAX_GROUP_NAME_LENGTH

MAX_REPORTS = 100


def check_reports(scope: Scope) -> Iterator[Finding]:
    reports, seen = scope.document.reports, set()
    if len(reports) > MAX_REPORTS:
        message = f"There may be at most {MAX_REPORTS} reports in a model, and there are {len(reports):,}."
        yield _finding(reports[MAX_REPORTS], "LIMIT_EXCEEDED", message)
        return
    for report in reports:
        if problem := name_problem(report.name):
            message = f"The report name {quote(report.name)} {problem}. Other text belongs in its `label`."
            yield _finding(report, "INVALID_NAME", message, "name")
        elif report.name.lower() in seen:
            message = f"The report name {quote(report.name)} is used twice. Rename or remove one of them."
            yield _finding(report, "DUPLICATE_NAME", message, "name")
        seen.add(report.name.lower())
        if not is_host(report.of) and (entity := scope.entity(report.of)):
            yield from list(_check_shape(report)) or _check_formulas(report, entity, scope)
        else:
            message = (
                f"The report {report.name} is of {quote(report.of)}, which is not an entity of the model. Change "
                f"`of`, or remove the report.{suggest(report.of, [each.name for each in scope.document.entities])}"
            )
            yield _finding(report, "UNKNOWN_ENTITY", message, "of")


def _check_shape(report: Report) -> Iterator[Finding]:
    problems = {}
    if not 1 <= len(report.values) <= MAX_VALUES:
        problems["values"] = f"needs 1 to {MAX_VALUES} `values`, such as count() or sum(total)."
    if len(report.by) > MAX_BY:
        problems["by"] = f"may have at most {MAX_BY} formulas under `by`."
    elif report.by and report.chart == "number":
        problems["chart"] = "is a number, which has no groups. Remove `by`, or make it a bar, a line or a table."
    elif not report.by and report.chart in ("bar", "line"):
        problems["chart"] = f"is a {report.chart} chart, which needs groups. Give it a `by`, or make it a number."
    if any(len(group) > MAX_GROUP_NAME_LENGTH for group in groups_named((), [report])):
        problems["where"] = f"names a group of more than {MAX_GROUP_NAME_LENGTH} characters."
    for key, problem in problems.items():
        yield _finding(report, "INVALID_REPORT", f"The report {report.name} {problem}", key)


def _check_formulas(report: Report, entity: Entity, scope: Scope) -> Iterator[Finding]:
    def invalid(error: FormulaError, text: str, key: str, *position: int) -> Finding:
        message = f"The `{key}` of the report {report.name}, {quote(text)}, is not valid. {error}"
        return _finding(report, "INVALID_FORMULA", message, key, *position)

    if report.where is not None:
        try:
            check_where(scope, entity, report.where)
        except FormulaError as error:
            yield invalid(error, report.where, "where")
    for position, text in enumerate(report.by):
        try:
            check_by(scope, entity, text)
        except FormulaError as error:
            yield invalid(error, text, "by", position)
    for position, text in enumerate(report.values):
        try:
            result = check_value(scope, entity, text).type
        except FormulaError as error:
            yield invalid(error, text, "values", position)
            continue
        if report.chart in ("bar", "line") and result.kind != "number":
            message = (
                f"The report {report.name} is a {report.chart} chart, which draws numbers, and {quote(text)} gives "
                f"{result}. Remove that value, or make the report a table."
            )
            yield _finding(report, "INVALID_REPORT", message, "values", position)


def _finding(report: Report, code: str, message: str, *key: str | int) -> Finding:
    identity = ":".join(map(str, (code, report.uid, *key)))
    return Finding(id=identity, code=code, message=message, uid=report.uid, key=key)

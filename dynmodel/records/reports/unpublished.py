"""Whether a report of a working copy can be worked out on the live tables."""

from typing import Any

from dynmodel.records.reports.running import checked_formulas
from dynmodel.schema.document import Document
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import members_read
from dynmodel.schema.reports import Report
from dynmodel.schema.scope import Scope
from dynmodel.storage.state import ModelState


def needs_publish(report: Report, document: Document, state: ModelState) -> bool:
    """True if it reads anything that is new or different in `document`, which has all its uids.

    Raises FormulaError if it is not valid in that document either.
    """
    wanted = _meaning(Scope(document), report)
    try:
        return _meaning(state.layout.scope, report) != wanted
    except FormulaError:
        return True


def _meaning(scope: Scope, report: Report) -> list[Any]:
    """The same name may stand for another attribute in two documents, or for one whose values a publish converts."""
    if (entity := scope.entity(report.of)) is None:
        raise FormulaError(f"There is no entity {report.of}.")
    trees = checked_formulas(scope, entity, report)
    attributes = [member.attribute for tree in trees for member in members_read(tree)]
    enumerations = filter(None, (scope.enumeration(each.enumeration) for each in attributes if each.enumeration))
    return [
        entity.uid,
        trees,
        [(each.uid, each.type, each.type == "decimal" and each.precision) for each in attributes],
        [{(value.uid, value.name) for value in each.values} for each in enumerations],
    ]

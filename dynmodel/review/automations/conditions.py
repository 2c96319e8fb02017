"""How many records meet each new or changed `when`, as they will be after the publish."""

from collections.abc import Iterator, Sequence

from dynmodel.review.automations.revisions import Revision
from dynmodel.review.constraints import has_givens, records_where
from dynmodel.review.rehearsal import attributes_read, rehearsal, rewritten_attributes
from dynmodel.schema import Finding
from dynmodel.schema.formulas.tree import BOOLEAN, Constant, Node, as_unchanged, givens, members_read
from dynmodel.schema.names import counted
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.planning import Migration

_CONSEQUENCES = {
    "create": "It fires only for records that are added later.",
    "change": "Publishing fires nothing. It fires when a later save makes its `when` turn true.",
    "delete": "It fires when such a record is deleted.",
    "button": "Each record that does gets the button.",
    "schedule": "It fires for each record that does, every time that it runs.",
}


def check_conditions(revisions: Sequence[Revision], migration: Migration, cells: Cells) -> list[Finding]:
    rewritten = rewritten_attributes(migration)
    due = [each for each in revisions if _is_due(each, rewritten)]
    needed = [it for each in due for it in attributes_read(each.entity, _tree(each), migration.layout.scope)]
    with rehearsal(migration, cells, needed) as layout:
        return [finding for each in due for finding in _count(each, layout)]


def _tree(revision: Revision) -> Node:
    return condition.tree if (condition := revision.condition) else Constant(BOOLEAN, True)


def _is_due(revision: Revision, rewritten: set[str]) -> bool:
    now, live = revision.automation, revision.live
    if revision.entity.uid not in revision.migration.state.catalogue.tables:
        return False
    # A schedule with no condition is the one that fires for all that is stored.
    if now.when is None and now.trigger != "schedule":
        return False
    return (
        live is None
        or (live.trigger, live.when) != (now.trigger, now.when)
        or any(member.attribute.uid in rewritten for member in members_read(_tree(revision)))
        or revision.means_otherwise(revision.condition)
    )


def _count(revision: Revision, layout: Layout) -> Iterator[Finding]:
    automation, tree = revision.automation, _tree(revision)
    found = records_where(revision.entity, as_unchanged(tree), True, layout) or {"rows": 0}
    records = counted(found["rows"], "record")
    if automation.when is None:
        message = f"{revision.title} has no `when`, so it fires for every record each time that it runs: {records} now."
        yield revision.finding("RECORDS_MEET_CONDITION", message, rows=found["rows"])
        return
    how = ", saved as they are and with nobody acting" if has_givens(tree) else ""
    consequence = _CONSEQUENCES[automation.trigger]
    if automation.trigger == "change" and givens(tree, "old"):
        consequence = "Publishing fires nothing. It fires for each later save that meets it."
    message = f"{revision.title} has a `when` that {records} would meet now{how}. {consequence}"
    yield revision.finding("RECORDS_MEET_CONDITION", message, "when", **found)

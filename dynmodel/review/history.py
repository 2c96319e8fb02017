"""Findings on what a shorter `history.keep_days` would take from the change log."""

from collections.abc import Iterator

from dynmodel.records.changelog.pruning import count_newly_due
from dynmodel.schema import Document, Finding, Severity
from dynmodel.schema.names import counted
from dynmodel.storage.state import ModelState


def check_history(document: Document, state: ModelState) -> Iterator[Finding]:
    for entity in document.entities:
        # A removed entity is not pruned, so one that comes back may have more than its own limit allows.
        before = live.entity.history if (live := state.class_with(entity.uid)) else None
        if entity.uid not in state.catalogue.tables or before == entity.history:
            continue
        if count := count_newly_due(entity.uid, before, entity.history):
            days, changes = entity.history.keep_days, counted(count, "change")
            loss = (
                f"Keeping the history of {entity.name} for {counted(days, 'day')} deletes {changes} for good."
                if days
                else f"Keeping no values in the history of {entity.name} deletes those of {changes} for good."
            )
            message = f"{loss} Those can then not be undone, and the records that they deleted leave the trash."
            # The days are in the id, so that agreeing to one limit is no consent to a shorter one.
            finding = Finding.about([entity], "HISTORY_SHORTENED", message, "history", severity=Severity.CONFIRM)
            yield finding.model_copy(update={"id": f"HISTORY_SHORTENED:{entity.uid}:{days}", "rows": count})

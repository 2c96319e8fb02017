from importlib.resources import files
from typing import Any

from dynmodel.errors import ConflictError, StaleBaselineError
from dynmodel.publishing import publish
from dynmodel.records.access import unrestricted
from dynmodel.records.inputs import write_json
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import write_transaction
from dynmodel.schema import Snapshot
from dynmodel.starter import rows
from dynmodel.storage.state import ModelState, current_state

_NOT_EMPTY = "The example needs an empty model, and this one is not empty. Nothing was changed."


def starter_yaml() -> str:
    return files("dynmodel.starter").joinpath("rental.yaml").read_text(encoding="utf-8")


def is_empty(state: ModelState) -> bool:
    return not (state.document.entities or state.document.enumerations)


def install_starter(owner: Any, *, author: Any = None) -> dict[str, int]:
    """Publishes the model and adds its records, all or nothing. Returns how many records each entity got.

    The customers belong to the user `owner`. Raises ConflictError unless the model is empty, or else as `publish` does.
    """
    if not is_empty(state := current_state()):
        raise ConflictError(_NOT_EMPTY)
    counts: dict[str, int] = {}

    def add_records(before: ModelState, after: ModelState) -> None:
        # The groups are as new as the model, so the author is in none of them yet.
        with write_transaction(unrestricted(), "import", actor=author, state=after) as write:

            def add(entity: str, records: list[dict[str, Any]]) -> list[int]:
                writer, counts[entity] = RecordWriter(write, after.entity_class(entity)), len(records)
                return [write_json(writer, write.access, None, each).pk for each in records]

            assets, customers = add("Asset", rows.assets()), add("Customer", rows.customers(owner.pk))
            add("Booking", rows.bookings(assets, customers))

    snapshot = Snapshot(baseline_version_id=state.version_id, candidate_yaml=starter_yaml())
    try:
        publish(snapshot, author=author, then=add_records)
    except StaleBaselineError:
        raise ConflictError("Somebody has just published a model, so the example was not added.") from None
    return counts

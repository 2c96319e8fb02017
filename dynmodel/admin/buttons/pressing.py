"""Presses a button on several records in one change set, and words what came of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from django.utils.text import get_text_list
from django.utils.translation import gettext as _

from dynmodel.admin.cells.writing import lock_shown
from dynmodel.errors import BusyError, ConflictError, DynmodelError
from dynmodel.records.access import Access
from dynmodel.records.automations.buttons import press
from dynmodel.records.automations.programs import CompiledAutomation
from dynmodel.records.names import record_names
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import WriteTransaction, write_transaction
from dynmodel.records.wording.labels import counted_records, grouped
from dynmodel.storage.classes.entity_class import EntityClass

#: Of the causes for skipping, and of the records with one cause.
MAX_LISTED = 10


@dataclass
class Pressed:
    done: list[int] = field(default_factory=list)
    #: The ids of the other records, by the reason.
    skipped: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def reasons(self, access: Access, entity_class: EntityClass) -> Iterator[str]:
        causes = list(self.skipped.items())
        for cause, keys in causes[:MAX_LISTED]:
            names = [f"“{name}”" for name in record_names(access, entity_class, keys[:MAX_LISTED]).values()]
            if more := len(keys) - len(names):
                names.append(_("%s more") % grouped(more))
            yield _("Skipped %(names)s: %(cause)s") % {"names": get_text_list([*names], _("and")), "cause": cause}
        if rest := sum(len(keys) for _cause, keys in causes[MAX_LISTED:]):
            yield _("Skipped %(records)s for other reasons.") % {"records": counted_records(entity_class, rest)}


def press_each(write: WriteTransaction, button: CompiledAutomation, keys: Collection[int]) -> Pressed:
    """For those of the records that the user sees. One that is refused stays as it is, and stops no other."""
    writer, pressed = RecordWriter(write, button.entity_class), Pressed()
    seen = sorted(lock_shown(write, button.entity_class, keys, ()))
    writer.lock_related(seen, ())
    for key in seen:
        try:
            with write_transaction():
                press(write, button, writer.lock(key))
        except BusyError:
            raise
        except ConflictError:
            pressed.skipped[_("Its condition does not hold.")].append(key)
        except DynmodelError as error:
            pressed.skipped[reason_of(error)].append(key)
        else:
            pressed.done.append(key)
    return pressed


def reason_of(error: DynmodelError) -> str:
    return " ".join(line for lines in (error.fields or {}).values() for line in lines) or error.message

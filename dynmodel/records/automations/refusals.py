"""Why an automation has refused a write. Its steps may have met what the user is not to see."""

from collections.abc import Iterator

from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.errors import DynmodelError
from dynmodel.records.access import Access
from dynmodel.records.automations.events import Due
from dynmodel.records.constraints import WHOLE_RECORD, InvalidRecordError
from dynmodel.records.rules.locked import RecordLockedError
from dynmodel.storage.classes.entity_class import EntityClass


class AutomationRefusedError(InvalidRecordError):
    """A step was refused, or the automations did not come to an end. It is about the record as a whole."""


def refused(due: Due, target: EntityClass, error: DynmodelError, access: Access) -> AutomationRefusedError:
    """`error` is what a step's write to `target` has raised, and `access` is the user's own."""
    return _error(due, " ".join(dict.fromkeys(_causes(target, error, access))))


def endless(due: Due, depth: int, followers: int) -> AutomationRefusedError:
    cause = _(
        "Automations keep setting each other off: more than %(depth)s in a row, or %(followers)s in all. "
        "An administrator has to give one of them a condition that ends it."
    )
    return _error(due, cause % {"depth": depth, "followers": f"{followers:,}"})


def _error(due: Due, cause: str) -> AutomationRefusedError:
    automation = due.compiled.automation
    label = automation.label_in(get_language() or "en")
    text = _("The automation “%(label)s” (%(name)s) could not be carried out. %(cause)s")
    return AutomationRefusedError.for_fields(
        {WHOLE_RECORD: [text % {"label": label, "name": automation.name, "cause": cause}]}
    )


def _causes(target: EntityClass, error: DynmodelError, access: Access) -> Iterator[str]:
    """A value's own problem may tell of the hidden values that it was made from, so only a superuser is told it."""
    sees_all, may_view = access.user.is_superuser and access.scope.entities is None, access.may("view", target.entity)
    rules = {rule.message_in(get_language() or "en") for rule in target.entity.rules}
    if isinstance(error, RecordLockedError) and not sees_all:
        yield _("It would add to a record that is locked.")
        return
    for name, messages in (error.fields or {WHOLE_RECORD: [error.message]}).items():
        each = target.fields.get(name)
        label = each and capfirst(each.field.verbose_name)
        for message in messages:
            if sees_all or (may_view and message in rules):
                yield f"{label}: {message}" if each else message
            elif each and may_view and access.may_see(each):
                yield _("%(label)s would be left empty, or get a value that is not allowed.") % {"label": label}
            else:
                yield _("What it would save is not allowed. Ask an administrator.")

"""Automations with `trigger: button`: who has which, and pressing one."""

from collections.abc import Collection

from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.errors import ConflictError, NotFoundError, PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.records.automations.events import Due
from dynmodel.records.automations.programs import CompiledAutomation, EntityAutomations, holding, with_old_values
from dynmodel.records.automations.running import Chain
from dynmodel.records.automations.triggering import Outcome
from dynmodel.records.rules.row_locks import RowLocks
from dynmodel.records.transactions import WriteTransaction
from dynmodel.schema.automations.parts import Automation
from dynmodel.schema.names import quote, suggest
from dynmodel.storage.classes.entity_class import EntityClass, Record
from dynmodel.tokens.scopes import require_writable


def offered_buttons(access: Access, entity_class: EntityClass) -> list[Automation]:
    """Those that the user may press on some record, in the document's order."""
    return [each.automation for each in _offered(access, entity_class)]


def buttons_for(access: Access, entity_class: EntityClass, keys: Collection[int]) -> dict[int, list[Automation]]:
    """By id: the buttons that the user may press now. A page takes two queries at most, and none without buttons.

    A record that is hidden or does not exist has none.
    """
    offered = _offered(access, entity_class)
    seen = access.seen_among(entity_class, keys) if offered else ()
    met = holding(entity_class, dict.fromkeys(seen, access.givens), offered)
    return {key: [each.automation for each in met.get(key, ())] for key in keys}


def find_button(access: Access, entity_class: EntityClass, name: str) -> CompiledAutomation:
    """Raises NotFoundError, or PermissionDeniedError if it is not for the user."""
    access.require("view", entity_class.entity)
    require_writable(access.user)
    if (button := EntityAutomations.of(access.state, entity_class).find("button", name)) is None:
        choices = suggest(name, [each.name for each in offered_buttons(access, entity_class)])
        raise NotFoundError(f"{entity_class.entity.name} has no button named {quote(name)}.{choices}")
    if not access.may_press(entity_class.entity, button.automation):
        raise PermissionDeniedError(_("None of your groups may press “%(label)s”.") % {"label": _label(button)})
    return button


def press(write: WriteTransaction, button: CompiledAutomation, record: Record) -> None:
    """`record` is as `RecordWriter.lock` gave it, and gets the new values. The lock makes two presses take turns.

    Raises ConflictError if `when` does not hold, or AutomationRefusedError. The caller then rolls back.
    """
    entity_class, key = button.entity_class, record.pk
    RowLocks(write.state, entity_class).lock_related([key])
    if not holding(entity_class, {key: write.givens}, [button]).get(key):
        text = _("“%(label)s” does not apply to this record as it is now. It may have been pressed already.")
        raise ConflictError(text % {"label": _label(button)})
    given = with_old_values(entity_class, [key], write.givens, [button])[key]
    Outcome(Chain(write).start(Due(write, button, key, given))).show(record)


def _offered(access: Access, entity_class: EntityClass) -> list[CompiledAutomation]:
    buttons = EntityAutomations.of(access.state, entity_class).on("button")
    return [each for each in buttons if access.may_press(entity_class.entity, each.automation)]


def _label(button: CompiledAutomation) -> str:
    return button.automation.label_in(get_language() or "en")

"""The changes that automations have made with the document's rights, which their actor may lack."""

from uuid import UUID

from django.db.models import Q, QuerySet

from dynmodel.records.access import Access
from dynmodel.records.automations.buttons import offered_buttons
from dynmodel.records.automations.models import Firing
from dynmodel.records.models import AUTOMATION_SOURCE, Change
from dynmodel.records.tables import StoredTable


class AutomatedChanges:
    """Those that an undo takes back whatever the user may do themselves.

    They go with the write that set them off, or with the user's own press of a button, and only if the whole change
    set goes. Otherwise a user could keep a discount, and take back the flag that asks for its approval.
    """

    def __init__(self, access: Access, change_set: UUID, only: Q | None = None) -> None:
        changes = Change.objects.filter(change_set=change_set)
        self._access, self._all = access, changes.filter(source=AUTOMATION_SOURCE)
        # The undo checks the user's rights for these.
        live = [each.uid for each in access.state.document.entities]
        causes = changes.filter(is_undone=False, entity__in=live).exclude(source=AUTOMATION_SOURCE)
        self._applies = not only and self._all.exists() and (causes.exists() or self._is_own_press(change_set))

    def includes(self, change: Change) -> bool:
        return self._applies and change.source == AUTOMATION_SOURCE

    def leave_out(self, changes: QuerySet[Change]) -> QuerySet[Change]:
        return changes.exclude(source=AUTOMATION_SOURCE) if self._applies else changes

    def go_beyond_rights(self) -> bool:
        """Whether the user could not be sure to take them back by hand."""
        return self._applies and not all(map(self._is_within_rights, self._all.iterator()))

    def _is_own_press(self, change_set: UUID) -> bool:
        """Of a button that is still theirs."""
        access = self._access
        presses = Firing.objects.filter(change_set=change_set, trigger="button", actor_key=str(access.user.pk))
        for uid, name in presses.values_list("entity", "automation")[:1]:
            entity_class = access.state.class_with(uid)
            return entity_class is not None and any(each.name == name for each in offered_buttons(access, entity_class))
        return False

    def _is_within_rights(self, change: Change) -> bool:
        if (entity_class := self._access.state.class_with(change.entity)) is None:
            return True
        if change.action != Change.Action.UPDATE:
            return self._access.limits("delete", entity_class.entity) is None
        fields = (each for uid, each in StoredTable.of(entity_class).fields.items() if uid in change.after)
        return self._access.limits("change", entity_class.entity) is None and all(
            each.attribute.on_save or self._access.may_edit(each) for each in fields
        )

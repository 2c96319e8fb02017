"""The grants' conditions, for an undo. They are asked of the rows before its first step and after its last."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from dynmodel.errors import PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.records.changelog.visibility import RowVisibility
from dynmodel.records.models import Change
from dynmodel.records.tables import StoredTable, batched
from dynmodel.schema.document import ACTIONS
from dynmodel.storage.classes.entity_class import EntityClass


class RowRights:
    """For one entity. Its methods raise PermissionDeniedError."""

    def __init__(self, access: Access, entity_class: EntityClass) -> None:
        self._access, self._entity_class, self._table = access, entity_class, StoredTable.of(entity_class)
        self._limits = {action: access.limits(action, entity_class.entity) for action in ACTIONS}
        self._hides_rows = access.row_limits(entity_class.entity.name) is not None
        #: By conditions: the records that must meet one of them afterwards.
        self._to_meet: dict[tuple[str, ...], set[int]] = defaultdict(set)

    def require_beforehand(self, pending: QuerySet[Change], *, is_own: bool) -> None:
        if not (self._hides_rows or any(self._limits.values())):
            return
        access, entity_class, changes = self._access, self._entity_class, self._own(pending)
        made = set(_created(changes))
        for batch in batched(made):
            self._require_all(access.rows_to("delete", entity_class), self._table.read(batch, (), lock=True))
        for batch in batched(_keys(changes, Change.Action.UPDATE) - made):
            present = self._table.read(batch, (), lock=True)
            self._require_all(access.rows_to("change", entity_class), present)
            for key in present if (wheres := self._limits["change"]) else ():
                self._to_meet[access.grants_met(entity_class, key, wheres or ())].add(key)
        # Whoever brings a record back brings back what went with it, whether or not they see that.
        chosen = set() if is_own else _keys(changes.filter(is_side_effect=False), Change.Action.DELETE)
        if RowVisibility.of(access).known_among(entity_class, chosen) != chosen:
            raise _refusal()
        if wheres := self._limits["add"]:
            self._to_meet[wheres] |= _keys(changes, Change.Action.DELETE)

    def require_afterwards(self, written: set[int], own: QuerySet[Change], automated: set[tuple[int, str]]) -> None:
        """`own` are the undo's own changes. `automated` has the id and uid of each value that an automation had set."""
        for wheres, keys in self._to_meet.items():
            rows = self._access.meeting(self._access.all_rows(self._entity_class), self._entity_class, wheres)
            for batch in batched(keys & written):
                self._require_all(rows, batch)
        for uid, each in self._table.fields.items():
            if each.attribute.to and self._access.hides_links(each):
                moved: set[Any] = set()
                updates = self._own(own).filter(action=Change.Action.UPDATE, after__has_key=uid, has_values=True)
                for key, before, after in updates.values_list("record_id", "before", "after").iterator():
                    if (key, uid) in automated:
                        continue
                    moved |= set(before[uid] or ()) ^ set(after[uid] or ()) if each.is_many else {after[uid]} - {None}
                hidden = each.field.related_model.objects.exclude(pk__in=self._access.link_targets(each).values("pk"))
                if any(hidden.filter(pk__in=batch).exists() for batch in batched(moved)):
                    raise PermissionDeniedError(_("This changed a link to a record that you may not see."))

    def _own(self, changes: QuerySet[Change]) -> QuerySet[Change]:
        return changes.filter(entity=self._entity_class.entity.uid)

    def _require_all(self, rows: QuerySet[Any], keys: Iterable[int]) -> None:
        wanted = list(keys)
        if rows.filter(pk__in=wanted).count() < len(wanted):
            raise _refusal()


def _refusal() -> PermissionDeniedError:
    return PermissionDeniedError(_("Your groups may not take this back for all of its records."))


def _keys(changes: QuerySet[Change], *actions: str) -> set[int]:
    return {key for key in changes.filter(action__in=actions).values_list("record_id", flat=True) if key is not None}


def _created(changes: QuerySet[Change]) -> Iterator[int]:
    yield from _keys(changes, Change.Action.CREATE, Change.Action.RESTORE)
    for loaded in changes.filter(action=Change.Action.LOAD).values_list("after", flat=True):
        yield from range(loaded["first"], loaded["last"] + 1)

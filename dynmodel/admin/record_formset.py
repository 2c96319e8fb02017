"""The rows of one inline, matched with the records as they are when the form comes back."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.forms import BaseInlineFormSet
from django.http import HttpRequest
from django.utils.datastructures import MultiValueDict
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.admin.conflicts import saved_by
from dynmodel.admin.edits import SHOWN_INPUT, Sent, read_shown, write_shown
from dynmodel.admin.inline_deletes import CONSEQUENCES_INPUT, Consequences, consequences_of
from dynmodel.admin.record_form import RecordRefusedError, refused_at
from dynmodel.admin.stale_forms import MODEL_CHANGED, OpenedModel
from dynmodel.errors import PermissionDeniedError, ProtectedRecordError
from dynmodel.records.access import Access
from dynmodel.records.deleting import Deletion, delete_records
from dynmodel.records.names import record_names
from dynmodel.records.queries import is_record_id, lock_records
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import write_transaction
from dynmodel.records.wording.deletions import DeletionPreview
from dynmodel.schema.document import Action, Entity
from dynmodel.storage.classes.entity_class import EntityClass

SEEN_INPUT = "_seen"
#: By the name within the row: the values of each input.
Row = dict[str, list[Any]]


def rows_of(values: Any, prefix: str) -> dict[int, Row]:
    rows: dict[int, Row] = defaultdict(dict)
    for name, each in values.lists() if values else ():
        if found := re.fullmatch(rf"{prefix}-([0-9]{{1,4}})-(.+)", name):
            rows[int(found[1])][found[2]] = each
    return rows


def typed_rows(request: HttpRequest, opened: OpenedModel, entity: Entity, prefix: str) -> list[str]:
    """In words: what the user did in each row of an inline."""
    lines, label = [], entity.label_in(get_language() or "en")
    rows = rows_of(request.POST, prefix)
    for index in sorted({*rows, *rows_of(request.FILES, prefix)}):
        sent = opened.read(entity, request.POST, request.FILES, f"{prefix}-{index}").values()
        edits = _("to be deleted") if "DELETE" in rows[index] else opened.quote([e for e in sent if e.is_touched])
        if edits:
            lines.append(
                _("%(label)s, row %(number)s (%(edits)s)") % {"label": label, "number": index + 1, "edits": edits}
            )
    return lines


def no_place_for(text: str) -> str:
    return _("This form has no place for some of your input any more. Saving again leaves it out: %s") % text


class RecordFormSet(BaseInlineFormSet):  # type: ignore[type-arg]
    # Set on a subclass for each request.
    entity_class: EntityClass
    request: HttpRequest
    access: Access
    form: Any
    data: Any
    prefix: str
    queryset: Any
    #: Of deleting the ticked rows, once the form has been checked.
    consequences: Consequences | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        #: Why the page is shown again, and what else the user should know.
        self._objections: list[str] = []
        self._remarks: list[str] = []
        if self.is_bound:
            self._opened = OpenedModel.of(self.request, self.access)
            self._match_rows()
            vars(self.request).setdefault("dynmodel_inline_remarks", {})[self.prefix] = self._remarks

    @property
    def blank_input(self) -> str:
        return self.empty_form.shown_input  # type: ignore[attr-defined, no-any-return]

    def may_delete(self, record: Any) -> bool:
        return self.can_delete and record.pk in self._deletable

    @cached_property
    def _deletable(self) -> set[int]:
        return self._allowed("delete")

    @cached_property
    def _changeable(self) -> set[int]:
        return self._allowed("change") if self.form.may_change else set()

    def _allowed(self, action: Action) -> set[int]:
        return self.access.allowed_among(action, self.entity_class, [each.pk for each in self.get_queryset()])

    def _match_rows(self) -> None:
        """Numbers the rows afresh: first those whose records exist, then the new ones."""
        total, initial = (self.data.get(f"{self.prefix}-{name}", "0") for name in ("TOTAL_FORMS", "INITIAL_FORMS"))
        if self.save_as_new or not (is_record_id(total) and is_record_id(initial)):
            return
        data, files = rows_of(self.data, self.prefix), rows_of(self.files, self.prefix)
        if not self.instance._state.adding:
            lock_records(self.queryset)
        records, old, new = {str(each.pk): each for each in self.get_queryset()}, list[int](), list[int]()
        for index in range(min(int(total), self.absolute_max)):
            row = data[index]
            key = row.get("id", [""])[-1] if index < int(initial) else None
            if key is None and self.fk.unique and records and not old:
                # Somebody else has made the one record that there can be, so this row edits it.
                row["id"] = list(records)
                row.setdefault(SHOWN_INPUT, self.data.getlist(f"{self.prefix}-{SHOWN_INPUT}"))
                old.append(index)
            elif key is None:
                new.append(index)
            elif key in records:
                self._check_deletion(row, records[key])
                old.append(index)
            elif self._revive(row, key, index):
                new.append(index)
        order = [*old, *new]
        self.data, self.files = self._numbered(data, order), self._numbered(files, order)
        self.data.update({f"{self.prefix}-TOTAL_FORMS": len(order), f"{self.prefix}-INITIAL_FORMS": len(old)})
        if (blank := self.request.POST.get(f"{self.prefix}-{SHOWN_INPUT}")) is not None:
            self.data[f"{self.prefix}-{SHOWN_INPUT}"] = blank

    def _numbered(self, rows: dict[int, Row], order: list[int]) -> Any:
        places = ((f"{self.prefix}-{place}", rows[index]) for place, index in enumerate(order))
        return MultiValueDict({f"{start}-{name}": each for start, row in places for name, each in row.items() if each})

    def _check_deletion(self, row: Row, record: Any) -> None:
        """A record is deleted only as the user has seen it."""
        if "DELETE" not in row:
            return
        if not self.may_delete(record):
            self._objections.append(_("You may no longer delete “%s”.") % record)
        elif SEEN_INPUT in row and (form := self.form(instance=record)).seen_input != row[SEEN_INPUT][-1]:
            del row["DELETE"]
            change = form.last_change()
            if self._opened.is_live or (change and change.version >= self._opened.number):
                text = _("“%(name)s” has changed since you opened this form (%(saved)s).")
                self._objections.append(text % {"name": record, "saved": saved_by(change, self.access)})
            else:
                self._objections.append(str(MODEL_CHANGED))
            self._objections.append(_("To delete “%s” as it is now, tick Delete again.") % record)

    def _revive(self, row: Row, key: str, index: int) -> bool:
        """For a row whose record is not here any more. Returns whether it stays, as a new one."""
        if "DELETE" in row:
            return False
        if not self.instance._state.adding:
            entity, prefix = self._opened.entity(self.entity_class), self.add_prefix(index)
            sent = self._opened.read(entity, self.data, self.files, prefix).values()
            keys = [int(key)] if is_record_id(key) else []
            name = "".join(record_names(self.access, self.entity_class, keys).values())
            gone = _("“%s” was deleted or moved elsewhere while this form was open.") % name
            if not any(each.is_touched for each in sent):
                self._remarks.append(gone)
                return False
            advice = _("Your version is now a new row. Save again to add it, or remove the row.")
            self._objections.append(f"{gone} {advice}" if self.form.may_add else gone)
        row.pop("id", None)
        if SHOWN_INPUT in row and self.form.may_add:
            shown = read_shown(row[SHOWN_INPUT][-1])
            row[SHOWN_INPUT] = [write_shown({uid: replace(each, text="") for uid, each in shown.items()})]
        return True

    def add_fields(self, form: Any, index: int | None) -> None:
        super().add_fields(form, index)
        form.is_read_only = not (form.is_new or form.touched or form.instance.pk in self._changeable)
        if form.is_bound:
            # The link to the parent is not the user's to give, and the parent may be a new one.
            form.data.pop(form.add_prefix(self.fk.name), None)

    def clean(self) -> None:
        """Takes the place of Django's check for duplicates, which is the door's to make."""
        objections = [*self._objections, *(message for _field, message in refused_at(self.request, self.prefix))]
        rows: list[Any] = [form for form in self.forms if not self._is_deleted(form)]
        if self._opened.has_changed(self.entity_class) and any(form.has_changed() for form in rows):
            objections.append(str(MODEL_CHANGED))
        unplaced: list[list[Sent]] = [form.unplaced for form in rows if form.unplaced]
        objections += [no_place_for(self._opened.quote(each)) for each in unplaced]
        if objections:
            raise ValidationError(list(dict.fromkeys(objections)))
        written: list[Any] = [form for form in self.forms if self._is_deleted(form) or form.has_changed()]
        if written:
            with write_transaction() as write:
                keys = [form.instance.pk for form in written if not form.is_new]
                inputs = [form.inputs() for form in rows if form.has_changed() and form.is_valid()]
                RecordWriter(write, self.entity_class).open_form(keys, inputs)
            self._require_consent([form.instance.pk for form in written if self._is_deleted(form) and not form.is_new])

    def _require_consent(self, keys: list[int]) -> None:
        """The ticked rows go only if the page that was sent told of all that goes with them."""
        if not keys:
            return
        # Locked until the page is saved, so that nothing joins the cascade unseen.
        deletion = Deletion(self.access.state, self.entity_class.entity.name, keys, lock=True)
        self.consequences = found = consequences_of(deletion, self.access)
        if found and found.digest != self.request.POST.get(self.add_prefix(CONSEQUENCES_INPUT)):
            raise ValidationError(found.sentences)

    def _is_deleted(self, form: Any) -> bool:
        return self.can_delete and form.add_prefix("DELETE") in self.data

    def save(self, commit: bool = True) -> Any:
        """Deletions come first, so that another row may take over a unique value."""
        keys = [form.instance.pk for form in self.deleted_forms if not form.instance._state.adding]
        if commit and keys:
            try:
                with write_transaction() as write:
                    delete_records(write, self.entity_class, keys)
                    # Saving the parent may have hidden a row, which is then passed over.
                    if write.access.all_rows(self.entity_class).filter(pk__in=keys).exists():
                        raise PermissionDeniedError(self.entity_class.entity.name)
            except PermissionDeniedError:
                text = _("With these values, you may not delete the rows that you have ticked.")
                raise RecordRefusedError(self.prefix, [(None, text)]) from None
            except ProtectedRecordError as error:
                deletion = Deletion(write.state, self.entity_class.entity.name, keys)
                causes = [group.sentence for group in DeletionPreview(write.access, [deletion]).protected()]
                raise RecordRefusedError(self.prefix, [(None, each) for each in causes or [error.message]]) from None
        return super().save(commit)

    def delete_existing(self, obj: Any, commit: bool = True) -> None:
        """`save` has deleted them all at once."""

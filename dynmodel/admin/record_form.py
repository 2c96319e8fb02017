"""The form of one record, on its own page or inline on another's.

The record is locked before a sent form is bound to it, so what is decided here still holds when it is stored.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.datastructures import MultiValueDict
from django.utils.translation import gettext as _

from dynmodel.admin.conflicts import THEIRS, choice_of_mine, conflict_question
from dynmodel.admin.edits import (
    Sent,
    Shown,
    as_texts,
    fingerprint,
    text_fingerprint,
    write_shown,
    write_texts,
)
from dynmodel.admin.stale_forms import OpenedModel
from dynmodel.errors import NotFoundError, PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.constraints import InvalidRecordError, Problem, in_words
from dynmodel.records.models import Change
from dynmodel.records.rules.locked import RecordLockedError, lock_of
from dynmodel.records.saving import RecordWriter
from dynmodel.records.tables import StoredTable
from dynmodel.records.transactions import write_transaction
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass


class RecordRefusedError(Exception):
    """The door has refused a write. The page is undone, and drawn again with this on the form or inline at `prefix`."""

    def __init__(self, prefix: str | None, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.prefix, self.problems = prefix, problems


def refused_at(request: HttpRequest, prefix: str | None) -> list[Problem]:
    refusal = vars(request).get("dynmodel_refusal")
    return refusal.problems if refusal and refusal.prefix == prefix else []


class RecordForm(forms.ModelForm):  # type: ignore[type-arg]
    # Set on a subclass for each request.
    entity_class: EntityClass
    request: HttpRequest
    access: Access
    may_add: bool
    may_change: bool
    #: For an inline row whose record the user may not change, and that has no input to keep.
    is_read_only = False

    class Media:
        css = {"all": ["dynmodel/record-form.css", "dynmodel/values.css", "dynmodel/record-layout.css"]}
        js = [forms.widgets.Script("dynmodel/input-labels.js", type="module")]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_new = self.instance._state.adding
        self.takes_input = self.may_add if self.is_new else self.may_change
        self.attributes = [
            each for each in self.entity_class.fields.values() if each.name in self.fields and self.takes_input
        ]
        for each in self.attributes:
            self.fields[each.name].show_hidden_initial = False
            if each.is_many and not self.is_new and self.access.hides_links(each):
                # Links that the user cannot see may meet it, which the door finds out.
                self.fields[each.name].required = False
            if each.attribute.type == "string" and {"\r", "\n"} & set(self.initial.get(each.name) or ""):
                # A browser drops the line breaks from a one-line input.
                self.fields[each.name].widget = forms.Textarea({"class": "vLargeTextField"})
        self.shown = {each.attribute.uid: self._as_shown(each) for each in self.attributes}
        #: The fields that this user has changed, and those of them that somebody else has changed too.
        self.touched: list[AttributeField] = []
        self._contested: list[AttributeField] = []
        #: Input for which the form has no place any more.
        self.unplaced: list[Sent] = []
        if self.is_bound:
            self._opened = OpenedModel.of(self.request, self.access)
            self._take_input()
        #: For an inline row that has a lock of its own, and no input to keep: why it takes none.
        self.lock_note = self._lock_note() if self.prefix and not (self.is_new or self.touched) else None
        for each in self.attributes if self.lock_note else ():
            self.fields[each.name].widget.attrs["disabled"] = True

    def _lock_note(self) -> str | None:
        lock = self.entity_class.entity.locked and lock_of(self.access, self.entity_class, self.instance.pk)
        return lock.explain(self.access) if lock and lock.entity_class is self.entity_class else None

    @property
    def shown_input(self) -> str:
        return "" if self.lock_note or self.is_read_only else write_shown(self.shown)

    @property
    def seen_input(self) -> str:
        """A fingerprint of all that the user may see of the record."""
        fields = ChangeReader(self.access).fields(self.entity_class)
        return fingerprint({uid: self._fingerprint(each, self._stored(each)) for uid, each in fields.items()})

    def _stored(self, field: AttributeField) -> Any:
        if field.is_many:
            return [] if self.is_new else list(getattr(self.instance, field.name).all())
        return getattr(self.instance, field.field.attname)

    def _fingerprint(self, field: AttributeField, value: Any) -> str:
        value = [record.pk for record in value] if field.is_many else getattr(value, "pk", value)
        return fingerprint(StoredTable.of(self.entity_class).logged(field, None if value == "" else value))

    def _present_texts(self, each: AttributeField) -> list[str]:
        field = self.fields[each.name]
        return as_texts(field, self.get_initial_for_field(field, each.name))

    def _as_shown(self, field: AttributeField) -> Shown:
        texts = self._present_texts(field)
        stored = self._fingerprint(
            field, (self.initial.get(field.name) or []) if field.is_many else self._stored(field)
        )
        return Shown(text_fingerprint(texts), stored, tuple(texts) if field.is_many else ())

    def _take_input(self) -> None:
        """Rewrites the input as if the form had just been opened and the same edits made in it."""
        sent = self._opened.read(self._opened.entity(self.entity_class), self.data, self.files, self.prefix)
        start = self.add_prefix("")
        self.data, self.files = _part(self.data, start), _part(self.files, start)
        for each in self.attributes:
            name, own = self.add_prefix(each.name), sent.pop(each.attribute.uid, None)
            texts = self._edit(each, own) if own else None
            self.files.pop(name, None)
            self.data.pop(f"{name}-clear", None)
            write_texts(self.data, name, each.attribute, self._present_texts(each) if texts is None else texts)
            if own is None or texts is None:
                continue
            self.touched.append(each)
            if each.attribute.type == "file":
                if own.clears:
                    self.data[f"{name}-clear"] = "on"
                if own.upload:
                    self.files[name] = own.upload
                    self.fields[each.name].widget.chosen = self.access.user, own.upload
        self.unplaced += [each for each in sent.values() if each.is_touched]

    def _edit(self, field: AttributeField, sent: Sent) -> list[str] | None:
        """What the field is to hold. None leaves it to the record, or on a new one to the default."""
        uid = field.attribute.uid
        present = self.shown[uid]
        shown = sent.shown or present
        if self.is_new:
            # The address or a formula may have filled it in, so only a row's defaults follow a publish.
            if self.prefix and not self._opened.is_live and not sent.differs_from(shown):
                return None
        elif sent.choice == THEIRS or not sent.differs_from(shown):
            return None
        texts = self._opened.translate(sent, field)
        is_alike = self._opened.is_live or self._opened.is_alike(sent.attribute, field)
        if texts is None or not (is_alike or self._can_hold(field, texts)):
            self.unplaced.append(sent)
            return None
        if self.is_new:
            return texts
        if field.is_many and is_alike and shown.stored:
            kept = set(present.links) - (set(shown.links) - set(texts))
            return sorted(kept | (set(texts) - set(shown.links)))
        if sent.choice != choice_of_mine(present.stored) and self._was_changed(field, shown):
            self._contested.append(field)
            present = replace(present, stored=shown.stored)
        if sent.choice or field in self._contested:
            self.shown[uid] = replace(present, text="")
        return texts

    def _can_hold(self, each: AttributeField, texts: list[str]) -> bool:
        """A browser would empty an input for a number or a choice that is given something else."""
        field = self.fields[each.name]
        try:
            if texts and not isinstance(field, forms.CharField | forms.MultiValueField):
                field.to_python(texts if each.is_many else texts[0])
        except ValidationError:
            return False
        return True

    def _was_changed(self, field: AttributeField, shown: Shown) -> bool:
        if shown.stored == self.shown[field.attribute.uid].stored:
            return False
        if self._opened.is_live:
            return True
        # A publish may have converted the value. Only the log tells that from an edit.
        change = self.last_change(field)
        if change is None or change.version < self._opened.number:
            return False
        return not change.has_values or fingerprint(change.after[field.attribute.uid]) != shown.stored

    def last_change(self, each: AttributeField | None = None) -> Change | None:
        return ChangeReader(self.access).last_edit(self.entity_class, self.instance.pk, each)

    def has_changed(self) -> bool:
        return super().has_changed() if self.is_new else bool(self.touched)

    def clean(self) -> None:
        if not self.is_new:
            for each in self.attributes:
                if each not in self.touched:
                    # A value that is left alone is neither checked nor written.
                    self.errors.pop(each.name, None)
                    self.cleaned_data.pop(each.name, None)
            self.changed_data = [each.name for each in self.touched]
            self._ask_about_conflicts()
        with write_transaction() as write:
            writer = RecordWriter(write, self.entity_class, links_exist=True)
            problems = writer.value_problems(self.inputs())
            if not (self.prefix or self.is_new):
                writer.open_form([self.instance.pk], [self.inputs()])
                if self.touched and (lock := lock_of(self.access, self.entity_class, self.instance.pk)):
                    problems = [(None, lock.refusal(self.access).message)]
        for field, message in problems or refused_at(self.request, self.prefix):
            if field in self.attributes and field is not None:
                self.add_error(field.name, message)
            else:
                self.add_error(None, in_words((field, message), self.access))

    def _ask_about_conflicts(self) -> None:
        for each in (each for each in self._contested if each.name in self.cleaned_data):
            mine, theirs = self.cleaned_data[each.name], self._stored(each)
            stored = self._fingerprint(each, theirs)
            is_same = not (mine or theirs) if each.attribute.type == "file" else self._fingerprint(each, mine) == stored
            if not is_same:
                name, change = self.add_prefix(each.name), self.last_change(each)
                question = conflict_question(
                    name, each, self.access, mine=mine, theirs=theirs, stored=stored, change=change
                )
                self.add_error(each.name, question)

    def _post_clean(self) -> None:
        """Django would fill in the instance and validate it as a model. The door does both."""

    def save(self, commit: bool = True) -> Any:
        record = super().save(commit=False)
        # `store` writes the links together with the rest.
        self.save_m2m = lambda: None  # type: ignore[method-assign]
        if commit:
            self.store()
        return record

    def store(self) -> None:
        denial = _("You may not add this %s.") if self.is_new else _("You may no longer change this %s.")
        with self._refusing(denial), write_transaction() as write:
            self._writer = RecordWriter(write, self.entity_class)
            if self.is_new:
                stored = self._writer.create(self.inputs() | self._parent_link(), check=False)
                # It may be locked from the start, and still gets the rows of this form.
                write.opened[self.entity_class, stored.pk] = write.givens
            else:
                stored = self._writer.lock(self.instance.pk)
                self._writer.update(stored, self.inputs(), check=False)
        for each in (each for each in self.entity_class.fields.values() if each.is_column):
            setattr(self.instance, each.field.attname, getattr(stored, each.field.attname))
        self.instance.pk, self.instance._state.adding, self.instance._state.db = stored.pk, False, stored._state.db
        self.instance._forget_results()
        vars(self.request).setdefault("dynmodel_saved_forms", []).append(self)

    def inputs(self) -> dict[AttributeField, Any]:
        """A field that is left empty on a new record gets its computed default."""
        inputs = {}
        for each in (each for each in self.attributes if each.name in self.cleaned_data):
            value = self.cleaned_data[each.name]
            value = None if value is False and each.attribute.type == "file" else value
            if not (self.is_new and each.attribute.default_formula and value in (None, "")):
                inputs[each] = value
        return inputs

    def _parent_link(self) -> dict[AttributeField, Any]:
        return {
            each: getattr(self.instance, each.field.attname)
            for each in self.entity_class.fields.values()
            if isinstance(self.fields.get(each.name), forms.models.InlineForeignKeyField)
        }

    def note_changed_rows(self) -> None:
        with self._refusing():
            self._writer.note_changed_children(self.instance)

    def check_stored(self) -> None:
        if self.is_new:
            denial = _("With these values, you may not add this %s.")
        else:
            denial = _("With these values, this %s would not be one that you may change.")
        with self._refusing(denial):
            self._writer.check(self.instance)

    @contextmanager
    def _refusing(self, denial: str | None = None) -> Iterator[None]:
        """`denial` is what to say if a grant is not met, with a place for the entity's label."""
        try:
            yield
        except RecordLockedError as error:
            raise RecordRefusedError(self.prefix, [(None, error.message)]) from None
        except (PermissionDeniedError, NotFoundError) as error:
            message = denial % self.instance._meta.verbose_name if denial else error.message
            raise RecordRefusedError(self.prefix, [(None, message)]) from None
        except InvalidRecordError as error:
            fields, found = self.entity_class.fields, (error.fields or {}).items()
            problems = [(fields.get(name), message) for name, messages in found for message in messages]
            raise RecordRefusedError(self.prefix, problems) from None


def _part(values: Any, start: str) -> Any:
    """A copy of one form's inputs that may be changed."""
    inputs = values.lists() if values else ()
    return MultiValueDict({name: list(each) for name, each in inputs if name.startswith(start)})

"""The form of one record, on its own page or inline on another's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.edits import SHOWN_INPUT, fingerprint, is_edited, read_shown, write_shown
from dynmodel.admin.stale_forms import carry_over, earlier_names
from dynmodel.records.access import Access
from dynmodel.records.constraints import InvalidRecordError
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import write_transaction
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass


class RecordRefusedError(Exception):
    """A check failed that needs the saved record. The page is undone, and drawn again with this on its form."""

    def __init__(self, prefix: str | None, error: ValidationError) -> None:
        super().__init__(error)
        self.prefix, self.error = prefix, error


class RecordForm(forms.ModelForm):  # type: ignore[type-arg]
    # Set on a subclass for each request.
    entity_class: EntityClass
    request: HttpRequest
    access: Access

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_new = self.instance._state.adding
        self.attributes = [each for each in self.entity_class.fields.values() if each.name in self.fields]
        for each in self.attributes:
            if each.attribute.type == "string" and {"\r", "\n"} & set(self.initial.get(each.name) or ""):
                # A browser drops the line breaks from a one-line input.
                self.fields[each.name].widget = forms.Textarea({"class": "vLargeTextField"})
        self.shown = {each.attribute.uid: fingerprint(each, self.initial.get(each.name)) for each in self.attributes}
        self.is_stale = False
        if self.is_bound:
            self._take_input()

    @property
    def shown_input(self) -> str:
        return write_shown(self.shown)

    def _take_input(self) -> None:
        names = earlier_names(self.request, self.entity_class, self.access.state)
        self.is_stale = names is not None
        names = names if names is not None else {each.attribute.uid: each.name for each in self.attributes}
        if (sent := self.data.get(self.add_prefix(SHOWN_INPUT))) is not None:
            fingerprints = read_shown(sent)
            names = {uid: name for uid, name in names.items() if uid in fingerprints}
            self.shown = {uid: fingerprints.get(uid, own) for uid, own in self.shown.items()}
        if self.is_stale or any(each.attribute.uid not in names for each in self.attributes):
            carry_over(self, {each.name: names.get(each.attribute.uid) for each in self.attributes})

    def clean(self) -> None:
        super().clean()
        if self.is_stale:
            raise ValidationError(
                _("The model changed while this form was open, so nothing is saved yet. Check it and save again.")
            )
        refusal = getattr(self.request, "dynmodel_refusal", None)
        if refusal and refusal.prefix == self.prefix:
            self._show(refusal.error)
        if not self.is_new:
            # An inline form's link to its parent is never an edit.
            own = [
                each
                for each in self.attributes
                if not isinstance(self.fields[each.name], forms.models.InlineForeignKeyField)
            ]
            for each in own:
                if not is_edited(each, self.cleaned_data.get(each.name), self.shown[each.attribute.uid]):
                    self.cleaned_data.pop(each.name, None)
            self.changed_data = [each.name for each in own if each.name in self.cleaned_data]

    def _get_validation_exclusions(self) -> set[str]:
        """A value that is left alone is not checked again."""
        untouched = {each.name for each in self.attributes if each.name not in self.cleaned_data}
        return {*super()._get_validation_exclusions(), *untouched}  # type: ignore[misc]

    def _show(self, error: ValidationError) -> None:
        fields: dict[str, AttributeField] = {each.name: each for each in self.entity_class.fields.values()}
        for name, messages in error.message_dict.items():
            if name == NON_FIELD_ERRORS or (name in self.fields and not self[name].is_hidden):
                self.add_error(None if name == NON_FIELD_ERRORS else name, ValidationError(messages))
            else:
                label = capfirst(fields[name].field.verbose_name)
                self.add_error(None, ValidationError([f"{label}: {message}" for message in messages]))

    def save(self, commit: bool = True) -> Any:
        record = super().save(commit=False)
        # `store` writes the links together with the rest.
        self.save_m2m = lambda: None  # type: ignore[method-assign]
        if commit:
            self.store()
        return record

    def store(self) -> None:
        with self._refusing(), write_transaction() as write:
            self._writer = RecordWriter(write, self.entity_class)
            if self.is_new:
                stored = self._writer.create(self._inputs(), check=False)
            else:
                stored = self._writer.lock(self.instance.pk)
                self._writer.update(stored, self._inputs(), check=False)
        for each in (each for each in self.entity_class.fields.values() if each.is_column):
            setattr(self.instance, each.field.attname, getattr(stored, each.field.attname))
        self.instance.pk, self.instance._state.adding, self.instance._state.db = stored.pk, False, stored._state.db
        self.instance._forget_results()
        vars(self.request).setdefault("dynmodel_saved_forms", []).append(self)

    def _inputs(self) -> dict[AttributeField, Any]:
        """A field that is left empty on a new record gets its computed default."""
        if self.is_new:
            offered = (each for each in self.entity_class.fields.values() if each.name in self.fields)
            written = [
                each for each in offered if not (each.attribute.default_formula and each.is_empty_in(self.instance))
            ]
        else:
            written = [each for each in self.attributes if each.name in self.changed_data]
        return {
            each: self.cleaned_data[each.name] if each.is_many else getattr(self.instance, each.field.attname)
            for each in written
        }

    def check_stored(self) -> None:
        with self._refusing():
            self._writer.check(self.instance)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except InvalidRecordError as error:
            fields, problems = self.entity_class.fields, (error.fields or {}).items()
            by_name = {fields[name].name if name in fields else NON_FIELD_ERRORS: each for name, each in problems}
            raise RecordRefusedError(self.prefix, ValidationError(by_name)) from None

"""The form of "Edit selected". An attribute stays as it is unless it is given a value, or is to be emptied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.db.models import Model
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.admin.cells.describing import linked_keys
from dynmodel.admin.values import format_value
from dynmodel.records.access import Access
from dynmodel.records.wording.display import link_names
from dynmodel.storage.classes.entity_class import AttributeField, Record

SET, ADD, REMOVE = "set", "add", "remove"


@dataclass(frozen=True)
class Assignment:
    field: AttributeField
    #: For a link an id, and for a `many` a list of them. None empties the attribute.
    value: Any
    mode: str = SET

    def value_for(self, access: Access, record: Record) -> Any:
        if self.mode == SET:
            return self.value
        had = set(linked_keys(access, self.field, record))
        return sorted(had | set(self.value) if self.mode == ADD else had - set(self.value))

    def in_words(self, access: Access) -> str:
        label = capfirst(self.field.field.verbose_name)
        if self.value is None:
            return _("%(label)s will be emptied.") % {"label": label}
        if self.field.attribute.to:
            keys = self.value if self.field.is_many else [self.value]
            text = ", ".join(link_names(access, self.field, keys).values())
        else:
            text = format_value(self.field, self.value)
        texts = {
            SET: _("%(label)s will be “%(value)s”."),
            ADD: _("“%(value)s” will be added to %(label)s."),
            REMOVE: _("“%(value)s” will be removed from %(label)s."),
        }
        return texts[self.mode] % {"label": label, "value": text}


class SelectionForm(forms.Form):
    """Its inputs are named by uid, so that they outlast a rename."""

    def __init__(self, data: Any, attributes: Sequence[AttributeField], input_for: Callable[[Any], Any]) -> None:
        super().__init__(data, label_suffix="")
        self._attributes = attributes
        self.assignments: list[Assignment] = []
        for each in attributes:
            uid, label = each.attribute.uid, capfirst(each.field.verbose_name)
            self.fields[f"value-{uid}"] = _value_input(each, input_for)
            self.fields[f"value-{uid}"].label = label
            if each.is_many:
                modes = [(ADD, _("Add these")), (REMOVE, _("Remove these")), (SET, _("Replace all with these"))]
                select = forms.Select({"aria-label": _("What to do with %s") % label})
                self.fields[f"mode-{uid}"] = forms.ChoiceField(choices=modes, required=False, widget=select)
            if not each.attribute.required:
                box = forms.CheckboxInput({"aria-label": _("Empty %s") % label})
                self.fields[f"empty-{uid}"] = forms.BooleanField(required=False, widget=box)

    def lines(self) -> list[dict[str, forms.BoundField]]:
        names = (
            {part: f"{part}-{each.attribute.uid}" for part in ("value", "mode", "empty")} for each in self._attributes
        )
        return [{part: self[name] for part, name in each.items() if name in self.fields} for each in names]

    def clean(self) -> None:
        for each in self._attributes:
            uid = each.attribute.uid
            value, empties = _plain(each, self.cleaned_data.get(f"value-{uid}")), self.cleaned_data.get(f"empty-{uid}")
            if empties and value is not None:
                self.add_error(f"value-{uid}", _("Either give a value, or tick Empty."))
            elif empties:
                self.assignments.append(Assignment(each, None))
            elif value is not None:
                mode = self.cleaned_data.get(f"mode-{uid}") or (ADD if each.is_many else SET)
                self.assignments.append(Assignment(each, value, mode))
        if not (self.assignments or self.errors):
            raise forms.ValidationError(_("Give at least one attribute a new value."))


def _value_input(field: AttributeField, input_for: Callable[[Any], Any]) -> forms.Field:
    if field.attribute.type in ("boolean", "enum"):
        is_enum = field.attribute.type == "enum"
        choices = field.field.flatchoices if is_enum else [("yes", _("Yes")), ("no", _("No"))]
        return forms.TypedChoiceField(
            choices=[("", _("Leave as it is")), *choices],
            coerce=str if is_enum else "yes".__eq__,
            empty_value=None,
            required=False,
        )
    found: forms.Field = input_for(field.field)
    if isinstance(found.widget, RelatedFieldWidgetWrapper):
        found.widget = found.widget.widget
    found.required = found.widget.is_required = found.show_hidden_initial = False
    found.initial, found.help_text = None, ""
    return found


def _plain(field: AttributeField, value: Any) -> Any:
    if field.is_many:
        return [each.pk for each in value or ()] or None
    return value.pk if isinstance(value, Model) else None if value == "" else value

"""A form that was opened before a publish and sent after it.

Saved as it came, it would empty every attribute that was renamed or added meanwhile. So its input is moved to the
present names and the form is shown again.
"""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound, HttpResponseRedirect
from django.utils.translation import gettext as _

from dynmodel.errors import NotFoundError
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.classes.python_names import python_names
from dynmodel.storage.state import ModelState

VERSION_INPUT = "_model_version"
ENTITY_INPUT = "_entity"


def follow_rename(request: HttpRequest, prefix: str, state: ModelState) -> HttpResponse | None:
    """Sends the form on, input and all, if its entity is no longer at the address that it was posted to."""
    if ENTITY_INPUT not in request.POST:
        return None
    entity = next((each for each in state.document.entities if each.uid == request.POST[ENTITY_INPUT]), None)
    if entity is None:
        message = _("This entity was removed while the form was open. Nothing was saved; go back to see your input.")
        return HttpResponseNotFound(message, content_type="text/plain; charset=utf-8")
    name, rest = request.get_full_path().removeprefix(prefix).partition("/")[::2]
    if name == entity.name.lower():
        return None
    return HttpResponseRedirect(f"{prefix}{entity.name.lower()}/{rest}", preserve_request=True)


def earlier_names(request: HttpRequest, entity_class: EntityClass, state: ModelState) -> dict[str, str] | None:
    """By uid: the names of the form's fields when it was opened. None if the entity is still as it was then."""
    known = vars(request).setdefault("dynmodel_earlier_names", {})
    if entity_class not in known:
        known[entity_class] = _earlier_names(request.POST.get(VERSION_INPUT, ""), entity_class, state)
    return known[entity_class]  # type: ignore[no-any-return]


def _earlier_names(version: str, entity_class: EntityClass, state: ModelState) -> dict[str, str] | None:
    try:
        document = state.document_of(UUID(version))
    except (ValueError, NotFoundError):
        return None
    entity = next((each for each in document.entities if each.uid == entity_class.entity.uid), None)
    if entity is None or (entity, document.enumerations) == (entity_class.entity, state.document.enumerations):
        return None
    names = python_names(document)[entity.name]
    return {each.uid: names[each.uid] for each in entity.all_attributes if not each.formula}


def carry_over(form: forms.BaseForm, old_names: dict[str, str | None]) -> None:
    """Moves what was typed under each field's old name to its present one. One with none gets the record's value."""
    sent: Any = form.data
    data = sent.copy()
    for name, old_name in old_names.items():
        field, new, old = form.fields[name], form.add_prefix(name), form.add_prefix(old_name or "")
        widget = getattr(field.widget, "widget", field.widget)
        suffixes = ("_0", "_1") if isinstance(widget, forms.MultiWidget) else ("", "-clear")
        # A field that has become a date and time, or stopped being one, cannot take the old input.
        fits = old_name is not None and (f"{old}_0" in sent and old not in sent) == isinstance(
            widget, forms.MultiWidget
        )
        if fits:
            typed = [sent.getlist(old + suffix) for suffix in suffixes]
        elif isinstance(widget, forms.MultiWidget):
            typed = [[part] for part in widget.decompress(form[name].initial) or (None, None)]
        else:
            value = None if isinstance(field, forms.FileField) else field.prepare_value(form[name].initial)
            typed = [[] if value is None else value if isinstance(value, list) else [value], []]
        for suffix, values in zip(suffixes, typed, strict=True):
            data.pop(new + suffix, None)
            if values:
                data.setlist(new + suffix, values)
    form.data = data

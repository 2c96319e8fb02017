"""A form that was opened before a publish and sent after it.

Saved as it came, it would empty every attribute that was renamed or added meanwhile. So its input is moved to the
present names and the form is shown again.
"""

from typing import Any
from uuid import UUID

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseNotFound, HttpResponseRedirect, QueryDict
from django.utils.translation import gettext as _

from dynmodel.errors import NotFoundError
from dynmodel.storage.classes import EntityClass, python_names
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


def carry_over(form_class: Any, request: HttpRequest, entity_class: EntityClass, state: ModelState) -> Any:
    """The form class to use for this request."""
    try:
        document = state.document_of(UUID(request.POST.get(VERSION_INPUT, "")))
    except (ValueError, NotFoundError):
        return form_class
    entity = next((each for each in document.entities if each.uid == entity_class.entity.uid), None)
    if entity is None or (entity, document.enumerations) == (entity_class.entity, state.document.enumerations):
        return form_class
    old_names = python_names(document)[entity.name]

    class CarriedOverForm(form_class):  # type: ignore[misc]
        def __init__(self, data: QueryDict, *args: Any, **kwargs: Any) -> None:
            untouched = form_class(instance=kwargs.get("instance"))
            moved: dict[str, Any] = {}
            for each in entity_class.fields.values():
                if each.name in untouched.fields:
                    moved |= _inputs(untouched[each.name], old_names.get(each.attribute.uid), data)
            super().__init__(moved, *args, **kwargs)

        def clean(self) -> None:
            raise forms.ValidationError(
                _("The model changed while this form was open, so nothing is saved yet. Check it and save again.")
            )

    return CarriedOverForm


def _inputs(field: forms.BoundField, old_name: str | None, data: QueryDict) -> dict[str, Any]:
    """What was typed under the old name, or what the record holds if the old form had no such field."""
    widget = field.field.widget
    if isinstance(widget, forms.MultiWidget):
        typed = widget.value_from_datadict(data, {}, old_name or "")  # type: ignore[arg-type]
        parts = typed if typed != [None] * len(typed) else widget.decompress(field.value()) or ()
        return {f"{field.name}_{position}": part for position, part in enumerate(parts)}
    if old_name is None or (f"{old_name}_0" in data and old_name not in data):
        return {field.name: field.value()}
    return {field.name: data.get(old_name)}

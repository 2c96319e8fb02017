"""What the forms of datasets and experiments share."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from django import forms
from django.core.validators import RegexValidator
from django.forms.fields import InvalidJSONInput
from django.utils.translation import gettext_lazy as _

from dynmodel.admin.inputs import JsonInput
from dynmodel.errors import DynmodelError

T = TypeVar("T")

_ONE_LINE = 70


class ClientForm(forms.Form):
    """Leaves the checks to a client, and shows each refusal beside the input that it is about."""

    def attempt(self, action: Callable[[dict[str, Any]], T]) -> T | None:
        """Calls `action` with the cleaned data. None if the form or the client refuses."""
        if not self.is_valid():
            return None
        try:
            return action(self.cleaned_data)
        except DynmodelError as error:
            for path, problems in (error.fields or {"": [error.message]}).items():
                name = path.partition(".")[0]
                if name in self.fields and not self[name].is_hidden:
                    self.add_error(name, " ".join(problems))
                else:
                    self.add_error(None, " ".join([f"{path}:", *problems] if path else problems))
        return None


class ValueInput(JsonInput):
    """JSON for a person to edit. Left empty, it is None."""

    def __init__(self, shape: Any = object, refusal: Any = "", rows: int = 4, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "class": "code", "spellcheck": "false"})
        super().__init__(required=False, widget=widget, **options)
        self._shape, self._refusal = shape, refusal

    def to_python(self, value: Any) -> Any:
        try:
            parsed = super().to_python(value and value.strip())
        except forms.ValidationError as error:
            if not isinstance(cause := error.__cause__ or error.__context__, ValueError):
                raise
            raise forms.ValidationError(_why_not_json(value) or str(cause)) from None
        if parsed is not None and not isinstance(parsed, self._shape):
            raise forms.ValidationError(self._refusal)
        return parsed

    def prepare_value(self, value: Any) -> Any:
        if value is None or isinstance(value, InvalidJSONInput):
            return value
        line = json.dumps(value, ensure_ascii=False)
        return line if len(line) <= _ONE_LINE else json.dumps(value, ensure_ascii=False, indent=2)


def _why_not_json(text: str) -> str | None:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        message = _('This is not JSON, from line %(line)d, column %(column)d on. Text needs double quotes: "like so".')
        return message % {"line": error.lineno, "column": error.colno}
    return None


def name_input(**options: Any) -> forms.CharField:
    """For the name of a dataset."""
    rule = _("Letters, digits and - _ . only, with no spaces.")
    return forms.CharField(
        max_length=100, help_text=rule, validators=[RegexValidator(r"^\w[\w.-]*\Z", rule)], **options
    )


def description_input(**options: Any) -> forms.CharField:
    widget = forms.Textarea({"rows": 2})
    return forms.CharField(label=_("Description"), required=False, max_length=2000, widget=widget, **options)

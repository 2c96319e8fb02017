"""The form for an answer: a text, buttons for its options, or the fields of its JSON Schema."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.dateparse import parse_datetime
from django.utils.html import escape
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from dynmodel.admin.inputs import IntegerInput, JsonInput
from dynmodel.errors import DynmodelError

Schema = dict[str, Any]
#: A model may contain itself, so one that lies deeper is typed as JSON.
_MAX_DEPTH = 3
_MOMENTS: dict[str, tuple[type[forms.Field], str]] = {
    "date": (forms.DateField, "date"),
    "time": (forms.TimeField, "time"),
    "date-time": (forms.DateTimeField, "datetime-local"),
}


class AnswerForm(forms.Form):
    """Its fields are named as the refusals of an answer name them: `answer`, or paths such as `answer.percent`."""

    def __init__(self, options: Sequence[str] | None, schema: Schema | None, data: Any = None, **more: Any) -> None:
        super().__init__(data, **more)
        self.options, self._schema = options, schema
        self._paths: dict[str, tuple[str, ...]] = {}
        #: The fields that stand for null when they are left empty.
        self._nullable: set[str] = set()
        if schema is None:
            widget = forms.Textarea({"rows": 4})
            self.fields["answer"] = forms.CharField(label=_("Answer"), widget=widget, strip=not options)
            return
        for path, field, is_nullable in self._fields_of(self._resolved(schema)[0], (), "", True):
            name = ".".join(("answer", *path))
            self.fields[name], self._paths[name] = field, path
            self._nullable |= {name} if is_nullable else set()

    def answer(self) -> Any:
        """Of a valid form. A field that was left empty gets its default."""
        if self._schema is None:
            return self.cleaned_data["answer"].replace("\r\n", "\n")
        answer: dict[str, Any] = {}
        for name, path in self._paths.items():
            value = self.cleaned_data[name]
            if value in (None, "") and name not in self._nullable:
                continue
            owner = answer
            for part in path[:-1]:
                owner = owner.setdefault(part, {})
            owner[path[-1]] = None if value == "" else value.replace("\r\n", "\n") if isinstance(value, str) else value
        return answer

    def add_refusal(self, error: DynmodelError) -> None:
        for path, problems in (error.fields or {"": [error.message]}).items():
            self.add_error(next((name for name in self.fields if f"{path}.".startswith(f"{name}.")), None), problems)

    def _fields_of(
        self, model: Schema, at: tuple[str, ...], prefix: str, is_needed: bool
    ) -> Iterator[tuple[tuple[str, ...], forms.Field, bool]]:
        for name, given in model.get("properties", {}).items():
            schema, is_nullable = self._resolved(given)
            is_required = is_needed and name in model.get("required", ()) and not is_nullable
            # Pydantic makes up a title in Title Case where the model has none.
            words = name.replace("_", " ")
            label = prefix + str(capfirst(words) if given.get("title") in (None, words.title()) else given["title"])
            if schema.get("properties") and len(at) < _MAX_DEPTH:
                yield from self._fields_of(schema, (*at, name), f"{label}: ", is_required)
                continue
            field = self._field(schema, is_required)
            field.label, field.help_text = label, escape(given.get("description", "")) or field.help_text
            yield (*at, name), field, is_nullable and is_needed

    def _resolved(self, schema: Schema) -> tuple[Schema, bool]:
        """With its reference followed and without its alternative of null, and whether it had that."""
        choices = [each for each in schema.get("anyOf", ()) if each.get("type") != "null"]
        is_nullable = len(choices) < len(schema.get("anyOf", ()))
        if len(choices) == 1 or [each.get("type") for each in choices] == ["number", "string"]:
            schema = {**choices[0], **schema, "is_decimal": len(choices) > 1}
        if "$ref" in schema and self._schema:
            schema = {**self._schema["$defs"][schema["$ref"].rpartition("/")[2]], **schema}
        return schema, is_nullable

    def _field(self, schema: Schema, required: bool) -> forms.Field:
        kind, default = schema.get("type"), schema.get("default")
        common: dict[str, Any] = {"required": required, "initial": default}
        bounds: dict[str, Any] = {"min_value": schema.get("minimum"), "max_value": schema.get("maximum")}
        if values := _values(schema):
            choices = _choices(values)
            if not required and default is None:
                choices["choices"].append(("", _("No answer")))
            return forms.TypedChoiceField(widget=forms.RadioSelect, empty_value=None, **choices, **common)
        if kind == "array":
            item = self._resolved(schema.get("items", {}))[0]
            common["required"] = required and bool(schema.get("minItems"))
            if values := _values(item):
                return forms.TypedMultipleChoiceField(widget=forms.CheckboxSelectMultiple, **_choices(values), **common)
            if item.get("type") == "string":
                return _Lines(widget=forms.Textarea({"rows": 3}), help_text=_("One on each line."), **common)
        if kind == "integer":
            return IntegerInput(**bounds, **common)
        if kind == "number" and schema.get("is_decimal"):
            exact: Any = {name: None if limit is None else Decimal(str(limit)) for name, limit in bounds.items()}
            return forms.DecimalField(**exact, **common)
        if kind == "number":
            return forms.FloatField(**bounds, **common)
        if kind != "string":
            return JsonInput(**{**common, "required": required})
        if moment := _MOMENTS.get(schema.get("format", "")):
            if default and schema["format"] == "date-time":
                common["initial"] = parse_datetime(default)
            return moment[0](widget=forms.TextInput({"type": moment[1]}), **common)
        is_short = "format" in schema or "pattern" in schema or schema.get("maxLength", 1000) <= 200
        widget = forms.TextInput() if is_short else forms.Textarea({"rows": 2})
        return forms.CharField(max_length=schema.get("maxLength"), widget=widget, **common)


class _Lines(forms.Field):
    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> list[str]:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


def _values(schema: Schema) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    return [True, False] if schema.get("type") == "boolean" else list(schema.get("enum", ()))


def _choices(values: list[Any]) -> dict[str, Any]:
    labels = [(str(each), _("Yes") if each is True else _("No") if each is False else str(each)) for each in values]
    return {"choices": labels, "coerce": {str(each): each for each in values}.__getitem__}

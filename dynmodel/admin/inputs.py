"""Django's own admin inputs trust what is sent more than they should. These refuse it instead of failing."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.widgets import AdminFileWidget, AutocompleteSelect, AutocompleteSelectMultiple
from django.forms.fields import InvalidJSONInput
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from dynmodel.admin.images.drawing import image_html
from dynmodel.admin.kept_input import KEPT_SUFFIX, keep_upload
from dynmodel.schema.parsing import INTEGER_LIMIT, MAX_JSON_DEPTH, is_whole_number, parse_json, parse_json_integer
from dynmodel.schema.values import MAX_LINKS, ValueRules
from dynmodel.storage.files import MAX_FILE_BYTES


class OwnFiltersAdmin(admin.ModelAdmin[Any]):
    """Takes from the address only the filters that its list offers."""

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        name, _, kind = lookup.rpartition("__")
        if lookup not in self.list_filter and not (
            name in self.list_filter and kind in ("exact", "isnull", "gte", "lt")
        ):
            raise IncorrectLookupParameters(lookup)
        return True


class IntegerInput(forms.IntegerField):
    def to_python(self, value: Any) -> Any:
        try:
            return super().to_python(value)
        except forms.ValidationError:
            if is_whole_number(value):
                raise forms.ValidationError(INTEGER_LIMIT) from None
            raise


class UploadInput(AdminFileWidget):
    """Has the browser refuse a file that is too large. The server can do so only by refusing the whole form.

    A browser cannot be given a file back, so one that comes with a form that is shown again is kept on the server.
    """

    #: The user, and the file that they have sent.
    chosen: tuple[Any, Any] | None = None

    class Media:
        js = [forms.widgets.Script("dynmodel/upload-limit.js", type="module")]

    def build_attrs(self, base_attrs: Any, extra_attrs: Any = None) -> dict[str, Any]:
        refusal = _("A file may have %d MB at most.") % (MAX_FILE_BYTES // 10**6)
        return {
            **super().build_attrs(base_attrs, extra_attrs),
            "data-max-bytes": str(MAX_FILE_BYTES),
            "data-too-large": refusal,
        }

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        markup = super().render(name, value, attrs, renderer)
        if preview := image_html(value, "preview"):
            markup = format_html('<div class="image-input">{}{}</div>', preview, markup)
        if self.chosen is None:
            return markup
        context = {"input": markup, "name": name + KEPT_SUFFIX, "file": self.chosen[1].name}
        return render_to_string("dynmodel/kept_upload.html", {**context, "token": keep_upload(*self.chosen)})


class _JsonDecoder(json.JSONDecoder):
    def __init__(self) -> None:
        super().__init__(parse_int=parse_json_integer)


class JsonInput(forms.JSONField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{**options, "decoder": _JsonDecoder})

    def to_python(self, value: Any) -> Any:
        try:
            return parse_json(super().to_python(value))
        except RecursionError:
            raise forms.ValidationError(f"JSON may be nested {MAX_JSON_DEPTH} levels deep at most.") from None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def bound_data(self, data: Any, initial: Any) -> Any:
        # Shown again exactly as it was typed.
        return None if data is None else InvalidJSONInput(data)


class _ById:
    """For a link's field and its widget: what is sent counts only if it has the form of an id."""

    rules: ValueRules

    def _is_id(self, text: Any) -> bool:
        try:
            return str(self.rules.parse_key(text)) == str(text).strip()
        except ValueError:
            return False


class LinkField(_ById, forms.ModelChoiceField):  # type: ignore[type-arg]
    def to_python(self, value: Any) -> Any:
        if value not in self.empty_values and not self._is_id(value):
            raise forms.ValidationError(self.error_messages["invalid_choice"], code="invalid_choice")
        return super().to_python(value)


class LinksField(_ById, forms.ModelMultipleChoiceField):  # type: ignore[type-arg]
    def clean(self, value: Any) -> Any:
        if len(value or ()) > MAX_LINKS or not all(map(self._is_id, value or ())):
            raise forms.ValidationError(self.error_messages["invalid_list"], code="invalid_list")
        return super().clean(value)


class LinkSelect(_ById, AutocompleteSelect):
    #: Names a chosen record that is not on offer. With no option for it, a browser would send the link back empty.
    stand_in: Callable[[str], str] | None = None

    def optgroups(self, name: str, value: Sequence[str], attr: Any = None) -> Any:
        keys = list(filter(self._is_id, value))
        groups = super().optgroups(name, keys, attr)
        options = groups[0][1]
        if self.stand_in and keys and not any(option["selected"] for option in options):
            options.append(self.create_option(name, keys[0], self.stand_in(keys[0]), True, len(options)))
            options[-1]["attrs"]["data-hidden"] = True
        return groups


class LinksSelect(LinkSelect, AutocompleteSelectMultiple):
    pass


class IdsInput(forms.TextInput):
    def format_value(self, value: Any) -> str:
        return ", ".join(map(str, value or ()))

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return [key.strip() for text in data.getlist(name) for key in str(text).split(",") if key.strip()]

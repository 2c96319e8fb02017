"""Django's own admin inputs trust what is sent more than they should. These refuse it instead of failing."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.widgets import AutocompleteSelect
from django.forms.fields import InvalidJSONInput
from django.http import HttpRequest

from dynmodel.schema.parsing import MAX_JSON_DEPTH, parse_json
from dynmodel.storage.records import is_record_id


class OwnFiltersAdmin(admin.ModelAdmin[Any]):
    """Takes from the address only the filters that its list offers."""

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        name, _, kind = lookup.partition("__")
        if name not in self.list_filter or kind not in ("exact", "isnull"):
            raise IncorrectLookupParameters(lookup)
        return True


class JsonInput(forms.JSONField):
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


class ReferenceSelect(AutocompleteSelect):
    def optgroups(self, name: str, value: Sequence[str], attr: Any = None) -> Any:
        return super().optgroups(name, [each for each in value if is_record_id(each)], attr)

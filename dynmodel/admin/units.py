"""A number's input with its unit beside it."""

from typing import Any

from django import forms
from django.utils.html import format_html
from django.utils.safestring import SafeString


class UnitInput(forms.NumberInput):
    def __init__(self, unit: str) -> None:
        super().__init__()
        self.unit = unit

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        attrs, unit_id = dict(attrs or {}), f"id_{name}_unit"
        attrs["aria-describedby"] = f"{unit_id} {attrs.get('aria-describedby', '')}".strip()
        return format_html(
            '<span class="with-unit">{}<span class="unit" id="{}">{}</span></span>',
            super().render(name, value, attrs, renderer),
            unit_id,
            self.unit,
        )

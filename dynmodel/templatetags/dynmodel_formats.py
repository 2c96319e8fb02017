import json

from django import template

from dynmodel.admin import formats

register = template.Library()
register.filter("preformatted", formats.preformatted)


@register.filter
def duration(millis: float | None) -> str:
    return "-" if millis is None else formats.duration(millis)


@register.filter
def cell(value: object) -> str:
    """A record's value, exactly and in any language."""
    return (
        "-"
        if value is None
        else value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False, default=str)
    )

import json
import re

from django import template
from django.conf import settings
from django.utils.html import escape
from django.utils.safestring import mark_safe

from dynmodel.admin import formats
from dynmodel.schema.clock import moment_text

register = template.Library()
register.filter("preformatted", formats.preformatted)
register.filter("moment", moment_text)


@register.simple_tag
def csrf_cookie_name() -> str:
    return str(settings.CSRF_COOKIE_NAME)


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


@register.filter
def with_code(message: str) -> str:
    """One of our messages, with the keys that it names in backticks set as code."""
    return mark_safe(re.sub(r"`([a-z_.]+)`", r"<code>\1</code>", escape(message)))

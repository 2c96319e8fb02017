from django import template

from dynmodel.admin import formats

register = template.Library()
register.filter("preformatted", formats.preformatted)


@register.filter
def duration(millis: float | None) -> str:
    return "-" if millis is None else formats.duration(millis)

"""A record's value as markup, for one user. `values.css` styles it."""

from typing import Any

from django.contrib.admin.utils import quote
from django.template.defaultfilters import linebreaksbr
from django.templatetags.static import static
from django.urls import NoReverseMatch, reverse
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from dynmodel.admin.images.drawing import image_html
from dynmodel.admin.values.text import Linked, linked_records
from dynmodel.records.access import Access
from dynmodel.records.wording.labels import grouped
from dynmodel.records.wording.values import format_value
from dynmodel.schema.clock import moment_text
from dynmodel.storage.classes.entity_class import AttributeField, Record

EMPTY = SafeString("-")
MAX_CUT_LENGTH = 120
MAX_CUT_LINKS = 5
_BADGE_TONES = 8
_MAX_UNBROKEN_EMAIL = 16


def value_html(
    access: Access, field: AttributeField, record: Record, *, links: bool = True, cut: bool = True
) -> SafeString:
    """Safe markup. An empty value, or one that is hidden from the user, is a dash.

    Turn `links` off where the result goes inside a link, and `cut` off to show a long text or a `many` whole,
    and an image as its preview.
    For a record from `records_showing` it takes no query.
    """
    if not access.may_see(field):
        return EMPTY
    if field.attribute.to:
        return _links_html(linked_records(access, field, record), links=links, cut=cut)
    value, kind = getattr(record, field.name), field.attribute.type
    if not (text := format_value(field, value)):
        return EMPTY
    if field.attribute.definition.is_number:
        return format_html('<span class="value-number">{}</span>', text)
    shown = Truncator(text).chars(MAX_CUT_LENGTH) if cut and len(text) > MAX_CUT_LENGTH else text
    match kind:
        case "enum":
            names = [name for name, _label in field.field.flatchoices]
            tone = names.index(value) % _BADGE_TONES if value in names else 0
            return format_html('<span class="value-badge tone-{}">{}</span>', tone, shown)
        case "boolean":
            return format_html(
                '<img src="{}" alt="{}">', static(f"admin/img/icon-{'yes' if value else 'no'}.svg"), text
            )
        case "datetime":
            return format_html('<span class="nowrap" title="{}">{}</span>', moment_text(value, seconds=True), text)
        case "date" | "time":
            return format_html('<span class="nowrap">{}</span>', text)
        case "file" if image := image_html(value, "thumbnail" if cut else "preview"):
            return format_html('<a href="{}">{}</a>', value.url, image) if links else image
        case "file" if links:
            return format_html('<a href="{}">{}</a>', value.url, shown)
        case "email" | "string" if "@" in shown and len(shown) > _MAX_UNBROKEN_EMAIL:
            # In a narrow column an address would otherwise break at any letter.
            return format_html("{}{}<wbr>{}", *shown.partition("@"))
        case "url" if links and text.lower().startswith(("http://", "https://")):
            return format_html('<a href="{}" rel="noopener noreferrer">{}</a>', text, shown)
    if cut or not field.attribute.definition.is_long:
        return escape(shown)
    return format_html('<span class="value-long">{}</span>', linebreaksbr(shown))


def record_url(record: Any) -> str | None:
    """The page of a record or a host record, if the admin has one. The caller checks who may open it."""
    try:
        return reverse(f"admin:{record._meta.app_label}_{record._meta.model_name}_change", args=[quote(record.pk)])
    except NoReverseMatch:
        return None


def _links_html(linked: list[Linked], *, links: bool, cut: bool) -> SafeString:
    def draw(each: Linked) -> SafeString:
        name = Truncator(each.name).chars(MAX_CUT_LENGTH) if cut and len(each.name) > MAX_CUT_LENGTH else each.name
        url = record_url(each.record) if links and each.record is not None else None
        return format_html('<a class="value-link" href="{}">{}</a>', url, name) if url else escape(name)

    shown = linked[:MAX_CUT_LINKS] if cut else linked
    names = format_html_join(", ", "{}", ((draw(each),) for each in shown))
    if more := len(linked) - len(shown):
        return SafeString(escape(_("%(names)s and %(count)s more")) % {"names": names, "count": grouped(more)})
    return names or EMPTY

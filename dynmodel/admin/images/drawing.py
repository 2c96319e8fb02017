"""The markup of a stored image. `values.css` styles it."""

from typing import Any

from django.urls import NoReverseMatch, reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dynmodel.storage.files import StoredFile
from dynmodel.storage.images.thumbnails import fingerprint, may_be_image


def image_html(file: Any, size: str) -> SafeString | None:
    """None unless it is a stored file of an attribute with `accept: image`, and looks like an image."""
    if not (isinstance(file, StoredFile) and file and file.field.images_only and may_be_image(file)):
        return None
    record: Any = file.instance
    route = f"admin:{record._meta.app_label}_{record._meta.model_name}_image"
    try:
        url = reverse(route, args=[record.pk, file.attribute_name, size])
    except NoReverseMatch:
        return None
    # With the fingerprint, a page that redraws a row gets the new picture.
    return format_html(
        '<img class="value-{size}" src="{url}?v={version}" alt="{name}" title="{name}" loading="lazy">',
        size=size,
        url=url,
        version=fingerprint(file),
        name=str(file),
    )

"""A report of the builder's working copy, on the live records."""

from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.translation import gettext as _

from dynmodel.admin.reports.views import card_html
from dynmodel.admin.screens import access_of
from dynmodel.admin.zones import zone_of_screen
from dynmodel.records.reports import is_offered, needs_publish
from dynmodel.review.assessment import read_snapshot
from dynmodel.schema import Document, ModelInvalidError, Snapshot, validate


def preview_html(request: HttpRequest, snapshot: Snapshot, name: str) -> str:
    """The report's card, or else the reason why there is none."""
    access = access_of(request)
    try:
        document = read_snapshot(snapshot, access.state).document
    except ModelInvalidError:
        # The text may be ahead of the page that asks, and half typed.
        document = Document()
    report = next((each for each in document.reports if each.name == name), None)
    if report is None or validate(document):
        reason = _("The preview appears once the model has no errors.")
    elif needs_publish(report, document, access.state):
        reason = _("This report uses parts of the model that are not published yet. Publish them to see its figures.")
    elif not is_offered(access, report):
        reason = _("This report uses records or attributes that you may not view, so you get no preview.")
    else:
        with zone_of_screen(request):
            return card_html(request, report)
    return format_html('<p class="report-note">{}</p>', reason)

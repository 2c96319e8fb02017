"""The page of all reports, the page of one, and the card that a page fetches for each of its reports."""

from collections.abc import Iterator
from typing import Any

from django.contrib.admin import AdminSite
from django.core.paginator import Paginator
from django.db import OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import URLPattern, path
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.admin.changes.pages import admin_url, entity_url, list_crumb
from dynmodel.admin.home.frame import own_page, time_limit
from dynmodel.admin.reports.drawing import CARD, PAGE, Drawing, Room
from dynmodel.admin.screens import access_of
from dynmodel.conf import get_settings
from dynmodel.errors import InvalidArgumentError, is_query_cancelled
from dynmodel.records.reports import is_offered, run_report
from dynmodel.records.wording.labels import grouped
from dynmodel.schema.reports import Report
from dynmodel.storage.classes.fields import APP_LABEL

TABLE_PAGE_SIZE = 100


def report_routes(site: AdminSite) -> list[URLPattern]:
    routes: list[tuple[str, Any, str]] = [
        ("", reports_page, "dynmodel_reports"),
        ("<name>/", report_page, "dynmodel_report"),
        ("<name>/card/", report_card, "dynmodel_report_card"),
    ]
    return [path(f"{APP_LABEL}/_reports/{route}", site.admin_view(view), name=name) for route, view, name in routes]


def offered_reports(request: HttpRequest) -> Iterator[Report]:
    access = access_of(request)
    return (each for each in access.state.document.reports if is_offered(access, each))


def cards(request: HttpRequest, reports: list[Report]) -> dict[str, list[dict[str, str]]]:
    """For `reports/cards.html`. They are empty, so that no report holds up the page or another report."""
    found: dict[str, list[dict[str, str]]] = {"numbers": [], "others": []}
    for each in reports:
        url, source = (admin_url(request, route, each.name) for route in ("dynmodel_report", "dynmodel_report_card"))
        card = {"label": _label(each), "url": url, "source": source}
        found["numbers" if each.chart == "number" else "others"].append(card)
    return found


def reports_page(request: HttpRequest) -> HttpResponse:
    return own_page(request, "reports/all", _("Reports"), cards=cards(request, list(offered_reports(request))))


def report_page(request: HttpRequest, name: str) -> HttpResponse:
    report = _find(request, name)
    context = _result(request, report, PAGE, TABLE_PAGE_SIZE, request.GET.get("page"))
    crumbs = [(_("Reports"), admin_url(request, "dynmodel_reports"))]
    records = list_crumb(request, access_of(request).state.entity_class(report.of))
    return own_page(request, "reports/report", _label(report), crumbs=crumbs, records=records, **context)


def report_card(request: HttpRequest, name: str) -> HttpResponse:
    return HttpResponse(card_html(request, _find(request, name)))


def card_html(request: HttpRequest, report: Report) -> str:
    """The user must be offered the report."""
    return render_to_string("dynmodel/reports/result.html", _result(request, report, CARD, CARD.rows))


def _result(request: HttpRequest, report: Report, room: Room, page_size: int, page: Any = None) -> dict[str, Any]:
    try:
        with time_limit(get_settings().read_timeout_seconds):
            result = run_report(access_of(request), report)
            drawing = Drawing(result, entity_url(request, result.entity_class, "changelist"), room)
            context = {"title_of_report": _label(report), "result": result, "numbers": drawing.numbers}
            if drawing.charts:
                context |= {"charts": drawing.charts, "note": drawing.note}
            if report.chart == "table" or (drawing.charts and room is PAGE):
                shown = Paginator(drawing.rows, page_size).get_page(page)
                context |= {"table": drawing.table(list(shown)), "page": shown}
                if room is CARD and shown.has_next():
                    counts = {"shown": grouped(len(shown)), "all": grouped(len(result.rows))}
                    context["note"] = _("The first %(shown)s of %(all)s.") % counts
            return context
    except InvalidArgumentError:
        # Its formulas have passed their checks, which leaves only this.
        return {"problem": _("This report has too many groups to be shown. It needs a coarser grouping.")}
    except OperationalError as error:
        if not is_query_cancelled(error):
            raise
        return {"problem": _("This report took too long, and was stopped. Try again later.")}


def _find(request: HttpRequest, name: str) -> Report:
    """One that is not offered is answered like one that does not exist."""
    access = access_of(request)
    report = next((each for each in access.state.document.reports if each.name == name), None)
    if report is None or not is_offered(access, report):
        raise Http404(_("There is no such report."))
    return report


def _label(report: Report) -> str:
    return report.label_in(get_language() or "en")

"""An answer from the records in the builder's chat: its card, and the operation that keeps it."""

from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from rest_framework.request import Request
from rest_framework.response import Response

from agent.builder.answers import NoAnswerError, answer, asked_in
from agent.builder.keeping import keep, nearest_view
from agent.builder.planners.interface import Query
from dynmodel.admin.changes.pages import entity_url
from dynmodel.admin.listing.address import COLUMNS, SORT, WHERE
from dynmodel.admin.reports.drawing import CARD, Drawing
from dynmodel.admin.screens import access_of
from dynmodel.admin.zones import zone_of_screen
from dynmodel.errors import InvalidArgumentError, NotFoundError
from dynmodel.http.bodies import validated
from dynmodel.http.views import GatedViewSet
from dynmodel.records.reports.answers import QueryResult
from dynmodel.records.reports.formula_words import formula_heading
from dynmodel.records.wording.labels import grouped, in_sentence
from dynmodel.review.assessment import read_snapshot
from dynmodel.schema import Snapshot, validate

#: Of a chart of names with no limit of its own.
_BARS = 20


class AnswerViewSet(GatedViewSet):
    def card(self, request: Request, run_id: UUID) -> Response:
        """`html` is null for a run that did not answer from the records."""
        page, card = request._request, dict[str, Any](html=None)
        if asked := asked_in(run_id):
            try:
                with zone_of_screen(page):
                    card = answer(asked, access_of(page), lambda query, result: _card(page, query, result))
            except NoAnswerError as error:
                card = {"html": render_to_string("dynmodel/reports/result.html", {"problem": error.message})}
        return Response(card, headers={"Cache-Control": "no-store"})

    def keep(self, request: Request, run_id: UUID) -> Response:
        """The operation for the working copy in the body. It stores nothing."""
        if (asked := asked_in(run_id)) is None:
            raise NotFoundError(f"The run {run_id} did not answer from the records.")
        state = access_of(request._request).state
        document = read_snapshot(validated(Snapshot, request.data), state).document
        if (query := asked.in_names_of(document, state)) is None:
            raise InvalidArgumentError(_("This answer uses something that your working copy has removed or changed."))
        operation, differences = keep(query, document)
        known = {each.id for each in validate(document)}
        if problems := [each.message for each in validate(operation.apply(document)) if each.id not in known]:
            raise InvalidArgumentError(problems[0])
        note = " ".join([_("It is in your working copy. Publish it to make it live."), *differences])
        return Response({"operation": operation.model_dump(mode="json", exclude_none=True), "note": note})


def _list_url(request: HttpRequest, query: Query, result: QueryResult) -> str:
    """The entity's own list has room for all the rows, and exports them."""
    view = nearest_view(query, result.entity_class.entity)[0]
    shown = {"id", *access_of(request).visible(result.entity_class)}
    columns = (each for each in view.columns or () if each in shown)
    choices = {WHERE: view.where, COLUMNS: ",".join(columns), SORT: ",".join(view.ordering or ())}
    parameters = urlencode({key: value for key, value in choices.items() if value})
    return f"{entity_url(request, result.entity_class, 'changelist')}?{parameters}".removesuffix("?")


def _card(request: HttpRequest, query: Query, result: QueryResult) -> dict[str, Any]:
    entity = result.entity_class.entity
    source = entity.plural_in(get_language() or "en")
    if query.where:
        condition = in_sentence(formula_heading(access_of(request), entity, query.where))
        source = _("%(records)s where %(condition)s") % {"records": source, "condition": condition}
    context: dict[str, Any] = {"title_of_report": query.title, "source": source, "answer": result}
    shown = len(result.rows)
    if report := result.report:
        list_url = entity_url(request, result.entity_class, "changelist")
        drawing = Drawing(report, list_url, CARD._replace(rows=query.max_rows if query.limit else _BARS))
        context |= {"result": report, "numbers": drawing.numbers, "charts": drawing.charts}
        if drawing.charts:
            context["note"], shown = drawing.note, len(report.rows)
        elif report.dimensions:
            context["table"] = drawing.table(report.rows)
    else:
        urls = [entity_url(request, result.entity_class, "change", key) for key in result.keys]
        cells = (zip(result.columns, row, strict=True) for row in result.rows)
        context["records"] = list(zip(urls, cells, strict=True))
        context["list_url"] = _list_url(request, query, result)
    if shown < result.count:
        context["cut"] = _("The first %(shown)s of %(all)s.") % {"shown": grouped(shown), "all": grouped(result.count)}
    return {"html": render_to_string("dynmodel/agent/records_answer.html", context), "is_summary": query.is_summary}

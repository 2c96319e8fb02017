"""Answers from the records. A run keeps only its query, and each reader's table is worked out as they read it.

So no chunk, message or trace holds a value, no planner or judge can be shown one, and erasure has nothing to do.
"""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import UUID

from django.db import OperationalError
from django.utils.translation import gettext as _

from agent.builder.planners.interface import PlannerError, Query
from agent.graph.users import active_user, user_columns
from dynmodel.admin.default_columns import default_columns
from dynmodel.admin.home.frame import time_limit
from dynmodel.conf import get_settings
from dynmodel.errors import DynmodelError, InvalidArgumentError, PermissionDeniedError, is_query_cancelled
from dynmodel.http.paging import Page
from dynmodel.records.access import Access, unrestricted
from dynmodel.records.reports.answers import QueryResult, run_query
from dynmodel.schema import Document
from dynmodel.schema.formulas.queries import check_where
from dynmodel.schema.scope import Scope
from dynmodel.storage.state import ModelState, read_consistently
from history.models import HistoryRecord
from history.results import AgentHistoryRecord, Value

T = TypeVar("T")

MAX_EARLIER_QUERIES = 5
_NOT_PUBLISHED = (
    "Answers come from the published model, and this question uses something that is not published yet. "
    "Publish it, and ask again."
)
_EDITS_LEFT_OUT = "This is from the published model. Your unpublished edits do not count in it."


class NoAnswerError(DynmodelError):
    """This reader gets no table. The message says why, and holds no value."""


class AskedQuery(Value):
    """What RunCompleted stores: a query in the names of the version that was live."""

    query: Query
    version_id: UUID

    def as_payload(self) -> dict[str, Any]:
        return {"query": self.query.as_json(), "version_id": str(self.version_id)}

    def in_names_of(self, document: Document, state: ModelState) -> Query | None:
        return self.query.reworded(state.document_of(self.version_id), document)


def admit(query: Query, document: Document, state: ModelState, asker: Any) -> AskedQuery:
    """For a query that is valid in the working `document`. Raises PlannerError for what no other query would mend."""
    published = query.reworded(document, state.document)
    if (
        published is None
        or state.version_id is None
        or _compared(query, document) != _compared(published, state.document)
    ):
        raise PlannerError(_NOT_PUBLISHED)
    try:
        published.problems(state.layout.scope, Access(asker or unrestricted(), state))
    except PermissionDeniedError as error:
        raise PlannerError(f"{error.message} So I cannot answer that for you.") from None
    return AskedQuery(query=published, version_id=state.version_id)


def _compared(query: Query, document: Document) -> set[tuple[str, str]]:
    """The type of each attribute in its `where`. A condition for a new type would miss the stored values."""
    scope = Scope(document)
    uses = check_where(scope, entity, query.where).uses if query.where and (entity := scope.entity(query.of)) else ()
    return {(each.attribute.uid, each.attribute.definition.formula_kind) for each in uses}


def message_for(query: Query, document: Document, state: ModelState) -> str:
    is_edited = _without_screens(document) != _without_screens(state.document)
    return "\n\n".join(filter(None, (query.title, query.explanation, _EDITS_LEFT_OUT if is_edited else "")))


def _without_screens(document: Document) -> dict[str, Any]:
    """A kept answer, like any other view or report, changes no later one."""
    return document.model_dump(exclude={"reports": True, "entities": {"__all__": {"views", "menu"}}})


def asked_in(run_id: UUID) -> AskedQuery | None:
    ends = HistoryRecord.objects.filter(run_id=run_id, type="RunCompleted", payload__has_key="query")
    return next(map(AskedQuery.model_validate, ends.values_list("payload", flat=True)), None)


def earlier_queries(conversation_id: UUID, document: Document, state: ModelState) -> list[Query]:
    """The conversation's last ones, oldest first, in the names of `document` where it still has them."""
    ends = HistoryRecord.objects.filter(conversation_id=conversation_id, type="RunCompleted", payload__has_key="query")
    found = map(AskedQuery.model_validate, ends.order_by("-id").values_list("payload", flat=True)[:MAX_EARLIER_QUERIES])
    return [each.in_names_of(document, state) or each.query for each in found][::-1]


def answer(asked: AskedQuery, access: Access, present: Callable[[Query, QueryResult], T]) -> T:
    """Runs it on today's records, within the limits of an HTTP read, as `present` is too. Raises NoAnswerError."""
    if (query := asked.in_names_of(access.state.document, access.state)) is None:
        raise NoAnswerError(_("This answer used something that has been removed or changed since. Ask again."))
    if not (query.is_summary or query.columns):
        entity_class = access.state.entity_class(query.of)
        names = entity_class.entity.views.list.columns or default_columns(entity_class, access)
        query = query.with_attributes(entity_class.entity, names)
    try:
        with time_limit(get_settings().read_timeout_seconds):
            return present(query, run_query(access, query, query.title))
    except PermissionDeniedError:
        raise NoAnswerError(_("This answer uses records or attributes that you may not view.")) from None
    except InvalidArgumentError:
        # Its formulas have passed their checks, which leaves only this.
        raise NoAnswerError(_("This answer has too many groups to be shown. Ask for a coarser grouping.")) from None
    except OperationalError as error:
        if not is_query_cancelled(error):
            raise
        raise NoAnswerError(
            _("This answer took too long, and was stopped. Ask for less, or try again later.")
        ) from None


def holds_query(type: str, payload: dict[str, Any]) -> bool:
    return type == "RunCompleted" and "query" in payload


def with_table(payload: dict[str, Any], reader: Any) -> dict[str, Any]:
    """A payload that `holds_query`, as this user may see it. With no `reader`, nothing is hidden."""
    asked, user = AskedQuery.model_validate(payload), reader or unrestricted()
    if user.pk is not None:
        # A stream may have been opened before they lost a group.
        user = active_user(str(user.pk), user_columns(user)["user_scope"])
    if user is None:
        return {**payload, "table_problem": _("Your account is no longer active.")}
    try:
        return {**payload, **read_consistently(lambda state: answer(asked, Access(user, state), _as_json))}
    except NoAnswerError as error:
        return {**payload, "table_problem": error.message}


def with_tables(page: Page[AgentHistoryRecord], reader: Any) -> Page[AgentHistoryRecord]:
    records = (
        each.model_copy(update={"payload": with_table(each.payload, reader)})
        if holds_query(each.type, each.payload)
        else each
        for each in page.results
    )
    return Page(count=page.count, page=page.page, size=page.size, results=tuple(records))


def _as_json(query: Query, result: QueryResult) -> dict[str, Any]:
    rows = [[cell.value for cell in row] for row in result.rows]
    return {"table": {"columns": [each.heading for each in result.columns], "rows": rows}, "row_count": result.count}

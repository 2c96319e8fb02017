"""Carries renames and removals into the views and the reports."""

from collections.abc import Callable
from typing import Any, TypeVar

from dynmodel.schema.formulas.queries import where_without_aliases
from dynmodel.schema.formulas.summaries import value_without_aliases
from dynmodel.schema.parts import Part
from dynmodel.schema.reports import Report
from dynmodel.schema.scope import Scope
from dynmodel.schema.views import SavedView, Views

P = TypeVar("P", bound=Part)
Terms = tuple[str, ...] | None


def map_view_names(
    views: Views, change: Callable[[str], str | None], rewrite: Callable[[str | None], str | None] = lambda text: text
) -> Views:
    """The views with each attribute name changed, or left out where `change` gives None.

    A board or a calendar goes with the attribute that it cannot do without. `rewrite` is given each formula.
    """

    def changed(terms: Terms) -> Terms:
        signed = (("-" * term.startswith("-"), change(term.removeprefix("-"))) for term in terms or ())
        return None if terms is None else tuple(sign + name for sign, name in signed if name is not None)

    def saved(view: SavedView) -> SavedView:
        # One that loses its last column falls back on those of the list.
        lists = {key: changed(terms) or None for key in ("ordering", "columns") if (terms := getattr(view, key))}
        return updated(view, where=rewrite(view.where), group_by=view.group_by and change(view.group_by), **lists)

    listing, form, board, calendar = views.list, views.form, views.board, views.calendar
    if board:
        board = updated(board, by=by) if (by := change(board.by)) is not None else None
    if calendar:
        starts, ends = change(calendar.starts), calendar.ends and change(calendar.ends)
        calendar = updated(calendar, starts=starts, ends=ends) if starts is not None else None
    lists = {key: changed(terms) for key, terms in listing if key != "saved"}
    sections = (updated(each, attributes=changed(each.attributes)) for each in form.sections)
    return updated(
        views,
        list=updated(listing, saved=tuple(map(saved, listing.saved)), **lists),
        form=updated(form, sections=tuple(sections), read_only=changed(form.read_only)),
        board=board,
        calendar=calendar,
    )


def rewrite_report(report: Report, scope: Scope) -> Report:
    """The report with each of the scope's aliases replaced by the real name."""
    name = scope.aliases.entities.get(report.of, report.of)
    if (entity := scope.entity(name)) is None:
        return report
    return updated(
        report,
        of=name,
        where=report.where and where_without_aliases(scope, entity, report.where),
        by=tuple(where_without_aliases(scope, entity, text) for text in report.by),
        values=tuple(value_without_aliases(scope, entity, text) for text in report.values),
    )


def updated(part: P, **changes: Any) -> P:
    """The very same part if nothing differs, which keeps later comparisons quick."""
    is_same = all(getattr(part, key) == value for key, value in changes.items())
    return part if is_same else part.model_copy(update=changes)

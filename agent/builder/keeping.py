"""Turns an answer's query into the operation that keeps it: a saved view for a list, and a report for a summary."""

from itertools import count
from typing import NamedTuple

from django.utils.translation import gettext as _

from agent.builder.planners.commands.naming import member_naming
from agent.builder.planners.commands.syntax import Phrase
from agent.builder.planners.interface import Query
from dynmodel.records.reports.answers import as_report
from dynmodel.schema import Document, Entity
from dynmodel.schema.formulas.syntax import NamePath, parse
from dynmodel.schema.names import first_free
from dynmodel.schema.operations import SetReport, SetSavedView
from dynmodel.schema.scope import Scope
from dynmodel.schema.views import SavedView

_MAX_STEM_LENGTH = 40


class Kept(NamedTuple):
    operation: SetReport | SetSavedView
    #: How it will differ from the answer.
    differences: list[str]


def keep(query: Query, document: Document) -> Kept:
    """For a query in the document's names. It replaces nothing but its own equal, so keeping it twice makes one."""
    scope = Scope(document)
    entity = scope.entity(query.of)
    assert entity is not None
    return _as_report(query, scope) if query.is_summary else _as_view(query, entity)


def _as_report(query: Query, scope: Scope) -> Kept:
    stem = member_naming(Phrase(query.title))["name"][:_MAX_STEM_LENGTH].rstrip("_")
    is_top = (
        bool(query.terms) and query.terms[0].descending and query.position_of(query.terms[0].formula) == len(query.by)
    )
    # A report has no order of its own, but its bars come largest first.
    report = as_report(
        query.replace(chart="bar") if is_top and query.chart != "line" else query, scope, stem, query.title
    )
    others = {each.name.lower(): each for each in scope.document.reports}
    name = first_free(stem, lambda name: name in others and others[name] != report.replace(name=name))
    differs = bool(query.by and (query.limit or query.ordering))
    note = _("A report has all its groups, in an order of its own.")
    return Kept(SetReport(report=report.replace(name=name)), [note] if differs else [])


def _as_view(query: Query, entity: Entity) -> Kept:
    view, is_whole = nearest_view(query, entity)
    labels = (query.title if number == 1 else f"{query.title} ({number})" for number in count(1))
    views = (view.replace(label=label) for label in labels)
    free = next(each for each in views if entity.views.list.saved_view(str(each.label)) in (None, each))
    differences = [_("A saved view has all the records that match.")] if query.limit else []
    if not is_whole:
        differences.append(_("It can show and sort by only the attributes of the records themselves."))
    return Kept(SetSavedView(entity=entity.name, view=free), differences)


def nearest_view(query: Query, entity: Entity) -> tuple[SavedView, bool]:
    """For a list, and whether it has all of its columns and its order."""
    own = {"id", *(each.name for each in entity.all_attributes)}

    def path(text: str) -> list[str]:
        """Empty unless the text is a path that starts with one of the entity's attributes."""
        if text in own:
            return [text]
        syntax = parse(text)
        names = [each.text for each in syntax.words] if isinstance(syntax, NamePath) else []
        return names if names and names[0] in own else []

    columns, terms = [path(each) for each in query.columns], [(path(each.formula), each) for each in query.terms]
    ordering = {names[0]: "-" * term.descending + names[0] for names, term in reversed(terms) if len(names) == 1}
    view = SavedView(
        label=query.title,
        where=query.where,
        columns=tuple(dict.fromkeys(names[0] for names in columns if names)) or None,
        ordering=tuple(reversed(ordering.values())) or None,
    )
    return view, all(len(names) == 1 for names in (*columns, *(names for names, _term in terms)))

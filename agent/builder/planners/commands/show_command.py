"""`show [FORMULAS of] ENTITY [by …] [where …] [sorted by …] [limit N] [as CHART] [titled TITLE]`."""

import re
from collections.abc import Sequence
from typing import get_args

from agent.builder.planners.commands.clauses import split_clauses, split_title, without_chart
from agent.builder.planners.commands.naming import find, match
from agent.builder.planners.commands.syntax import NotACommandError, Phrase
from agent.builder.planners.interface import MAX_TITLE_LENGTH, PlannerError, Query
from dynmodel.schema import Document, Entity
from dynmodel.schema.formulas.summaries import AGGREGATES
from dynmodel.schema.formulas.syntax import spell_name
from dynmodel.schema.names import loose_key, quote
from dynmodel.schema.record_queries import MAX_ROWS
from dynmodel.schema.reports import Chart

_AGGREGATE = re.compile(rf"\b({'|'.join(AGGREGATES)})\s*\(", re.IGNORECASE)


def read_query(document: Document, text: str) -> Query:
    """A summary if it has `by`, or an aggregate in every formula. Raises PlannerError or NotACommandError."""
    body, title = split_title(text)
    body, chart = without_chart(body.removesuffix("."))
    parts = split_clauses(body, "shown", ("of", "sorted by", "by", "where", "limit"))
    shown, owners = (parts["shown"], parts["of"]) if "of" in parts else ([], parts["shown"])
    entity = _entity(document, ", ".join(owners), text)
    if chart and chart not in get_args(Chart):
        raise PlannerError(f"There is no chart {quote(chart)}. Use one of {', '.join(get_args(Chart))}.")
    limit = ", ".join(parts.get("limit", ()))
    if "limit" in parts and not (re.fullmatch("[0-9]{1,9}", limit) and 1 <= int(limit) <= MAX_ROWS):
        raise PlannerError(f"The limit must be a number from 1 to {MAX_ROWS}.")
    is_summary = "by" in parts or (bool(shown) and all(map(_AGGREGATE.search, shown)))
    by = _formulas(entity, parts.get("by", ()))
    return Query(
        title=(title or _title(entity, by))[:MAX_TITLE_LENGTH],
        of=entity.name,
        where=parts.get("where", [None])[0],
        columns=() if is_summary else _formulas(entity, shown),
        by=by,
        values=tuple(shown) if is_summary else (),
        ordering=_formulas(entity, parts.get("sorted by", ())),
        limit=int(limit) if limit else None,
        chart=chart,
    )


def _entity(document: Document, name: str, text: str) -> Entity:
    phrase = Phrase(name.strip('"'))
    plurals = (each for each in document.entities if loose_key(each.plural_in()) == loose_key(phrase.text))
    if entity := match(document.entities, phrase) or next(plurals, None):
        return entity
    if " " in phrase.text:
        # As in "show me what you can do".
        raise NotACommandError(f"show {text}")
    return find(document.entities, phrase, "entity")


def _formulas(entity: Entity, texts: Sequence[str]) -> tuple[str, ...]:
    """An attribute may go by its label, as in other commands."""

    def formula(text: str) -> str:
        name = text.removeprefix("-").strip('" ')
        attribute = match(entity.all_attributes, Phrase(name)) if re.fullmatch(r"[\w ]+", name) else None
        if attribute is None:
            return text
        return "-" * text.startswith("-") + (
            attribute.name if attribute.definition.is_opaque else spell_name(attribute.name)
        )

    return tuple(map(formula, texts))


def _title(entity: Entity, by: Sequence[str]) -> str:
    labels = {each.name: each.label_in().lower() for each in entity.all_attributes}
    groups = [labels[each] for each in by if each in labels]
    return f"{entity.plural_in()} by {' and '.join(groups)}" if by and len(groups) == len(by) else entity.plural_in()

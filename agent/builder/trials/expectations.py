"""Holds a draft against what a case expects. It asks for meaning, and leaves names and design as free as it can."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from anyascii import anyascii

from agent.builder.trials.cases import (
    Expectations,
    ExpectedAnswer,
    ExpectedAttribute,
    ExpectedLink,
    ExpectedWords,
    paths_of,
)
from dynmodel.schema import Attribute, Document, Entity, diff
from dynmodel.schema.document import Element, named
from dynmodel.schema.record_queries import RecordQuery


def has_any(text: str, names: Sequence[str]) -> bool:
    """Whether one of the names is part of the text, in any case, script and spacing."""
    return any(_plain(name) in _plain(text) if _plain(name) else name in text for name in names)


def _plain(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", anyascii(text).lower())


def _is_called(element: Element, names: Sequence[str]) -> bool:
    labels = element.label.values() if isinstance(element.label, dict) else filter(None, [element.label])
    return any(has_any(text, names) for text in (element.name, *labels))


def wrong_outcome(expect: Expectations, outcome: str, text: str) -> str:
    return f"Expected {' or '.join(expect.outcome)}, and got {outcome}: {' '.join(text.split())[:300]}"


def unmet(expect: Expectations, before: Document, after: Document) -> Iterator[str]:
    def entities(names: Sequence[str]) -> list[Entity]:
        """One with that very name stands alone, so that `Order` is not satisfied by `OrderLine`."""
        exact = [each for each in after.entities if each.name in names[:1]]
        return exact or [each for each in after.entities if _is_called(each, names)]

    for names in expect.entities:
        if not entities(names):
            yield f"No entity is called {_either(names)}."
    for wanted in expect.attributes:
        if not any(_fits(each, wanted, after) for entity in entities(wanted.of) for each in entity.all_attributes):
            details = "; ".join(f"{key} {_spelt(value)}" for key, value in wanted if value and key != "of")
            yield f"{_either(wanted.of)} has no attribute with: {details}."
    for link in expect.links:
        if not any(
            _linked(one, to, link, after) for one in entities(link.of) for to in _targets(link, entities(link.to))
        ):
            yield f"{_either(link.of)} is not linked to {'many of ' * link.many}{_either(link.to)}."
    for words in expect.mentions:
        if not any(_mentions(entity, words, after) for entity in entities(words.of)):
            without = f", without {', '.join(words.without)}" * bool(words.without)
            yield f"The {_either(words.under)} of {_either(words.of)} should have {_spelt(words.words)}{without}."
    yield from _check_existing(expect, before, after)


def unmet_by_note(wanted: list[list[str]] | None, left_out: str) -> Iterator[str]:
    if wanted == [] and left_out:
        yield f"The plan should do all of it, and leaves out: {left_out[:300]}"
    for names in wanted or ():
        if not has_any(left_out, names):
            yield f"The plan does not say that it leaves out {_either(names)}."


def unmet_by_answer(wanted: ExpectedAnswer, query: RecordQuery | None) -> Iterator[str]:
    if query is None:
        yield "The reply does not query the records."
        return
    if wanted.of and query.of not in wanted.of:
        yield f"The query is of {query.of}, and not of {_either(wanted.of)}."
    formulas = {"where": [query.where or ""], "columns": query.columns, "by": query.by, "values": query.values}
    for key, texts in (formulas | ({"values": query.figures} if query.is_summary else {})).items():
        for names in getattr(wanted, key):
            if not any(has_any(text, names) for text in texts):
                yield f"The query's `{key}` lacks {_either(names)}."
    for names in wanted.ordering:
        if not any(has_any(each.formula, names) and each.descending == (names[0][0] == "-") for each in query.terms):
            yield f"The query is not sorted by {_either(names)}."
    if wanted.limit is not None and query.limit != wanted.limit:
        yield f"The query's limit is {query.limit}, and not {wanted.limit}."
    if wanted.chart and (chart := query.chart or "table") not in wanted.chart:
        yield f"The query's chart is {chart}, and not {_either(wanted.chart)}."


def _fits(attribute: Attribute, wanted: ExpectedAttribute, document: Document) -> bool:
    enumeration = named(document.enumerations, attribute.enumeration)
    values = enumeration.values if enumeration else ()
    return (
        (wanted.name is None or _is_called(attribute, wanted.name))
        and (wanted.type is None or attribute.type in wanted.type)
        and all(any(_is_set(getattr(attribute, key)) for key in keys) for keys in wanted.has)
        # A list of values may just as well be an entity of its own.
        and (
            attribute.to is not None or all(any(_is_called(each, names) for each in values) for names in wanted.values)
        )
    )


def _is_set(value: Any) -> bool:
    return value is not None and value is not False


def _targets(link: ExpectedLink, entities: list[Entity]) -> list[str]:
    return [*(each.name for each in entities), *(name for name in link.to if "." in name)]


def _linked(source: Entity, target: str, link: ExpectedLink, document: Document) -> bool:
    """Directly, or through an entity between the two."""
    edges = {(entity.name, each.to, each.type) for entity, each in document.attributes() if each.to}
    if {(source.name, target, "many"), (target, source.name, "many")} & edges:
        return True
    if not link.many and (source.name, target, "reference") in edges:
        return True
    between = {name for name, to, _ in edges if to == target} - {source.name, target}
    return source.name != target and any(
        (name, source.name, "reference") in edges or (not link.many and (source.name, name, "reference") in edges)
        for name in between
    )


def _mentions(entity: Entity, wanted: ExpectedWords, document: Document) -> bool:
    reports = [each.as_json() for each in document.reports if each.of == entity.name]

    def under(key: str) -> Any:
        part: Any = {**entity.as_json(), "reports": reports}
        for name in key.split("."):
            part = part.get(name) if isinstance(part, dict) else None
        return part

    text = json.dumps([under(key) or "" for key in wanted.under], ensure_ascii=False)
    return all(has_any(text, names) for names in wanted.words) and not has_any(text, wanted.without)


def _check_existing(expect: Expectations, before: Document, after: Document) -> Iterator[str]:
    """By uid, so that removing and adding does not pass for a rename, which keeps the data."""
    uids, now = paths_of(before), {element.uid: element for _, element in after.elements()}
    for path, names in expect.renames.items():
        if (
            uids[path] not in now
            or path.rpartition(".")[2] == now[uids[path]].name
            or not _is_called(now[uids[path]], names)
        ):
            yield f"{path} was not renamed to {_either(names)}."
    for path in expect.removes:
        if uids[path] in now:
            yield f"{path} was not removed."
    removable = {uids[path] for path in (*expect.removes, *expect.may_remove)}
    changeable = {uids[path] for path in (uids if expect.changes_only is None else expect.changes_only)}
    owners = {uid: uids[path.partition(".")[0]] for path, uid in uids.items()}
    owners |= {each.uid: entity.uid for entity, each in after.attributes()}
    for change in diff(before, after):
        owner = owners.get(change.uid)
        if change.kind == "removed" and change.uid not in removable:
            yield f"Nobody asked for this: {change.message}"
        elif change.entity and owner in uids.values() and owner not in changeable:
            yield f"{change.entity} should have stayed as it was: {change.message}"


def _either(names: Sequence[str]) -> str:
    return "|".join(names)


def _spelt(value: list[Any]) -> str:
    return ", ".join(map(_either, value)) if value and isinstance(value[0], list) else _either(value)

"""Finds the records that a column's cells point at."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from dynmodel.records.access import Access
from dynmodel.records.link_names import find_linked, find_with_id
from dynmodel.records.lookups import find_link_targets
from dynmodel.schema.hosts import is_host
from dynmodel.schema.names import quote
from dynmodel.schema.notation.columns import EMPTY_MARKS, Parsed
from dynmodel.schema.notation.lists import spellings_of_link
from dynmodel.schema.values import MAX_LINKS
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.transfer.loading.values import ColumnReader, value_reader
from dynmodel.transfer.options import Notation
from dynmodel.transfer.scratch import key_text

#: Gives the id for each text that it knows, and None for one that several records have.
Finder = Callable[[Collection[str]], dict[str, Any]]

BY_ID = "id"
#: What the screens and a readable export call a record. No attribute can have this name.
BY_NAME = "as named"


def link_reader(target: str, find: Finder, *, is_many: bool = False) -> ColumnReader:
    def read(cells: Sequence[str]) -> Parsed:
        positions = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
        values, refusals = read_distinct(list(positions))
        own = [positions[cell] for cell in cells]
        return [values[each] for each in own], {at: refusals[each] for at, each in enumerate(own) if each in refusals}

    def read_distinct(cells: Sequence[str]) -> Parsed:
        spellings = [spellings_of_link(cell, is_many=is_many) for cell in cells]
        found = find({part for ways in spellings for each in ways for part in each})
        parts = [_best_spelling(ways, found) for ways in spellings]
        values: list[Any] = []
        refusals = {}
        for at, each in enumerate(parts):
            keys = [found.get(part) for part in each if part in found or part.lower() not in EMPTY_MARKS]
            if None in keys:
                text = next(part for part in each if found.get(part) is None)
                refusals[at] = f"{target} has {'several records' if text in found else 'no record'} {quote(text)}."
            elif len(keys) > MAX_LINKS:
                refusals[at] = f"A record may have {MAX_LINKS:,} links at most."
            values.append(None if at in refusals or not keys else sorted(set(keys)) if is_many else keys[0])
        return values, refusals

    return read


def _best_spelling(ways: list[list[str]], found: Collection[str]) -> list[str]:
    return ways[0] if len(ways) == 1 else next((way for way in ways if all(part in found for part in way)), ways[0])


def match_choices(each: AttributeField, access: Access) -> dict[str, AttributeField | None]:
    """What the user may pick a linked record by: its id, its display attribute, a unique one, or its name."""
    choices: dict[str, AttributeField | None] = {BY_ID: None}
    target = str(each.attribute.to)
    if not is_host(target) and access.may_browse(target):
        entity_class = access.state.classes[target]
        for name, field in access.visible(entity_class).items():
            if (field.attribute.unique or field is entity_class.display) and not field.attribute.to:
                choices[name] = field
    return choices | {BY_NAME: None}


def planned_match(each: AttributeField, access: Access, uid: str | None) -> str | None:
    """The match that a `ColumnPlan` names, unless the proposal was edited so that it is gone."""
    if uid == each.layout.uid_of(str(each.attribute.to)):
        return BY_ID
    return next((name for name, by in match_choices(each, access).items() if by and by.attribute.uid == uid), None)


def likely_match(each: AttributeField, access: Access, samples: Sequence[str], *, is_readable: bool = False) -> str:
    """In a file from elsewhere, a number is more likely the key that the target was imported with than its id.

    In what may be a readable export, names win unless an attribute finds more.
    """
    choices = {name: field for name, field in match_choices(each, access).items() if field}
    parts = [
        part for cell in samples for part in (spellings_of_link(cell, is_many=each.is_many)[0 if each.is_many else -1])
    ]
    if all(key_text(part).isdigit() for part in parts):
        keys = (name for name, field in choices.items() if field.attribute.type == "integer" and field.attribute.unique)
        return next(keys, BY_ID)
    hits = {name: len(_record_finder(each, access, field)(parts)) for name, field in choices.items()}
    if named := len(find_linked(access, each, parts)):
        hits = {BY_NAME: named} | hits if is_readable else hits | {BY_NAME: named}
    return max(hits, key=hits.__getitem__, default=BY_ID)


def stored_link_reader(field: AttributeField, access: Access, match: str) -> ColumnReader:
    """For links to records that are in the database already."""
    by = match_choices(field, access)[match]
    first = partial(find_linked, access, field) if match == BY_NAME else _record_finder(field, access, by)

    def find(texts: Collection[str]) -> dict[str, Any]:
        found = first(texts)
        # A readable export adds the id to a name that would not find its record.
        with_id = {} if match == BY_NAME else find_with_id(access, field, texts)
        return found | {text: key if found.get(text, key) == key else None for text, key in with_id.items()}

    return link_reader(str(field.attribute.to), find, is_many=field.is_many)


def _record_finder(link: AttributeField, access: Access, by: AttributeField | None) -> Finder:
    """Finds the records that the user may link to by an attribute, or with None by id."""
    read = value_reader(by, Notation()) if by else None

    def find(texts: Collection[str]) -> dict[str, Any]:
        parsed = read(list(texts))[0] if read else [_or_none(link.rules.parse_key, text) for text in texts]
        found = find_link_targets(access, link, by, set(parsed) - {None})
        return {text: found[value] for text, value in zip(texts, parsed, strict=True) if value in found}

    return find


def _or_none(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except ValueError:
        return None

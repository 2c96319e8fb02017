"""Finds the records that a column's cells point at."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

from dynmodel.records.access import Access
from dynmodel.records.lookups import find_link_targets
from dynmodel.schema.hosts import is_host
from dynmodel.schema.names import quote
from dynmodel.schema.values import MAX_LINKS
from dynmodel.storage.classes.entity_class import AttributeField
from dynmodel.transfer.loading.values import ColumnReader, value_reader
from dynmodel.transfer.options import Notation
from dynmodel.transfer.parsing.columns import EMPTY_MARKS, Parsed
from dynmodel.transfer.scratch import key_text

#: Gives the id for each text that it knows, and None for one that several records have.
Finder = Callable[[Collection[str]], dict[str, Any]]

BY_ID = "id"


def link_reader(target: str, find: Finder, *, is_many: bool = False) -> ColumnReader:
    def read(cells: Sequence[str]) -> Parsed:
        parts = [_parts(cell) if is_many else [cell.strip()] if cell else [] for cell in cells]
        found = find({part for each in parts for part in each})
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


def _parts(cell: str) -> list[str]:
    try:
        items = json.loads(cell) if cell.startswith("[") else re.split("[,;\n]", cell)
    except (ValueError, RecursionError):
        items = [cell]
    return [text for item in items if (text := str(item).strip())]


def match_choices(each: AttributeField, access: Access) -> dict[str, AttributeField | None]:
    """By name: what the user may pick a linked record by. That is its id, its display attribute or a unique one."""
    choices: dict[str, AttributeField | None] = {BY_ID: None}
    target = str(each.attribute.to)
    if not is_host(target) and access.may_browse(target):
        entity_class = access.state.classes[target]
        for name, field in access.visible(entity_class).items():
            if (field.attribute.unique or field is entity_class.display) and not field.attribute.to:
                choices[name] = field
    return choices


def likely_match(each: AttributeField, access: Access, samples: Sequence[str]) -> str:
    """In a file from elsewhere, a number is more likely the key that the target was imported with than its id."""
    choices = {name: field for name, field in match_choices(each, access).items() if field}
    parts = [part for cell in samples for part in (_parts(cell) if each.is_many else [cell])]
    if all(key_text(part).isdigit() for part in parts):
        keys = (name for name, field in choices.items() if field.attribute.type == "integer" and field.attribute.unique)
        return next(keys, BY_ID)
    hits = {name: len(_record_finder(each, access, field)(parts)) for name, field in choices.items()}
    return max(hits, key=hits.__getitem__, default=BY_ID)


def stored_link_reader(field: AttributeField, access: Access, match: str) -> ColumnReader:
    """For links to records that are in the database already."""
    find = _record_finder(field, access, match_choices(field, access)[match])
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

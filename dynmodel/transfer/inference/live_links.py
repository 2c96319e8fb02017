"""Links from a new file to entities that are live already. A header suggests one, and every value must bear it out."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from dynmodel.records.access import Access
from dynmodel.records.lookups import find_records
from dynmodel.schema import Document, Entity
from dynmodel.schema.names import snake_case
from dynmodel.schema.notation.columns import parser_for
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.inference.keys import is_list_of, noun_of, nouns_in, stem_of, subject_of
from dynmodel.transfer.inference.survey import LiveLink, Survey
from dynmodel.transfer.loading.links import link_reader
from dynmodel.transfer.loading.values import value_reader
from dynmodel.transfer.options import Notation

_KEY_TYPES = ("integer", "string", "text", "uuid", "email")
#: Too many entities have a key of such a name for it to point at one.
_COMMON_KEYS = ("source_id", "key", "code", "uuid", "name", "title", "email", "number", "no", "nr", "ref", "slug")


def find_live_links(surveys: Sequence[Survey], document: Document, access: Access) -> None:
    """Gives each survey its `live_links`, to records that the user may view in the entities that `document` keeps."""
    # A file of the same import goes before an entity of its name.
    uploaded = {noun_of(subject_of(survey.table)) for survey in surveys}
    targets = [
        (entity, live)
        for entity in document.entities
        if (live := access.state.class_with(entity.uid))
        and noun_of(entity.name) not in uploaded
        and access.may("view", live.entity)
    ]
    for survey in surveys:
        linked = {position for link in survey.links for position in link.columns}
        for position in () if survey.table.declaration else survey.positions:
            if position not in linked and position not in survey.table.types and survey.profiles[position].example:
                _link_column(survey, position, targets, access)


def _link_column(survey: Survey, position: int, targets: list[tuple[Entity, EntityClass]], access: Access) -> None:
    reading, name, misses = survey.readings[position], snake_case(survey.table.headers[position][:200]), []
    if reading.keys["type"] not in _KEY_TYPES:
        return
    for entity, live in targets:
        is_many = is_list_of(name, noun_of(entity.name)) and reading.keys["type"] != "integer"
        for key in _candidate_keys(name, entity, live, access, is_many, is_own_key=position == survey.key):
            hits, miss = _try_key(survey, position, entity.name, partial(_find, access, live, key), is_many)
            if miss is None:
                by = key.attribute.label_in() if key else "id"
                reading.notes, reading.question, reading.offered = [f"Linked to {entity.name} by {by}."], None, None
                survey.live_links[position] = LiveLink(entity.name, key.attribute.uid if key else entity.uid, is_many)
                return
            misses += [miss] * bool(hits)
    reading.notes += [f"No link, since {miss}" for miss in misses[:1]]


def _candidate_keys(
    name: str, entity: Entity, live: EntityClass, access: Access, is_many: bool, *, is_own_key: bool
) -> Iterator[AttributeField | None]:
    """The likeliest first. None stands for the records' own ids."""
    kept = {each.uid for each in entity.attributes}
    fields = [each for each in access.visible(live).values() if each.attribute.uid in kept and each.is_column]
    keys = [each for each in fields if each.attribute.unique and each.attribute.type in _KEY_TYPES]
    is_named = is_many or noun_of(entity.name) in nouns_in(name)
    if is_named or (name not in _COMMON_KEYS and not is_own_key and (name != stem_of(name) or name == "sku")):
        yield from (each for each in keys if each.attribute.name == name)
    if not is_named:
        return
    yield from (each for each in keys if each.attribute.name != name)
    if name == stem_of(name):
        yield from (each for each in fields if each is live.display and each not in keys)
    # Where the records came with numbers of their own, a number in a file is one of those, even if it fits an id.
    has_numbers = any(each.attribute.type == "integer" for each in keys)
    if name.endswith("id") and not has_numbers and not {name, "source_id"} & live.fields.keys():
        yield None


def _try_key(survey: Survey, position: int, target: str, find: Any, is_many: bool) -> tuple[int, str | None]:
    """How many values were found, and why the first that was not is no link."""
    read, hits = link_reader(target, find, is_many=is_many), 0
    for batch in survey.table.batches():
        values, refusals = read(list(dict.fromkeys(batch.columns[position])))
        hits += len(values) - values.count(None)
        if refusals:
            return hits, refusals[min(refusals)]
    return hits, None


def _find(access: Access, live: EntityClass, key: AttributeField | None, texts: Collection[str]) -> dict[str, Any]:
    read = value_reader(key, Notation()) if key else parser_for("integer", Notation()).parse
    values = read(list(texts))[0]
    found = find_records(access, live, key, set(values) - {None})
    return {text: found[value] for text, value in zip(texts, values, strict=True) if value in found}

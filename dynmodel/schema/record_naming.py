"""Which attributes a person would call a record by.

This is only for reading. Whatever matches or stores text goes by `Entity.display_attribute`, whose rule is fixed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import inflection

from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.names import loose_key, words_of

_FIRST_NAMES = ("firstname", "givenname", "forename", "first", "name")
_LAST_NAMES = ("lastname", "familyname", "surname", "last")
_NUMBERS = ("number", "no", "nr", "num")
_CODES = ("code", "sku", "reference", "ref")
#: A text whose name has one of these words tells something about a record, and does not name it.
_DETAILS = frozenset(
    {"address", "street", "city", "state", "region", "country", "zip", "postal", "postcode", "phone", "fax"}
    | {"status", "type", "kind", "category", "currency", "note", "notes", "comment", "comments", "password"}
)


@dataclass(frozen=True)
class RecordNaming:
    #: Their values, with spaces between, are the name. With none, a record goes by its id.
    attributes: tuple[Attribute, ...] = ()
    #: Whether the one attribute is a number that follows the entity's label, as in "Invoice 98".
    is_number: bool = False


def record_naming(entity: Entity) -> RecordNaming:
    """`display`, or else a name, a first and a last name, a title, a code, or a number."""
    if entity.display and (display := entity.display_attribute):
        return RecordNaming((display,))
    texts = {loose_key(each.name): each for each in entity.attributes if each.type in ("string", "email")}
    first, last = (next((texts[key] for key in keys if key in texts), None) for keys in (_FIRST_NAMES, _LAST_NAMES))
    # Beside a first and a last name, `name` is the whole name.
    if first and last and texts.get("name", first) is first:
        return RecordNaming((first, last))
    found = next(filter(None, _candidates(entity, texts)), None)
    return RecordNaming((found,), is_number=found.type == "integer") if found else RecordNaming()


def is_own_key(entity: Entity, attribute: Attribute) -> bool:
    """Whether it is the id that a record had in the file that it was imported from."""
    keys = ("sourceid", *(f"{noun}id" for noun in _nouns(entity)))
    return attribute.unique and not attribute.to and loose_key(attribute.name) in keys


def _nouns(entity: Entity) -> tuple[str, str]:
    return loose_key(entity.name), loose_key(inflection.singularize(entity.name))


def _candidates(entity: Entity, texts: dict[str, Attribute]) -> Iterator[Attribute | None]:
    """The best first."""
    short = texts | {loose_key(each.name): each for each in entity.attributes if each.type == "integer"}

    def own(*words: str) -> Iterator[str]:
        return (noun + word for word in words for noun in ("", *_nouns(entity)))

    yield from map(texts.get, (*own("name"), "fullname", "displayname", *_LAST_NAMES[:3], *_FIRST_NAMES[:3]))
    yield from map(texts.get, (*own("title"), "subject", "label", *_nouns(entity)))
    yield from map(short.get, own(*_NUMBERS))
    codes = [short[key] for key in own(*_CODES) if key in short]
    keys = [each for each in short.values() if is_own_key(entity, each)]
    # Links aside, people put what names a record first. That also serves for attributes in other languages.
    leading = next((each for each in entity.attributes if not each.to and each not in (*codes, *keys)), None)
    if leading and loose_key(leading.name) in texts and loose_key(leading.name).endswith(("name", "title")):
        yield leading
    yield from codes
    for each in texts.values():
        is_detail = each.type != "email" and not _DETAILS.isdisjoint(word.lower() for word in words_of(each.name))
        if (each is leading or each.unique) and each not in keys and not is_detail:
            yield each
    yield from keys

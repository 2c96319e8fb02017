"""The columns of a list for which the document names none."""

from dynmodel.records.access import Access
from dynmodel.schema.names import words_of
from dynmodel.schema.record_naming import is_own_key
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

MAX_COLUMNS = 8
#: Details are added only while there are fewer columns than this.
_FILLED_UP_TO = 7
#: So that ten dates leave room for an amount.
_MAX_OF_A_KIND = 3
_FAVOURED = {"enum": 0, "decimal": 1, "date": 2, "datetime": 2, "reference": 3}
_USUAL, _OPTIONAL, _RARELY_READ = 4, 5, 6
_RARELY_READ_WORDS = frozenset({"address", "street", "fax", "postal", "postcode", "zip"})


def default_columns(entity_class: EntityClass, access: Access) -> list[str]:
    """Attribute names, and perhaps `id`: the record's name, and then the most telling in the document's order."""
    named = access.name_fields(entity_class)
    image = next((each for each in access.visible(entity_class).values() if each.attribute.accept), None)
    others = [
        each
        for each in access.visible(entity_class).values()
        if each is image
        or not (each in named or each.attribute.definition.is_long or is_own_key(each.entity, each.attribute))
    ]
    kinds = [_kind(each) for each in others]
    ranks = {
        each: (kind is None or kinds[:at].count(kind) >= _MAX_OF_A_KIND, _detail_rank(each) if kind is None else kind)
        for at, (each, kind) in enumerate(zip(others, kinds, strict=True))
    }
    ranked = enumerate(sorted(others, key=ranks.__getitem__), len(named))
    best = [each for at, each in ranked if at < (MAX_COLUMNS if ranks[each][1] < _OPTIONAL else _FILLED_UP_TO)]
    names = [each.attribute.name for each in (*named, *(each for each in others if each in best))]
    # A second number beside the record's own would only confuse.
    return names if named and entity_class.naming.is_number else ["id", *names]


def _kind(field: AttributeField) -> int | None:
    if _is_bookkeeping(field):
        return None
    if field.attribute.name in ("status", "stage") or field.attribute.accept:
        return _FAVOURED["enum"]
    return _FAVOURED["decimal"] if field.attribute.unit else _FAVOURED.get(field.attribute.type)


def _is_bookkeeping(field: AttributeField) -> bool:
    """Who saved the record, or when."""
    return bool(field.attribute.on_save) and field.attribute.type in ("datetime", "reference")


def _detail_rank(field: AttributeField) -> int:
    attribute = field.attribute
    if attribute.type in ("uuid", "url", "many") or _is_bookkeeping(field):
        return _RARELY_READ
    if attribute.type != "string" or attribute.required or attribute.unique:
        return _USUAL
    return _OPTIONAL if _RARELY_READ_WORDS.isdisjoint(map(str.lower, words_of(attribute.name))) else _RARELY_READ

"""Labels and counts inside a sentence."""

from django.utils.formats import number_format
from django.utils.translation import get_language

from dynmodel.storage.classes.entity_class import EntityClass


def in_sentence(label: object) -> str:
    """Other languages may capitalise their nouns, and an abbreviation keeps its capitals in any."""
    text = str(label)
    is_plain = (get_language() or "en").startswith("en") and text[1:2].islower()
    return text[0].lower() + text[1:] if is_plain else text


def grouped(count: int) -> str:
    return number_format(count, force_grouping=True)


def counted_records(entity_class: EntityClass, count: int) -> str:
    """Such as "1 customer" or "1,200 customers"."""
    options = entity_class.model._meta
    return f"{grouped(count)} {in_sentence(options.verbose_name if count == 1 else options.verbose_name_plural)}"

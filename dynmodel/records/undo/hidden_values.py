"""Tells whoever restores a record of its values that a publish has hidden, since no reshape has moved those."""

from collections.abc import Sequence
from functools import cache

from django.utils.text import Truncator, capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.changelog.encoding import decode
from dynmodel.records.changelog.shapes import ShapeReader
from dynmodel.records.models import Change
from dynmodel.records.undo.outcome import MAX_DESCRIBED, Remarks
from dynmodel.schema.document import Attribute
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.models import Version


def note_hidden_values(
    notes: Remarks, access: Access, entity_class: EntityClass, shapes: ShapeReader, deletes: Sequence[Change]
) -> None:
    """Only a superuser is shown the values, since today's model no longer says who may see them."""
    kept = {each.uid for each in entity_class.entity.all_attributes}

    @cache
    def removed_since(number: int) -> list[Attribute]:
        entities = (each for version in Version.objects.filter(number=number) for each in version.read().entities)
        earlier = (each.all_attributes for each in entities if each.uid == entity_class.entity.uid)
        return [each for each in next(earlier, ()) if each.uid not in kept]

    hidden = [
        (change, attribute)
        for change in deletes
        for attribute in removed_since(change.version)
        if change.before.get(attribute.uid) is not None
        and (access.user.is_superuser or attribute.permissions.view is None)
    ]
    for change, attribute in hidden:
        label = capfirst(attribute.label_in(get_language() or "en"))
        text = _("%(label)s was removed or moved after the delete, so its value stays hidden.") % {"label": label}
        if len(hidden) > MAX_DESCRIBED:
            notes.add(text)
            continue
        shape = shapes[change.shape_set_id][attribute.uid]
        if access.user.is_superuser and not shape.is_link and shape.type not in ("enum", "file"):
            value = Truncator(shape.dump(decode(change.before[attribute.uid], shape))).chars(200)
            text += " " + _("It is “%(value)s”.") % {"value": value}
        notes.about(entity_class, change.record_id or 0, text)

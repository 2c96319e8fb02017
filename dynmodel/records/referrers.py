"""The records that link to one record, as far as one user sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from dynmodel.records.access import Access
from dynmodel.schema.formulas.syntax import spell_name
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

#: More than these are neither counted nor sorted for a page, since that would read them all.
MAX_SORTED = 500


@dataclass
class Referrers:
    """The records of `entity_class` whose `link`, a reference or a `many`, leads to the record `key`."""

    access: Access
    entity_class: EntityClass
    link: AttributeField
    key: int

    @property
    def formula(self) -> str:
        """Selects the same records, as a `where`."""
        return ("count({} where id in ({})) > 0" if self.link.is_many else "{} = {}").format(
            spell_name(self.link.attribute.name), self.key
        )

    @property
    def count(self) -> int | None:
        """None if there are more than `MAX_SORTED`."""
        return len(self._some_keys) if len(self._some_keys) <= MAX_SORTED else None

    def rows(self) -> QuerySet[Any]:
        rows = self.access.rows(self.entity_class)
        if self.link.is_many:
            return rows.filter(pk__in=self._links().values("source_id"))
        return rows.filter(**{self.link.field.attname: self.key})

    def keys(self, ordering: Sequence[Any], start: int, stop: int) -> list[int]:
        """A slice of their ids, by `ordering` if they have a `count`, and otherwise the newest first."""
        if self.count is None:
            return list(self._keys().order_by("-pk")[start:stop])
        rows = self.access.rows(self.entity_class).filter(pk__in=self._some_keys)
        return list(rows.order_by(*ordering).values_list("pk", flat=True)[start:stop])

    @cached_property
    def _some_keys(self) -> list[int]:
        return list(self._keys().order_by()[: MAX_SORTED + 1])

    def _keys(self) -> QuerySet[Any, int]:
        if not self.link.is_many:
            return self.rows().values_list("pk", flat=True)
        # Starting from the links lets their index find the first few.
        is_seen = Exists(self.access.rows(self.entity_class).filter(pk=OuterRef("source_id")))
        return self._links().filter(is_seen).values_list("source_id", flat=True)

    def _links(self) -> QuerySet[Any]:
        links: QuerySet[Any] = self.link.field.remote_field.through.objects.filter(target_id=self.key)
        return links


def referrers_of(access: Access, target: EntityClass, key: int) -> list[Referrers]:
    """One for each link that the user sees, in the document's order. The caller checks that they see the record."""
    return [
        Referrers(access, entity_class, link, key)
        for entity_class, link in access.state.links_to(target.entity.name)
        if access.may("view", entity_class.entity) and access.may_see(link)
    ]

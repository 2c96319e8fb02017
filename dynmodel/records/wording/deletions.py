"""What a deletion would do, in counts and a few names, so that it stays small however wide the cascade is."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from dynmodel.records.access import Access
from dynmodel.records.deleting import Deletion, describe_broken
from dynmodel.records.models import Change
from dynmodel.records.names import record_names
from dynmodel.records.tables import batched
from dynmodel.records.wording.changes import outlook
from dynmodel.records.wording.labels import counted_records, in_sentence
from dynmodel.schema.hosts import is_host
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

MAX_NAMES = 10


@dataclass(frozen=True)
class Group:
    """Records to which the same happens. Those that the user may not see have no entity, count or names."""

    text: str
    entity_class: EntityClass | None = None
    count: int = 0
    #: The first few, by id.
    names: dict[int, str] = field(default_factory=dict)

    @property
    def more(self) -> int:
        return self.count - len(self.names)

    @property
    def sentence(self) -> str:
        names = ", ".join([*self.names.values(), *(["…"] if self.more else [])])
        return f"{self.text}: {names}." if names else f"{self.text}."


def named_group(access: Access, text: str, entity_class: EntityClass, keys: Collection[int]) -> Group:
    return Group(text, entity_class, len(keys), record_names(access, entity_class, nsmallest(MAX_NAMES, keys)))


class DeletionPreview:
    """For one user. Deleting a host record may take several deletions, one for each model that Django reaches."""

    def __init__(self, access: Access, deletions: Sequence[Deletion]) -> None:
        self._access, self._deletions = access, deletions
        self._gone: dict[EntityClass, set[int]] = defaultdict(set)
        self._emptied: dict[AttributeField, set[int]] = defaultdict(set)
        self._protected: dict[AttributeField, set[int]] = defaultdict(set)
        for deletion in deletions:
            for entity_class, keys in deletion.deleted.items():
                self._gone[entity_class] |= keys
            for each, keys in deletion.emptied.items():
                self._emptied[each] |= keys
            for each, keys in deletion.protected.items():
                self._protected[each] |= keys
        self._targets = {*(each.target for each in deletions), *(each.entity.name for each in self._gone)}

    @property
    def is_kept(self) -> bool:
        """Whether the trash will have all the deleted records."""
        return all(each.entity.history.keep_days > 0 for each in self._gone)

    @property
    def can_outlive_host(self) -> bool:
        """Whether deleting a host record takes records that could come back without it."""
        links = (each for entity_class in self._gone for each in self._cascades(entity_class))
        return bool(self._gone) and not any(each.attribute.required and is_host(each.attribute.to) for each in links)

    def fingerprints(self) -> list[str]:
        """Equal for two previews only if they delete and change the same records. They are not for showing."""
        deleted = (f"{each.entity.uid}/{sorted(keys)}" for each, keys in self._gone.items())
        emptied = (f"{each.entity.uid}/{each.attribute.uid}/{sorted(keys)}" for each, keys in self._emptied.items())
        return sorted([*deleted, *emptied])

    def deleted(self) -> list[Group]:
        groups, hides = [], False
        for entity_class, keys in self._gone.items():
            shown = self._visible(entity_class, keys, self._cascades(entity_class))
            shown |= {
                key for each in self._deletions if each.target == entity_class.entity.name for key in each.selected
            }
            hides |= len(shown) < len(keys)
            if shown:
                text = outlook(entity_class, Change.Action.DELETE, len(shown))
                groups.append(named_group(self._access, text, entity_class, shown))
        return [*groups, *([Group(_("Records that you may not see will be deleted"))] if hides else [])]

    def emptied(self) -> list[Group]:
        def text(field: AttributeField, count: int) -> str:
            if field.is_many:
                return ngettext(
                    "%(records)s will lose some of its %(label)s",
                    "%(records)s will lose some of their %(label)s",
                    count,
                )
            return ngettext("%(records)s will lose its %(label)s", "%(records)s will lose their %(label)s", count)

        return self._holders(self._emptied, text, _("Records that you may not see will lose a link"))

    def protected(self) -> list[Group]:
        def text(field: AttributeField, count: int) -> str:
            return ngettext(
                "Still needed by %(records)s, as its %(label)s",
                "Still needed by %(records)s, as their %(label)s",
                count,
            )

        return self._holders(self._protected, text, _("Still needed by records that you may not see"))

    def forbidden(self) -> list[str]:
        """What the cascade would take although the user may not delete it. An `extends` record goes with its host."""
        lacking = (each for each in self._gone if not (each.entity.extends or self._may_delete(each)))
        labels = (
            str(each.model._meta.verbose_name_plural)
            if self._visible(each, self._gone[each], self._cascades(each))
            else _("Records that you may not see")
            for each in lacking
        )
        return list(dict.fromkeys(labels))

    def _may_delete(self, entity_class: EntityClass) -> bool:
        access, entity = self._access, entity_class.entity
        if access.limits("delete", entity) is None and access.row_limits(entity.name) is None:
            return True
        rows = access.rows_to("delete", entity_class)
        return all(rows.filter(pk__in=batch).count() == len(batch) for batch in batched(self._gone[entity_class]))

    def broken(self) -> list[str]:
        """It rehearses the deletion if a record that stays has a rule or a required `many`."""
        actor = self._access.user
        return [line for each in self._deletions for line in describe_broken(each.would_break(actor), self._access)]

    def locked(self) -> list[str]:
        """Why, for the first of the locked records that stand in the way."""
        locks = [lock for each in self._deletions for lock in each.locks(self._access)]
        return list(dict.fromkeys(lock.explain(self._access) for lock in locks[:MAX_NAMES]))

    def _holders(
        self, holders: dict[AttributeField, set[int]], text: Callable[[AttributeField, int], str], hidden: str
    ) -> list[Group]:
        groups, hides = [], False
        for each, keys in holders.items():
            owner = self._access.state.classes[each.entity.name]
            shown = self._visible(owner, keys, [each])
            hides |= len(shown) < len(keys)
            if shown:
                words = {"records": counted_records(owner, len(shown)), "label": in_sentence(each.field.verbose_name)}
                groups.append(named_group(self._access, text(each, len(shown)) % words, owner, shown))
        return [*groups, *([Group(hidden)] if hides else [])]

    def _cascades(self, entity_class: EntityClass) -> list[AttributeField]:
        links = (each for each in entity_class.fields.values() if each.attribute.to in self._targets)
        return [each for each in links if not each.is_many and each.attribute.on_delete == "cascade"]

    def _visible(self, entity_class: EntityClass, keys: set[int], links: Iterable[AttributeField]) -> set[int]:
        """Naming a record here tells what it links to, so the user must be allowed to see those links too."""
        if not (self._access.may("view", entity_class.entity) and all(map(self._access.may_see, links))):
            return set()
        rows = self._access.rows(entity_class).values_list("pk", flat=True)
        if not rows.query.has_filters():
            return set(keys)
        return {key for batch in batched(keys) for key in rows.filter(pk__in=batch)}

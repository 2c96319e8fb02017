"""The live permissions beside those of a migration, and the users whom either concerns."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property

from dynmodel.review.access.counting import Census, Cohort
from dynmodel.review.access.members import User, users_by_groups
from dynmodel.review.access.policy import NOTHING, Groups, Policy, Reach
from dynmodel.review.rehearsal import attributes_read, rehearsal, rewritten_attributes
from dynmodel.schema.document import ACTIONS, Action, Entity, Grant, group_of
from dynmodel.schema.formulas.tree import Node
from dynmodel.schema.groups import groups_named
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.migration.planning import Migration

#: By an entity's uid.
CensusOf = Callable[[str], Census]


class Comparison:
    def __init__(self, migration: Migration) -> None:
        self.migration = migration
        self._rewritten = rewritten_attributes(migration)
        self.before, self.after = Policy(migration.state.layout), Policy(migration.layout, self._rewritten)
        self.live = {entity.uid: entity for entity in migration.state.document.entities}
        self.entities = migration.layout.scope.document.entities

    @cached_property
    def users(self) -> dict[Groups, list[User]]:
        return users_by_groups(groups_named(self.live.values()) | groups_named(self.entities))

    @cached_property
    def regranted(self) -> list[Entity]:
        """The entities that have a table already, and whose grants may come to allow something else."""
        stored = self.migration.state.catalogue.tables
        return [entity for entity in self.entities if entity.uid in stored and self._is_regranted(entity)]

    def _is_regranted(self, entity: Entity) -> bool:
        if (old := self.live.get(entity.uid)) is None:
            return bool(entity.permissions.groups())
        if entity.permissions == old.permissions and not any(entity.permissions.limited()):
            return False
        return _meaning(self.before, old) != _meaning(self.after, entity) or any(
            each.after != each.before for action in ACTIONS for each in self.cohorts(entity, action)
        )

    def reaches(self, entity: Entity, action: Action, groups: Groups) -> tuple[Reach, Reach]:
        """Afterwards, and now."""
        old = self.live.get(entity.uid)
        before = self.before.reach(old.name, action, groups) if old else NOTHING
        return self.after.reach(entity.name, action, groups), before

    def cohorts(self, entity: Entity, action: Action) -> list[Cohort]:
        granted = set(map(group_of, entity.permissions.granting(action)))
        return [
            Cohort(groups & granted, users, *self.reaches(entity, action, groups))
            for groups, users in self.users.items()
        ]

    @contextmanager
    def rehearsed(self, cells: Cells, reads: Iterable[tuple[Entity, Iterable[Node]]]) -> Iterator[CensusOf]:
        """For counting on those entities, under their grants and the formulas beside each."""
        layout = self.migration.layout
        needed = {
            each
            for entity, trees in reads
            for tree in (*trees, *(layout.grant(entity.name, grant.where) for grant in entity.permissions.limited()))
            for each in attributes_read(entity, tree, layout.scope)
        }
        # A table need not be copied where all that is read of it stays as it is.
        stored = self.migration.state.catalogue.tables
        changing = {uid for uid, attribute in needed if attribute in self._rewritten or uid not in stored}
        with rehearsal(self.migration, cells, (each for each in needed if each[0] in changing)) as future:
            yield cache(lambda uid: Census(uid, self.before.layout, future))


def _meaning(policy: Policy, entity: Entity) -> list[set[object]]:
    def of(grant: str | Grant) -> object:
        if isinstance(grant, str):
            return grant
        return grant.group, policy.meaning(policy.layout.grant(entity.name, grant.where))

    return [set(map(of, getattr(entity.permissions, action))) for action in ACTIONS]

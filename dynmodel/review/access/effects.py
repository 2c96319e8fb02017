"""Who would reach how many records. It names users, so it is for people, and no language model is shown it."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice, zip_longest
from typing import Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.review.access.comparison import Comparison
from dynmodel.review.access.counting import Census, Cohort, is_personal, owner_in
from dynmodel.review.access.members import User
from dynmodel.review.access.policy import EVERYTHING, Groups, Reach
from dynmodel.schema import Entity
from dynmodel.schema.document import ACTIONS, Action
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.physical import stored_rows

MAX_ENTITIES = 20
MAX_LINES = 50
MAX_NAMES = 3
_COUNTED: tuple[Action, ...] = ("view", "change", "delete")


class RecordCount(BaseModel):
    model_config = ConfigDict(frozen=True)

    before: int
    after: int
    #: Those in `after` that are not in `before`.
    gained: int


class MemberAccess(BaseModel):
    """One user, or several to whom exactly the same applies."""

    model_config = ConfigDict(frozen=True)

    #: The first few of `users`.
    usernames: tuple[str, ...]
    users: int
    groups: tuple[str, ...]
    view: RecordCount
    change: RecordCount
    delete: RecordCount
    #: Which records they may add afterwards.
    add: Literal["any", "some", "none"]

    @property
    def unnamed(self) -> int:
        return self.users - len(self.usernames)

    @property
    def counts(self) -> dict[Action, RecordCount]:
        return {action: getattr(self, action) for action in _COUNTED}


class EntityAccess(BaseModel):
    model_config = ConfigDict(frozen=True)

    entity: str
    label: str
    records: int
    #: The records that only superusers would see. Null if there are too many users and records to check.
    seen_by_nobody: int | None
    members: tuple[MemberAccess, ...]
    #: The members for whom there is no line.
    more_users: int
    #: Those that the entity's grants name, and that have no active member but superusers.
    empty_groups: tuple[str, ...]


def access_effects(comparison: Comparison, cells: Cells) -> list[EntityAccess]:
    """For the first few entities whose grants change and that have records."""
    tables = comparison.migration.state.catalogue.tables
    filled = (each for each in comparison.regranted if stored_rows(tables[each.uid].name, ()).exists())
    entities = list(islice(filled, MAX_ENTITIES))
    with comparison.rehearsed(cells, ((each, ()) for each in entities)) as census_of:
        return [_effect(comparison, each, census_of(each.uid)) for each in entities]


def _effect(comparison: Comparison, entity: Entity, census: Census) -> EntityAccess:
    granted = entity.permissions.groups() | comparison.live.get(entity.uid, entity).permissions.groups()
    alike: dict[tuple[object, ...], tuple[Groups, list[User]]] = {}
    for groups, users in comparison.users.items():
        if groups & granted:
            key = groups & granted, *(comparison.reaches(entity, action, groups) for action in ACTIONS)
            alike.setdefault(key, (groups, []))[1].extend(users)
    # Taken in turns, so that one large group leaves room for the others.
    turns = zip_longest(*(_lines(comparison, entity, groups, sorted(users)) for groups, users in alike.values()))
    lines: list[MemberAccess] = []
    passes = census.affordable_passes
    for groups, some, cost in islice((each for turn in turns for each in turn if each), MAX_LINES):
        if cost <= passes or not lines:
            lines.append(_member(comparison, entity, census, groups, some, granted))
            passes -= cost
    viewers = [Cohort(each.groups, each.users, each.after) for each in comparison.cohorts(entity, "view")]
    seen = census.gain([each for each in viewers if each.after == EVERYTHING] or viewers)
    return EntityAccess(
        entity=entity.name,
        label=entity.label_in(),
        records=census.total,
        seen_by_nobody=census.total - seen.rows if seen.is_exact else None,
        members=tuple(sorted(lines, key=lambda each: (each.groups, each.usernames))),
        more_users=sum(len(users) for _, users in alike.values()) - sum(each.users for each in lines),
        empty_groups=tuple(sorted(entity.permissions.groups().difference(*comparison.users))),
    )


def _lines(
    comparison: Comparison, entity: Entity, groups: Groups, users: Sequence[User]
) -> Iterator[tuple[Groups, Sequence[User], int]]:
    """Each with the number of counts for it that must go through the whole table, for want of an index."""
    reaches = {reach for action in _COUNTED for reach in comparison.reaches(entity, action, groups)}
    cost = sum(any(clause and not owner_in(clause) for clause in reach) for reach in reaches)
    for some in ([each] for each in users) if any(map(is_personal, reaches)) else [users]:
        yield groups, some, cost


def _member(
    comparison: Comparison, entity: Entity, census: Census, groups: Groups, users: Sequence[User], granted: set[str]
) -> MemberAccess:
    @cache
    def count(after: Reach, before: Reach) -> RecordCount:
        now = census.total if before == EVERYTHING else census.before.count(before, users[0])
        then = now if after == before else census.total if after == EVERYTHING else census.after.count(after, users[0])
        is_plain = after == EVERYTHING or not now
        gained = then - now if is_plain else census.gained_by(users[0], after, before)
        return RecordCount(before=now, after=then, gained=gained)

    adding, _ = comparison.reaches(entity, "add", groups)
    return MemberAccess(
        usernames=tuple(each.name for each in users[:MAX_NAMES]),
        users=len(users),
        groups=tuple(sorted(groups & granted)),
        add="any" if adding == EVERYTHING else "some" if adding else "none",
        **{action: count(*comparison.reaches(entity, action, groups)) for action in _COUNTED},
    )

"""Counts the records that users reach, on the rows as they are and as they will be."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from django.contrib.auth import get_user_model
from django.db import connection
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.lookups import In

from dynmodel.review.access.members import User
from dynmodel.review.access.policy import EVERYTHING, NOTHING, Clause, Condition, Groups, Reach, beyond
from dynmodel.review.samples import MAX_SAMPLES
from dynmodel.schema.formulas.tree import Node
from dynmodel.storage.formulas import Givens, Program
from dynmodel.storage.formulas.user_by_row import HoldsForUser
from dynmodel.storage.layout import Layout
from dynmodel.storage.physical import stored_rows

#: For one count: how often the table is gone through, how many records that may come to, and the users in one query.
MAX_PASSES = 200
MAX_RECORD_CHECKS = 3_000_000
MAX_USERS = 10_000


@dataclass(frozen=True)
class Cohort:
    """Users to whom the same grants apply, with what those let them reach afterwards and what they do now."""

    groups: Groups
    users: Sequence[User]
    after: Reach
    before: Reach = NOTHING


@dataclass(frozen=True)
class Gain:
    """The records that at least one user reaches afterwards and does not now."""

    rows: int
    #: Those of the users who gain.
    groups: Groups
    samples: tuple[dict[str, Any], ...] | None = None
    #: False if there was too much to check, so that all the records are counted.
    is_exact: bool = True


def is_personal(reach: Iterable[Clause]) -> bool:
    return any(each.is_personal for clause in reach for each in clause)


def owner_in(clause: Clause) -> Node | None:
    return next(filter(None, (each.owner for each in clause)), None)


class Rows:
    """One entity's records in one layout."""

    def __init__(self, layout: Layout, entity_uid: str) -> None:
        self.all: QuerySet[Any] = stored_rows(layout.catalogue.tables[entity_uid].name, ())
        self.program = cache(lambda tree: Program(tree, layout))

    def meeting(self, reach: Iterable[Clause], user: Any) -> Q:
        """`user` is a User, or an expression that gives a user's key. `reach` is not empty."""
        clauses = (Q(Q(pk__isnull=False), *(self._holds(each, user) for each in clause)) for clause in reach)
        return Q(*clauses, _connector=Q.OR)

    def count(self, reach: Reach, user: User) -> int:
        return self.all.filter(self.meeting(reach, user)).count() if reach else 0

    def _holds(self, condition: Condition, user: Any) -> Any:
        program = self.program(condition.tree)
        if not isinstance(user, User):
            return HoldsForUser(program, user, lambda: condition.groups)
        return program.holds(Givens(_user_key().get_db_prep_value(user.key, connection), lambda: condition.groups))


def _user_key() -> Any:
    return get_user_model()._meta.pk


class Census:
    """One entity's records, now and after the publish."""

    def __init__(self, entity_uid: str, live: Layout, future: Layout) -> None:
        self.before, self.after = Rows(live, entity_uid), Rows(future, entity_uid)

    @cached_property
    def total(self) -> int:
        return self.after.all.count()

    @property
    def affordable_passes(self) -> int:
        return max(1, min(MAX_PASSES, MAX_RECORD_CHECKS // max(self.total, 1)))

    def gain(self, cohorts: Iterable[Cohort]) -> Gain:
        passes = [
            (cohort, clause, users)
            for cohort in map(_simplified, _merged(cohorts))
            for clause in beyond(cohort.after, cohort.before)
            for users in _users_by_pass(cohort, clause)
        ]
        if not passes or not self.total:
            return Gain(0, frozenset())
        if all(cohort.after == EVERYTHING and not cohort.before for cohort, _, _ in passes):
            return self._gain_of(self.after.all, (cohort for cohort, _, _ in passes))
        if len(passes) > self.affordable_passes or sum(len(users) for _, _, users in passes) > MAX_USERS:
            return Gain(self.total, _groups_of(cohort for cohort, _, _ in passes), is_exact=False)
        tests = [(each[0], self._gained(*each)) for each in passes]
        tests = [(cohort, test) for cohort, test in tests if self.after.all.filter(test).exists()]
        if not tests:
            return Gain(0, frozenset())
        rows = self.after.all.filter(Q(*(test for _, test in tests), _connector=Q.OR))
        return self._gain_of(rows, (cohort for cohort, _ in tests))

    def gained_by(self, user: User, after: Reach, before: Reach) -> int:
        if not (clauses := beyond(after, before)):
            return 0
        return self.after.all.filter(self.after.meeting(clauses, user), self._outside(before, user)).count()

    def _gain_of(self, rows: QuerySet[Any], cohorts: Iterable[Cohort]) -> Gain:
        return Gain(rows.count(), _groups_of(cohorts), tuple(rows.order_by("id").values("id")[:MAX_SAMPLES]))

    def _gained(self, cohort: Cohort, clause: Clause, users: Sequence[User]) -> Q:
        if len(users) == 1:
            return self.after.meeting([clause], users[0]) & self._outside(cohort.before, users[0])
        # Each record names the one user who could gain it, so a single pass serves any number of them.
        link = self.after.program(owner_in(clause))
        owner, outer_owner = link.value(_user_key()), link.value(_user_key())
        outer_owner.key = OuterRef("pk")
        rest = frozenset(each for each in clause if each.owner != link.tree)
        is_member = Q(In(owner, [each.key for each in users]))
        return is_member & self.after.meeting([rest], owner) & self._outside(cohort.before, outer_owner)

    def _outside(self, before: Reach, user: Any) -> Q:
        if not before:
            return Q()
        return ~Q(Exists(self.before.all.filter(self.before.meeting(before, user), pk=OuterRef("pk"))))


def _users_by_pass(cohort: Cohort, clause: Clause) -> list[Sequence[User]]:
    if owner_in(clause):
        return [cohort.users]
    return [[each] for each in (cohort.users if is_personal([clause, *cohort.before]) else cohort.users[:1])]


def _simplified(cohort: Cohort) -> Cohort:
    """Where each record now has fewer owners than there are users, some user is sure to lack it."""
    is_owned = all(map(owner_in, cohort.before)) and len(cohort.users) > len(cohort.before)
    return replace(cohort, before=NOTHING) if is_owned and not is_personal(cohort.after) else cohort


def _merged(cohorts: Iterable[Cohort]) -> list[Cohort]:
    alike: dict[tuple[Reach, Reach], list[Cohort]] = {}
    for each in cohorts:
        alike.setdefault((each.after, each.before), []).append(each)
    return [
        Cohort(_groups_of(same), [user for each in same for user in each.users], *reaches)
        for reaches, same in alike.items()
    ]


def _groups_of(cohorts: Iterable[Cohort]) -> Groups:
    return frozenset(group for each in cohorts for group in each.groups)

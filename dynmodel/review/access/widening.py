"""Findings on access that somebody gains. They need confirming, and name groups and counts but no user."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from dynmodel.review.access.comparison import CensusOf, Comparison
from dynmodel.review.access.counting import Census, Cohort, Gain
from dynmodel.review.access.policy import Condition, Groups, Policy, beyond, both
from dynmodel.schema import Attribute, Entity, Finding, Severity
from dynmodel.schema.document import ACTIONS, Action, Element, group_of
from dynmodel.schema.formulas.tree import BOOLEAN, Call, Node, Place, Read, Type, members_read
from dynmodel.schema.names import counted, in_words
from dynmodel.schema.scope import Member
from dynmodel.storage.migration.cells import Cells
from dynmodel.storage.physical import stored_rows

ACCESS_WIDENS = "ACCESS_WIDENS"


@dataclass(frozen=True)
class _Opening:
    """An attribute that some users come to view or change, wherever they may do that with the record."""

    entity: Entity
    attribute: Attribute
    action: Action
    cohorts: list[Cohort]

    @property
    def has_value(self) -> list[Node]:
        """An empty value is no secret."""
        if self.action != "view" or self.attribute.formula or self.attribute.type == "many":
            return []
        value = Read(Type.of(self.attribute), Place(), Member(self.entity, self.attribute))
        return [Call(BOOLEAN, "not", (Call(BOOLEAN, "is_null", (value,)),))]


def check_widening(comparison: Comparison, cells: Cells) -> list[Finding]:
    """An entity that is not live has no access to widen."""
    regranted = [entity for entity in comparison.regranted if entity.uid in comparison.live]
    openings = [each for entity in comparison.entities for each in _openings(comparison, entity)]
    reads = [*((entity, []) for entity in regranted), *((each.entity, each.has_value) for each in openings)]
    if not reads or not comparison.users:
        return []
    with comparison.rehearsed(cells, reads) as census_of:
        return [
            *(each for entity in regranted for each in _check_entity(comparison, entity, census_of(entity.uid))),
            *(each for opening in openings for each in _check_opening(opening, census_of)),
        ]


def _check_entity(comparison: Comparison, entity: Entity, census: Census) -> Iterator[Finding]:
    for action in ACTIONS:
        cohorts = [each for each in comparison.cohorts(entity, action) if beyond(each.after, each.before)]
        if not cohorts:
            continue
        groups = frozenset(group for each in cohorts for group in each.groups)
        if action == "add" and census.total:
            # Records that are yet to be added cannot be counted.
            more = "" if not any(each.before for each in cohorts) else " that they may not add now"
            message = f"Members of {in_words(groups)} would be able to add records of {entity.name}{more}."
            yield _widening([entity], action, message)
        elif (gain := census.gain(cohorts)).rows:
            what = f"{action} {_records(gain)} of {entity.name} that they may not {action} now"
            yield _widening([entity], action, _sentence(gain, what), gain)
        elif any(each.before for each in cohorts):
            message = (
                f"The condition under which members of {in_words(groups)} may {action} records of {entity.name} "
                "changes. Nobody gains any of today's records, but they may gain later ones."
            )
            yield Finding.about([entity], "ACCESS_MAY_WIDEN", message, "permissions", action, severity=Severity.ADVICE)


def _openings(comparison: Comparison, entity: Entity) -> Iterator[_Opening]:
    if (old := comparison.live.get(entity.uid)) is None:
        return
    earlier = {each.uid: each for each in old.attributes}
    for attribute in entity.attributes:
        was = earlier.get(attribute.uid)
        is_own_list = attribute.formula and attribute.permissions.view is not None
        if not is_own_list and (
            was is None or (was.permissions, was.formula) == (attribute.permissions, attribute.formula)
        ):
            continue
        for action in ("view", "change"):
            granted = set(getattr(attribute.permissions, action) or map(group_of, entity.permissions.granting(action)))
            cohorts = [
                Cohort(groups & granted or groups, users, reach)
                for groups, users in comparison.users.items()
                if (reach := comparison.after.reach(entity.name, action, groups))
                and _opens(comparison, Member(entity, attribute), Member(old, was) if was else None, action, groups)
            ]
            if cohorts:
                yield _Opening(entity, attribute, action, cohorts)


def _opens(comparison: Comparison, new: Member, old: Member | None, action: Action, groups: Groups) -> bool:
    before, after = comparison.before, comparison.after
    if action == "change":
        # A formula that becomes a stored value was withheld from nobody.
        is_withheld = old and not old.attribute.formula and not before.may_edit(old.owner, old.attribute, groups)
        return bool(is_withheld and after.may_edit(new.owner, new.attribute, groups))
    if not after.may_see(new.owner, new.attribute, groups):
        return False
    was_shown = old is not None and before.may_see(old.owner, old.attribute, groups)
    if not new.attribute.formula:
        return not was_shown
    if new.attribute.permissions.view is None:
        # It shows only what they could work out themselves.
        return False
    if old and was_shown and old.attribute.formula and _is_same_formula(comparison, old, new):
        was_partial = old.attribute.permissions.view is None and _reads_hidden(comparison, before, old, groups)
        return was_partial and _reads_hidden(comparison, after, new, groups)
    return _reads_hidden(comparison, after, new, groups)


def _is_same_formula(comparison: Comparison, old: Member, new: Member) -> bool:
    """Whatever the publish does to the values that it reads."""
    before, after = comparison.before, Policy(comparison.after.layout)
    return before.meaning(before.formula(*old.identity).tree) == after.meaning(
        comparison.after.formula(*new.identity).tree
    )


def _reads_hidden(comparison: Comparison, policy: Policy, member: Member, groups: Groups) -> bool:
    formula, tables = policy.formula(*member.identity), comparison.migration.state.catalogue.tables
    hidden = [
        *policy.hidden_among(formula.uses, groups),
        *policy.partly_hidden(set(members_read(formula.tree)), groups),
    ]
    owners = {each.owner.uid if isinstance(each, Member) else each.uid for each in hidden}
    return any(stored_rows(tables[uid].name, ()).exists() for uid in owners if uid in tables)


def _check_opening(opening: _Opening, census_of: CensusOf) -> Iterator[Finding]:
    entity, attribute, action = opening.entity, opening.attribute, opening.action
    filled = frozenset([frozenset(Condition(tree, tree) for tree in opening.has_value)])
    gain = census_of(entity.uid).gain(replace(each, after=both(each.after, filled)) for each in opening.cohorts)
    if gain.rows:
        message = _sentence(gain, f"{action} {entity.name}.{attribute.name} in {_records(gain)}")
        if attribute.formula:
            message += " With a `view` list of its own, it shows them a result of what is hidden from them."
        yield _widening([entity, attribute], action, message, gain)


def _records(gain: Gain) -> str:
    return f"{'' if gain.is_exact else 'up to '}{counted(gain.rows, 'record')}"


def _sentence(gain: Gain, what: str) -> str:
    if gain.is_exact:
        return f"Members of {in_words(gain.groups)} would be able to {what}."
    return f"Members of {in_words(gain.groups)} might be able to {what}. There are too many users and records to check."


def _widening(subject: list[Element], action: Action, message: str, gain: Gain | None = None) -> Finding:
    details = {"rows": gain.rows, "samples": gain.samples} if gain else {}
    return Finding.about(subject, ACCESS_WIDENS, message, "permissions", action, severity=Severity.CONFIRM, **details)

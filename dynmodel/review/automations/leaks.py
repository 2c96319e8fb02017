"""Advice on automations that copy or send what is hidden from some. Their formulas read everything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dynmodel.review.access.comparison import Comparison
from dynmodel.review.access.policy import EVERYTHING, NOTHING, Groups, Policy, rolled_up
from dynmodel.review.automations.revisions import Revision, condition_of, formulas_of, target_of
from dynmodel.schema import Entity, Finding
from dynmodel.schema.automations.parts import Automation, Step
from dynmodel.schema.document import group_of
from dynmodel.schema.formulas.checking import Formula
from dynmodel.schema.names import in_words
from dynmodel.schema.scope import KEY_UID, Member

#: By uid: something that is hidden, in words.
_Hidden = dict[str, str]


@dataclass(frozen=True)
class _Leak:
    #: Tells where it goes, in every version.
    outlet: str
    #: The words before what is hidden, after it, and after the groups.
    sentence: tuple[str, str, str]
    groups: Groups
    hidden: _Hidden

    @property
    def facts(self) -> set[tuple[str, str, str]]:
        return {(self.outlet, group, uid) for group in self.groups for uid in self.hidden}


def check_leaks(revisions: Sequence[Revision], comparison: Comparison) -> Iterator[Finding]:
    """Advice is given when its cause appears, and not again at every later publish."""
    for revision in revisions:
        leaks = list(_Tracer(comparison, comparison.after, revision.entity).leaks(revision.automation))
        known: set[tuple[str, str, str]] = set()
        if leaks and revision.live:
            old = comparison.live[revision.entity.uid]
            live = next(each for each in old.automations if each.name == revision.live.name)
            known = known.union(*(each.facts for each in _Tracer(comparison, comparison.before, old).leaks(live)))
        for number, outlet in enumerate(dict.fromkeys(each.outlet for each in leaks)):
            alike = [each for each in leaks if each.outlet == outlet]
            if any(each.facts - known for each in alike):
                verb, place, consequence = alike[0].sentence
                hidden = in_words({words for each in alike for words in each.hidden.values()})
                groups = in_words({group for each in alike for group in each.groups})
                message = (
                    f"{revision.title} {verb} {hidden}{place}. That is hidden from members of {groups}{consequence}."
                )
                finding = revision.finding("REVEALS_HIDDEN_VALUE", message)
                yield finding.model_copy(update={"id": f"{finding.id}:{number}"})


@dataclass(frozen=True)
class _Tracer:
    comparison: Comparison
    policy: Policy
    entity: Entity

    def leaks(self, automation: Automation) -> Iterator[_Leak]:
        found = [self._shown_by_button(automation)]
        for step in automation.do:
            found.append(self._copied(step) if step.assignments else self._sent(step))
        return (leak for leaks in found for leak in leaks if leak.hidden)

    def _shown_by_button(self, automation: Automation) -> Iterator[_Leak]:
        if condition := condition_of(self.policy.layout, self.entity, automation):
            sentence = ("reads", " in its `when`", ", and where they get the button tells them something of it")
            for named, groups in self._members(set(automation.groups)):
                yield _Leak("button", sentence, named, self._hidden(condition, groups))

    def _copied(self, step: Step) -> Iterator[_Leak]:
        policy, target = self.policy, target_of(self.policy.layout, self.entity, step)
        for attribute, formula in formulas_of(policy.layout, self.entity, step):
            sentence = ("copies from", f" into {target.name}.{attribute.name}", ", who can see the copy")
            for named, groups in self._members(_viewers(target)):
                if not policy.may_see(target, attribute, groups):
                    continue
                hidden = self._hidden(formula, groups)
                reads_values = any(each.attribute.uid != KEY_UID for each in formula.uses)
                if step.create and reads_values and self._sees_fewer(target, groups):
                    hidden[self.entity.uid] = f"records of {self.entity.name}"
                yield _Leak(f"{target.uid} {attribute.uid}", sentence, named, hidden)

    def _sees_fewer(self, target: Entity, groups: Groups) -> bool:
        """Whether they may see a new record of `target`, and not the one that it was made from."""
        own, other = (self.policy.reach(each.name, "view", groups) for each in (self.entity, target))
        return own == NOTHING or (own != EVERYTHING and other == EVERYTHING)

    def _sent(self, step: Step) -> Iterator[_Leak]:
        policy, entity = self.policy, self.entity
        for named, groups in self._members(_viewers(entity)):
            if step.email:
                formulas = (formula for _, formula in formulas_of(policy.layout, entity, step))
                hidden = {uid: words for each in formulas for uid, words in self._hidden(each, groups).items()}
                yield _Leak("email", ("sends", " by email", ""), named, hidden)
            elif step.webhook:
                carried = (each for each in entity.all_attributes if not each.formula)
                hidden = {
                    it.uid: f"{entity.name}.{it.name}" for it in carried if not policy.may_see(entity, it, groups)
                }
                yield _Leak(
                    f"webhook {step.webhook}", ("may send", f" to the webhook {step.webhook}", ""), named, hidden
                )

    def _members(self, granted: set[str]) -> Iterator[tuple[Groups, Groups]]:
        """For each kind of member: which of these groups they are in, and all of their groups."""
        kinds = {*(frozenset([each]) for each in granted), *(self.comparison.users if granted else ())}
        return ((groups & granted, groups) for groups in kinds if groups & granted)

    def _hidden(self, formula: Formula, groups: Groups) -> _Hidden:
        found = [*self.policy.hidden_among(formula.uses, groups)]
        found += self.policy.partly_hidden(rolled_up(formula.tree), groups)
        return dict(
            (each.attribute.uid, ".".join(each.identity))
            if isinstance(each, Member)
            else (each.uid, f"records of {each.name}")
            for each in found
        )


def _viewers(entity: Entity) -> set[str]:
    return set(map(group_of, entity.permissions.granting("view")))

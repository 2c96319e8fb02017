"""Advice on formulas that read everything, and whose outcome tells a user something of what is hidden from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from dynmodel.review.access.comparison import Comparison
from dynmodel.review.access.policy import Groups, Policy, compared_with_user, rolled_up
from dynmodel.schema import Attribute, Entity, Finding, Severity
from dynmodel.schema.document import ACTIONS, Action, Element, Grant, Path, group_of
from dynmodel.schema.formulas.checking import Formula, check_condition, check_formula
from dynmodel.schema.formulas.tree import members_read, walk
from dynmodel.schema.names import in_words
from dynmodel.schema.scope import Member

_CONSEQUENCES = {
    "rules": "By trying values and seeing which are refused, they could work out what is hidden.",
    "locked": "Which records are locked tells them something of what is hidden.",
    "permissions": "Which records it allows tells them something of what is hidden.",
    "on_save": "They could work out what is hidden from the result.",
    "default_formula": "They could work out what is hidden from the result.",
}


@dataclass(frozen=True)
class _Probe:
    """A formula whose outcome users can observe."""

    subject: list[Element]
    key: Path
    #: Tells it from the entity's others in every version.
    identity: str
    title: str
    formula: Formula
    #: The groups whose members may observe it, and whether a member of these very groups does.
    granted: set[str]
    is_observed: Callable[[Groups], bool] = lambda groups: True


def check_inference(comparison: Comparison) -> Iterator[Finding]:
    """Advice is given when its cause appears, and not again at every later publish."""
    for entity in comparison.entities:
        if not (found := [each for each in _leaks(comparison, comparison.after, entity) if each[1]]):
            continue
        old = comparison.live.get(entity.uid)
        known = {probe.identity: leaks for probe, leaks in _leaks(comparison, comparison.before, old)} if old else {}
        for probe, leaks in found:
            if leaks.keys() - known.get(probe.identity, {}).keys():
                message = (
                    f"{probe.title} reads {in_words(set(leaks.values()))}, which members of "
                    f"{in_words({group for group, _ in leaks})} may not view. {_CONSEQUENCES[str(probe.key[0])]}"
                )
                yield Finding.about(
                    probe.subject, "REVEALS_HIDDEN_VALUE", message, *probe.key, severity=Severity.ADVICE
                )


def _leaks(
    comparison: Comparison, policy: Policy, entity: Entity
) -> Iterator[tuple[_Probe, dict[tuple[str, str], str]]]:
    """With each probe, what it tells of in words, by the group that learns of it and its uid."""
    for probe in _probes(policy, entity) if entity.permissions.groups() else ():
        leaks: dict[tuple[str, str], str] = {}
        # A group may get members at any time, and several groups together may allow what none does alone.
        for groups in {*(frozenset([each]) for each in probe.granted), *comparison.users}:
            if groups & probe.granted and probe.is_observed(groups):
                for uid, words in _hidden(policy, probe, groups):
                    leaks |= {(group, uid): words for group in groups & probe.granted}
        yield probe, leaks


def _hidden(policy: Policy, probe: _Probe, groups: Groups) -> Iterator[tuple[str, str]]:
    tree = probe.formula.tree
    # `customer.owner = user()` tells users only what is their own.
    own = {each for link in filter(None, map(compared_with_user, walk(tree))) for each in members_read(link)}
    uses = probe.formula.uses - own if probe.key[0] == "permissions" else probe.formula.uses
    for each in policy.hidden_among(uses, groups):
        if isinstance(each, Member):
            yield each.attribute.uid, ".".join(each.identity)
        else:
            yield each.uid, f"records of {each.name}"
    # A path is left out, since a write can link only to a row that the writer may view.
    if probe.key[0] != "permissions":
        for entity in policy.partly_hidden(rolled_up(tree), groups):
            yield entity.uid, f"records of {entity.name}"


def _probes(policy: Policy, entity: Entity) -> Iterator[_Probe]:
    def condition(text: str, key: str) -> Formula:
        return policy.layout.checked(check_condition, entity, text, key=key)

    def granted(*actions: Action) -> set[str]:
        return {group_of(grant) for action in actions for grant in entity.permissions.granting(action)}

    for position, rule in enumerate(entity.rules):
        formula, title = condition(rule.check, "rules"), f"The rule {rule.name} of {entity.name}"
        can_try = partial(_can_vary, policy, entity, formula)
        yield _Probe([entity], ("rules", position), rule.name, title, formula, granted("add", "change"), can_try)
    if entity.locked:
        formula, title = condition(entity.locked, "locked"), f"The `locked` of {entity.name}"
        yield _Probe([entity], ("locked",), "#locked", title, formula, granted("change", "delete"))
    for action in ACTIONS:
        for position, grant in enumerate(getattr(entity.permissions, action)):
            if isinstance(grant, Grant):
                title = f"The `where` under which {grant.group} may {action} records of {entity.name}"
                formula, key = condition(grant.where, "permissions"), ("permissions", action, position)
                identity = f"#{action} {grant.group} {policy.meaning(formula.tree)}"
                yield _Probe([entity], key, identity, title, formula, {grant.group})
    for attribute in entity.attributes:
        for name in ("on_save", "default_formula"):
            if text := getattr(attribute, name):
                formula = policy.layout.checked(check_formula, entity, text, attribute, key=name)
                title = f"The `{name}` of {entity.name}.{attribute.name}"
                is_shown = partial(policy.may_see, entity, attribute)
                identity = f"#{name} {attribute.uid}"
                yield _Probe([entity, attribute], (name,), identity, title, formula, granted("view", "add"), is_shown)


def _can_vary(policy: Policy, entity: Entity, formula: Formula, groups: Groups) -> bool:
    """A rule that reads nothing which the user can set gives them nothing to try."""
    own: Iterator[Attribute] = (each.attribute for each in members_read(formula.tree) if each.owner.uid == entity.uid)
    return any(each in entity.all_attributes and policy.may_edit(entity, each, groups) for each in own)

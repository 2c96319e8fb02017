"""Carries a rename into automations: their formulas, the attributes that they give values, and what they create."""

from collections.abc import Callable, Sequence
from typing import Any

from dynmodel.schema.automations.parts import Automation, Step
from dynmodel.schema.document import Entity, named
from dynmodel.schema.formulas.checking import without_aliases
from dynmodel.schema.formulas.tree import NULL, Type
from dynmodel.schema.scope import Scope


def rewrite_automation(automation: Automation, home: Entity, scope: Scope) -> Automation:
    """With the real name in place of each of the scope's aliases. `home` is its entity as the scope has it."""

    def formula(text: str | None, result: Type = NULL) -> str | None:
        return text and without_aliases(scope, home, text, result)

    def assignments(written: dict[str, str] | None, target: Entity | None) -> dict[str, str | None] | None:
        rewritten = {}
        for old, text in (written or {}).items():
            name = scope.aliases.members.get((target.name, old), old) if target else old
            attribute = named(target.all_attributes, name) if target else None
            rewritten[name] = formula(text, Type.of(attribute) if attribute else NULL)
        return None if written is None else rewritten

    def rewrite(step: Step) -> Step:
        created = step.create and scope.aliases.entities.get(step.create, step.create)
        changes = {
            "set": assignments(step.set, home),
            "create": created,
            "with_": assignments(step.with_, scope.entity(created) if created else None),
            **{key: formula(getattr(step, key)) for key in ("email", "subject", "body")},
        }
        return step.model_copy(update=changes)

    return automation.model_copy(update={"when": formula(automation.when), "do": tuple(map(rewrite, automation.do))})


def pick_automations(
    old: Entity | None, variants: Sequence[Entity], pick: Callable[..., Any]
) -> tuple[Automation, ...]:
    """For renames by hand. `pick` takes what the baseline has, if anything, and then each variant's spelling of it."""
    earlier = {each.name: each for each in old.automations} if old else {}
    picked = []
    for spellings in zip(*(each.automations for each in variants), strict=True):
        was = earlier.get(spellings[0].name)
        steps = zip(*(each.do for each in spellings), strict=True)
        changes = {
            "when": pick(was and was.when, *(each.when for each in spellings)),
            "do": tuple(pick(each[0] if was and each[0] in was.do else None, *each) for each in steps),
        }
        picked.append(spellings[0].model_copy(update=changes))
    return tuple(picked)

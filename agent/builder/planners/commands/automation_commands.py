"""The commands for automations."""

import re
from typing import Any

from agent.builder.planners.commands.naming import attribute_names, member_naming
from agent.builder.planners.commands.syntax import Phrase
from agent.builder.planners.commands.view_commands import ViewCommands
from agent.builder.planners.interface import PlannerError
from dynmodel.schema import Entity
from dynmodel.schema import operations as ops
from dynmodel.schema.automations.parts import Automation
from dynmodel.schema.names import loose_key, quote

_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_TRIGGER = re.compile(
    r"on\s+(?P<write>create|change|delete)|on\s+schedule\s+(?P<cron>.+)|(?:as\s+)?(?:a\s+)?button(?:\s+for\s+(?P<groups>.+))?",
    re.IGNORECASE,
)
_TRIGGERS = "`on create`, `on change`, `on delete`, `button for GROUPS` or `on schedule 0 8 * * 1`"
_STEPS = (
    "`set ATTRIBUTE = FORMULA`, `create ENTITY with ATTRIBUTE = FORMULA`, `webhook NAME`, `agent NAME` or "
    "`email FORMULA subject FORMULA body FORMULA`"
)


class AutomationCommands(ViewCommands):
    def do_set_automation(self, name: Phrase, owner: Phrase, text: str) -> None:
        """Reads `TRIGGER [when CONDITION] then STEP [then STEP]…`."""
        entity = self._entity(owner)
        opening, *steps = split(text, r"\sthen\s")
        trigger, *when = split(opening, r"\swhen\s", once=True)
        keys = _read_trigger(trigger)
        if not steps:
            raise PlannerError(f"An automation needs a step after `then`: {_STEPS}.")
        old = _automation(entity, name)
        naming = {"name": old.name, "label": old.label} if old else member_naming(name)
        keys |= {"when": when[0] if when else None, "do": [self._read_step(entity, each) for each in steps]}
        self._apply(ops.SetAutomation(entity=entity.name, automation=Automation.model_validate(naming | keys)))

    def do_remove_automation(self, name: Phrase, owner: Phrase) -> None:
        entity = self._entity(owner)
        old = _automation(entity, name)
        self._apply(ops.RemoveAutomation(entity=entity.name, automation=old.name if old else name.text))

    def _read_step(self, entity: Entity, text: str) -> dict[str, Any]:
        match [*text.split(maxsplit=1), ""][:2]:
            case [verb, rest] if rest and verb.lower() == "set":
                return {"set": read_assignments(entity, rest)}
            case [verb, rest] if rest and verb.lower() == "create":
                name, *values = split(rest, r"\swith\s", once=True)
                target = self._entity(_phrase(name))
                return {"create": target.name, "with": read_assignments(target, values[0]) if values else None}
            case [verb, rest] if rest and verb.lower() in ("webhook", "agent"):
                return {verb.lower(): _phrase(rest).text}
            case [verb, rest] if len(parts := split(rest, r"\ssubject\s", once=True)) > 1 and verb.lower() == "email":
                subject, *body = split(parts[1], r"\sbody\s", once=True)
                return {"email": parts[0], "subject": subject, "body": body[0] if body else None}
        raise PlannerError(f"I cannot read the step {quote(text)}. A step is {_STEPS}.")

    def _describe_automations(self, entity: Entity) -> list[str]:
        return [f"- automation {each.name}: {each.describe()}" for each in entity.automations]


def _automation(entity: Entity, phrase: Phrase) -> Automation | None:
    keys = {loose_key(phrase.text), loose_key(member_naming(phrase)["name"])}
    by_label = (each for each in entity.automations if loose_key(each.label_in()) in keys)
    return next((each for each in entity.automations if loose_key(each.name) in keys), next(by_label, None))


def _read_trigger(text: str) -> dict[str, Any]:
    if (found := _TRIGGER.fullmatch(text)) is None:
        raise PlannerError(f"I cannot read the trigger {quote(text)}. It is {_TRIGGERS}.")
    if found["write"]:
        return {"trigger": found["write"].lower()}
    if found["cron"]:
        return {"trigger": "schedule", "cron": _phrase(found["cron"]).text}
    groups = split(found["groups"], r",\s*and\s|,|\sand\s") if found["groups"] else []
    return {"trigger": "button", "groups": [_phrase(each).text for each in groups]}


def read_assignments(entity: Entity, text: str) -> dict[str, str]:
    assignments = {}
    for part in split(text, ","):
        name, *formula = split(part, "=", once=True)
        if not (name and formula):
            raise PlannerError(f"I cannot read {quote(part)}. Write it as `ATTRIBUTE = FORMULA`.")
        [attribute] = attribute_names(entity, [_phrase(name)])
        if attribute in assignments:
            raise PlannerError(f"One step gives {attribute} two values. Leave one out.")
        assignments[attribute] = formula[0]
    return assignments


def _phrase(text: str) -> Phrase:
    return Phrase(text[1:-1], quoted=True) if re.fullmatch('"[^"]+"', text) else Phrase(text)


def split(text: str, separator: str, *, once: bool = False) -> list[str]:
    """Not within quotes or brackets, which belong to a formula."""
    parts, start, depth = list[str](), 0, 0
    for token in re.finditer(f"{_QUOTED}|[()]|(?P<separator>{separator})", text, re.IGNORECASE):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token["separator"] and depth == 0 and not (once and parts):
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]

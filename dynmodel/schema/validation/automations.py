"""Whether each automation makes sense: its trigger, its steps and their formulas."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from cronsim import CronSim, CronSimError

from dynmodel.schema.automations.loops import check_loops
from dynmodel.schema.automations.parts import STEP_KINDS, Automation, Step
from dynmodel.schema.document import Attribute, Entity, Path, named
from dynmodel.schema.findings import Finding
from dynmodel.schema.formulas.checking import check_condition, check_formula
from dynmodel.schema.formulas.syntax import FormulaError
from dynmodel.schema.formulas.tree import TEXT, Place, Read
from dynmodel.schema.names import MAX_NAME_LENGTH, name_problem, quote, suggest
from dynmodel.schema.scope import KEY_UID, Scope

#: Of one entity.
MAX_AUTOMATIONS = 50
MAX_STEPS = 20
#: What the formulas of an email are fitted to.
AS_TEXT = Attribute(name="text", type="text")

_INVALID = "INVALID_AUTOMATION"
#: Keys that belong to one trigger, and to one kind of step.
_TRIGGER_KEYS = {"groups": "button", "cron": "schedule"}
_STEP_KEYS = {"with": "create", "subject": "email", "body": "email"}

#: A code, the end of a sentence about the automation, and the place within it.
_Fault = tuple[str, str, Path]


def check_automations(scope: Scope) -> Iterator[Finding]:
    """For a document whose attributes are valid."""
    findings = [finding for entity in scope.document.entities for finding in _check_entity(entity, scope)]
    yield from findings or check_loops(scope)


def _check_entity(entity: Entity, scope: Scope) -> Iterator[Finding]:
    if len(entity.automations) > MAX_AUTOMATIONS:
        message = f"There may be at most {MAX_AUTOMATIONS} entries under `automations` in {entity.name}."
        yield Finding.about([entity], "LIMIT_EXCEEDED", message, "automations")
        return
    seen = set()
    for position, automation in enumerate(entity.automations):
        if problem := "is used twice" if automation.name.lower() in seen else name_problem(automation.name):
            message = f"The automation name {quote(automation.name)} in {entity.name} {problem}."
            yield Finding.about([entity], "INVALID_NAME", message, "automations", position)
            continue
        seen.add(automation.name.lower())
        for code, text, key in _Checker(scope, entity, automation).faults():
            message = f"The automation {automation.name} of {entity.name} {text}"
            yield Finding.about([entity], code, message, "automations", position, *key)


class _Checker:
    def __init__(self, scope: Scope, entity: Entity, automation: Automation) -> None:
        self._scope, self._entity, self._automation = scope, entity, automation

    def faults(self) -> Iterator[_Fault]:
        automation = self._automation
        for key, trigger in _TRIGGER_KEYS.items():
            if getattr(automation, key) not in (None, ()) and automation.trigger != trigger:
                yield _INVALID, f"has `{key}`, which goes only with `trigger: {trigger}`. Remove it.", (key,)
        if automation.trigger == "schedule" and (problem := _cron_problem(automation.cron)):
            example = 'Five fields, such as "0 8 * * 1" for Mondays at 8:00, give minute, hour, day, month and weekday.'
            yield _INVALID, f"{problem} {example}", ("cron",)
        if automation.when is not None:
            check = partial(check_condition, self._scope, self._entity, automation.when, key="automations")
            yield from _formula_faults(check, ("when",))
        if not 1 <= len(automation.do) <= MAX_STEPS:
            yield "LIMIT_EXCEEDED" if automation.do else _INVALID, f"needs 1 to {MAX_STEPS} steps under `do`.", ("do",)
            return
        for position, step in enumerate(automation.do):
            yield from ((code, text, ("do", position, *key)) for code, text, key in self._step_faults(step))

    def _step_faults(self, step: Step) -> Iterator[_Fault]:
        if len(step.kinds) != 1:
            given = " and ".join(f"`{kind}`" for kind in step.kinds) or "nothing to do"
            yield _INVALID, f"has a step with {given}. Each takes exactly one of {', '.join(STEP_KINDS)}.", ()
            return
        written = step.as_json()
        for key, kind in _STEP_KEYS.items():
            if key in written and step.kind != kind:
                yield _INVALID, f"has `{key}` in a step that is no `{kind}`. Remove it.", (key,)
        match step.kind:
            case "set":
                yield from self._set_faults(step.set or {})
            case "create":
                yield from self._create_faults(str(step.create), step.with_ or {})
            case "email":
                yield from self._email_faults(step)
            case kind if not 0 < len(name := written[kind].strip()) <= MAX_NAME_LENGTH or "://" in name:
                where = " Its address belongs in DYNMODEL_WEBHOOKS, under that name." * (kind == "webhook")
                yield _INVALID, f"needs the {kind}'s name, of 1 to {MAX_NAME_LENGTH} characters.{where}", (kind,)

    def _set_faults(self, assignments: dict[str, str]) -> Iterator[_Fault]:
        if self._automation.trigger == "delete":
            yield _INVALID, "would `set` values of a record that is deleted. Remove that step.", ("set",)
        elif not assignments:
            yield _INVALID, 'has a `set` that names no attribute. Write it like {set: {due: "today()"}}.', ("set",)
        else:
            yield from self._assignment_faults(self._entity, assignments, "set")

    def _create_faults(self, name: str, assignments: dict[str, str]) -> Iterator[_Fault]:
        entities = self._scope.document.entities
        if (target := named(entities, name)) is None:
            choices = suggest(name, [each.name for each in entities])
            yield _INVALID, f"creates {quote(name)}, which is no entity.{choices}", ("create",)
            return
        yield from self._assignment_faults(target, assignments, "with")
        if missing := [
            each.name for each in target.all_attributes if _is_needed(each) and each.name not in assignments
        ]:
            way_out = "Give a value under `with`, or the attribute a default."
            yield _INVALID, f"creates {name} without the required {', '.join(missing)}. {way_out}", ("create",)

    def _assignment_faults(self, target: Entity, assignments: dict[str, str], key: str) -> Iterator[_Fault]:
        for name, text in assignments.items():
            title, place = f"{target.name}.{name}", (key, name)
            if (attribute := named(target.all_attributes, name)) is None:
                choices = suggest(name, [each.name for each in target.all_attributes])
                yield _INVALID, f"gives a value to {quote(name)}, which {target.name} lacks.{choices}", place
            elif attribute.formula or attribute.on_save:
                yield _INVALID, f"gives a value to {title}, which is worked out by its own formula.", place
            elif attribute.type in ("many", "json", "file"):
                yield _INVALID, f"gives a value to {title}, but no formula gives one of type {attribute.type}.", place
            else:
                yield from _formula_faults(partial(self._check_value, text, attribute), place)

    def _check_value(self, text: str, attribute: Attribute) -> None:
        tree = check_formula(self._scope, self._entity, text, attribute, key="automations").tree
        is_own_key = isinstance(tree, Read) and tree.place == Place() and tree.member.attribute.uid == KEY_UID
        if is_own_key and attribute.to and self._automation.trigger == "delete":
            raise FormulaError("Nothing can link to a record that is deleted. Copy its values instead.")

    def _email_faults(self, step: Step) -> Iterator[_Fault]:
        if step.subject is None:
            yield _INVALID, "sends an email with no `subject`. Add one, such as \"'Your booking'\".", ("email",)
        yield from _formula_faults(partial(self._check_address, str(step.email)), ("email",))
        for key, text in (("subject", step.subject), ("body", step.body)):
            if text is not None:
                yield from _formula_faults(partial(self._check_value, text, AS_TEXT), (key,))

    def _check_address(self, text: str) -> None:
        if (result := check_formula(self._scope, self._entity, text, key="automations").tree.type) != TEXT:
            raise FormulaError(f"The result must be an address as text, such as customer.email, but is {result}.")


def _formula_faults(check: Callable[[], object], key: Path) -> Iterator[_Fault]:
    try:
        check()
    except FormulaError as error:
        yield "INVALID_FORMULA", f"has a formula under `{key[-1]}` that is not valid. {error}", key


def _is_needed(attribute: Attribute) -> bool:
    is_given = attribute.default is not None or attribute.default_formula or attribute.on_save or attribute.formula
    return attribute.required and not is_given


def _cron_problem(cron: str | None) -> str | None:
    if cron is None:
        return "needs a `cron` that says when it runs."
    try:
        # The library also reads a sixth field, for seconds.
        if len(cron.split()) != 5:
            raise CronSimError("Wrong number of fields")
        next(CronSim(cron, datetime(2000, 1, 1, tzinfo=UTC)))
    except (CronSimError, ValueError) as error:
        return f"has the `cron` {quote(cron)}, which cannot be read. {error}."
    except StopIteration:
        return f"has the `cron` {quote(cron)}, which names a time that never comes."
    return None

"""An automation and its steps as frozen values. `validation` checks their sense."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from dynmodel.schema.names import humanise
from dynmodel.schema.parts import Label, Part, Path, Text, translated

Trigger = Literal["create", "change", "delete", "button", "schedule"]
StepKind = Literal["set", "create", "webhook", "email", "agent"]
STEP_KINDS: tuple[StepKind, ...] = ("set", "create", "webhook", "email", "agent")
#: These reach beyond the database, and so are carried out after the commit.
OUTSIDE_KINDS: tuple[StepKind, ...] = ("webhook", "email", "agent")


def _spell_literal(value: Any) -> Any:
    """`null`, `true` and `5` are formulas too, though YAML and JSON read them as values."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value) if isinstance(value, int | float) else value


#: By attribute name: the formula that gives its value.
Assignments = dict[Text, Annotated[Text, BeforeValidator(_spell_literal)]]


class Step(Part):
    """Exactly one of `set`, `create` (and `with`), `webhook`, `email` (and `subject`, `body`) and `agent`."""

    model_config = ConfigDict(serialize_by_alias=True)

    set: Assignments | None = None
    create: Text | None = None
    with_: Assignments | None = Field(default=None, alias="with")
    webhook: Text | None = None
    email: Text | None = None
    subject: Text | None = None
    body: Text | None = None
    agent: Text | None = None

    @property
    def kinds(self) -> list[StepKind]:
        return [kind for kind in STEP_KINDS if getattr(self, kind) is not None]

    @property
    def kind(self) -> StepKind:
        """For a step of a valid document."""
        return self.kinds[0]

    @property
    def assignments(self) -> dict[str, str]:
        return self.set or self.with_ or {}

    def formulas(self) -> Iterator[tuple[Path, str]]:
        """Each with its place in the step."""
        for key, assignments in (("set", self.set), ("with", self.with_)):
            yield from (((key, name), text) for name, text in (assignments or {}).items())
        yield from (((key,), text) for key in ("email", "subject", "body") if (text := getattr(self, key)) is not None)

    def describe(self) -> str:
        words = {
            "set": f"set {_listed(self.set)}",
            "create": f"create {self.create}",
            "with_": f"with {_listed(self.with_)}",
            "webhook": f"call the webhook {self.webhook}",
            "email": f"send an email to {self.email}",
            "subject": f"with the subject {self.subject}",
            "body": f"and the text {self.body}",
            "agent": f"start the agent {self.agent}",
        }
        return " ".join(text for key, text in words.items() if getattr(self, key) is not None) or "do nothing"


class Automation(Part):
    name: Text
    trigger: Trigger
    label: Label | None = None
    #: Who may press a button, besides superusers.
    groups: tuple[Text, ...] = ()
    cron: Text | None = None
    when: Annotated[Text | None, BeforeValidator(lambda text: None if text == "" else text)] = None
    do: tuple[Step, ...]

    def label_in(self, language: str = "en") -> str:
        return translated(self.label, language) if self.label else humanise(self.name)

    @property
    def outside_steps(self) -> list[Step]:
        return [step for step in self.do if any(kind in OUTSIDE_KINDS for kind in step.kinds)]

    def formulas(self) -> Iterator[str]:
        yield from filter(None, [self.when])
        yield from (text for step in self.do for _, text in step.formulas())

    def describe(self) -> str:
        """All of it but its name, in a line."""
        trigger = "as a button" if self.trigger == "button" else f"on {self.trigger}"
        labels = self.label.items() if isinstance(self.label, dict) else ()
        label = ", ".join(f"{language}: {text}" for language, text in labels) or self.label
        details = (
            f"for {', '.join(self.groups)}" * bool(self.groups),
            f"at {self.cron}" * (self.cron is not None),
            f"when {self.when}" * (self.when is not None),
            f"(label: {label})" * (label is not None),
        )
        return f"{' '.join(filter(None, (trigger, *details)))}, {', then '.join(step.describe() for step in self.do)}"


def _listed(assignments: dict[str, str] | None) -> str:
    return " and ".join(f"{name} = {text}" for name, text in sorted((assignments or {}).items())) or "nothing"

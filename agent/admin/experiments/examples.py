"""The forms that make an example, by hand or from a run, and edit one."""

from typing import Any
from uuid import UUID

from django import forms
from django.db import transaction
from django.utils.text import slugify
from django.utils.translation import gettext_lazy as _

from agent.admin.experiments.forms import ClientForm, ValueInput, name_input
from agent.builder.service_types import AGENT_NAME as BUILDER
from agent.builder.trials.cases import Expectations
from agent.experiments import DatasetClient, ExampleRecord
from agent.experiments.adapters import adapter_of
from agent.experiments.datasets import locked_dataset
from agent.experiments.models import DatasetRow
from agent.graph.encoding import digest
from agent.graph.models import Run
from dynmodel.errors import ConflictError, InvalidArgumentError
from dynmodel.http.bodies import validated


def _digest(example: ExampleRecord) -> str:
    return digest([example.name, example.args, example.expected, example.answers])


class ExampleForm(ClientForm):
    name = forms.CharField(
        label=_("Name"), required=False, max_length=100, help_text=_("Two experiments are matched by it.")
    )
    args = ValueInput(
        list, _('Expected a list, such as ["text", 2].'), label=_("Arguments"), help_text=_("A JSON list.")
    )
    expected = ValueInput(
        label=_("Expected result"), help_text=_('Any JSON, such as 24 or "billing". Leave it empty to expect nothing.')
    )
    answers = ValueInput(
        list | dict,
        _('Expected a list, such as ["yes"], or an object with an answer for each prompt.'),
        rows=2,
        label=_("Answers"),
        help_text=_('If the agent asks questions: a list of answers in order, such as ["yes"].'),
    )
    #: The example as the form showed it.
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, dataset: str, example: ExampleRecord | None, data: Any = None) -> None:
        super().__init__(data)
        self._dataset, self._example = dataset, example
        #: The example, if somebody else changed it while this form was open.
        self.theirs: ExampleRecord | None = None
        if example:
            self.initial = {**dict(example), "answers": example.answers or None, "seen": _digest(example)}

    def save(self, user: Any) -> ExampleRecord | None:
        return self.attempt(lambda data: self._save(DatasetClient(user), data))

    def warning(self) -> str | None:
        """About an example that has been saved all the same."""
        return None

    def _save(self, client: DatasetClient, data: dict[str, Any]) -> ExampleRecord:
        values = {"name": data["name"] or None, "expected": data["expected"], **self._inputs(data)}
        if self._example is None:
            return client.add(self._dataset, **values)
        with locked_dataset(self._dataset):
            now = client.example(self._dataset, self._example.id)
            if data["seen"] != _digest(now):
                self.theirs, self.data = now, {**dict(self.data.items()), "seen": _digest(now)}
                raise ConflictError(str(_("Somebody has changed this example meanwhile. Save again to replace that.")))
            return client.update(self._dataset, now.id, **values)

    def _inputs(self, data: dict[str, Any]) -> dict[str, Any]:
        return {"args": data["args"] or [], "answers": data["answers"] or []}


class BuilderExampleForm(ExampleForm):
    """Shows the builder's one argument as its parts. Those that it has no input for stay as they are."""

    args = answers = None  # type: ignore[assignment]
    request = forms.CharField(label=_("Request"), widget=forms.Textarea({"rows": 3}))
    expected = ValueInput(
        label=_("Expected result"),
        help_text=_('For example {"outcome": "DRAFT_READY", "attributes": [{"of": "Customer", "name": "phone"}]}'),
    )
    model = forms.CharField(
        label=_("Model to start from"),
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 10, "class": "code", "spellcheck": "false"}),
        help_text=_("YAML. Leave it empty to start from the published model."),
    )
    field_order = ("name", "request", "expected", "model")

    def __init__(self, dataset: str, example: ExampleRecord | None, data: Any = None) -> None:
        super().__init__(dataset, example, data)
        given = example.args[0] if example else {}
        self._given = {"request": given} if isinstance(given, str) else given
        self.initial = {**self.initial, **self._given}

    def _inputs(self, data: dict[str, Any]) -> dict[str, Any]:
        request, model = (data[name].replace("\r\n", "\n") for name in ("request", "model"))
        given = self._given | {"request": request, "model": model}
        if not model.strip():
            # A run that started from an empty editor must not start from the published model after an edit.
            given = self._given | {"request": request}
            if (given.get("model") or "").strip():
                del given["model"]
        # Two experiments compare an example only if it is the very same.
        return {} if self._example and given == self._given else {"args": [given]}

    def warning(self) -> str | None:
        """No refusal, since another evaluator may expect another form."""
        try:
            if (expected := self.cleaned_data["expected"]) is not None:
                validated(Expectations, expected)
        except InvalidArgumentError as error:
            problem = error.message.removeprefix("body: ")
            return _("The evaluator meets-expectations cannot read the expected result. %s") % problem
        return None


def example_form(dataset: DatasetRow, example: ExampleRecord | None, data: Any) -> ExampleForm:
    return (BuilderExampleForm if dataset.agent == BUILDER else ExampleForm)(dataset.name, example, data)


def can_be_example(run: Run) -> bool:
    try:
        adapter_of(run.agent)
    except InvalidArgumentError:
        return False
    return run.finished_at is not None


class KeepForm(ClientForm):
    """Adds a run to one of its agent's datasets, or to a new one. Sent empty, it takes the obvious one."""

    dataset = forms.ChoiceField(label=_("Dataset"), required=False)
    name = name_input(label=_("Name of the new dataset"), required=False)

    def __init__(self, run: Run, data: Any = None) -> None:
        self.run = run
        self.names = list(DatasetRow.objects.filter(agent=run.agent).order_by("-id").values_list("name", flat=True))
        stem = "builder" if run.agent == BUILDER else slugify(run.agent)[:80] or "agent"
        self._default = f"{stem}-examples"
        if data is not None and "name" not in data:
            data = {"dataset": self.names[0] if self.names else "", "name": self._default}
        initial = {"dataset": self.names[0]} if self.names else {"name": self._default}
        super().__init__(data, initial=initial, auto_id="keep_%s")
        choices = [*((each, each) for each in self.names), ("", _("A new dataset"))]
        self.fields["dataset"].choices = choices  # type: ignore[attr-defined]

    def clean_name(self) -> str:
        if self.cleaned_data.get("dataset") == "" and not self.cleaned_data["name"]:
            raise forms.ValidationError(_("Give the new dataset a name."))
        return str(self.cleaned_data["name"])

    def save(self, user: Any) -> tuple[str, ExampleRecord] | None:
        """The dataset's name, and the example."""
        return self.attempt(lambda data: self._save(DatasetClient(user), self.run.id, data))

    @transaction.atomic
    def _save(self, client: DatasetClient, run_id: UUID, data: dict[str, Any]) -> tuple[str, ExampleRecord]:
        name = data["dataset"] or client.create(data["name"], self.run.agent).name
        return name, client.add_run(name, run_id)

"""The form that starts an experiment."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from agent.admin.experiments.forms import ClientForm, ValueInput
from agent.builder.evaluators.asking import NO_MODEL
from agent.builder.service_types import AGENT_NAME as BUILDER
from agent.connected_model import language_model_settings
from agent.evaluation.bindings import binding_of
from agent.evaluation.evaluators import by_id
from agent.experiments import ExperimentClient, ExperimentRecord
from agent.experiments.models import DatasetRow, ExperimentRow
from agent.experiments.values import DEFAULT_PARALLELISM, MAX_PARALLELISM, MAX_TIMEOUT_SECONDS, MAX_VARIANTS
from agent.judges.defaults import evaluators_for
from agent.judges.rubric import MAX_RUBRIC_LENGTH, RubricJudge

_RUBRIC = RubricJudge.component_id
_OBJECT = _('Expected an object, such as {"prompt": "short"}.')


class ExperimentForm(ClientForm):
    """Has a row of inputs for each possible variant. A row that is left empty is none."""

    description = forms.CharField(
        label=_("What are you trying?"), required=False, max_length=2000, help_text=_("It tells experiments apart.")
    )
    evaluators = forms.MultipleChoiceField(
        label=_("Evaluators"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With none, every run that succeeds has passed."),
    )
    rubric = forms.CharField(
        label=_("Rubric"),
        required=False,
        max_length=MAX_RUBRIC_LENGTH,
        widget=forms.Textarea({"rows": 3}),
        help_text=_("What a good result is like. A language model judges each run by it."),
    )
    options = ValueInput(
        dict,
        _OBJECT,
        rows=2,
        label=_("Options of the evaluators"),
        help_text=_('For example {"equals-expected": {"partial": true}}'),
    )
    parallelism = forms.IntegerField(
        label=_("Runs at once"), min_value=1, max_value=MAX_PARALLELISM, initial=DEFAULT_PARALLELISM
    )
    timeout_seconds = forms.FloatField(
        label=_("Time limit of a run, in seconds"), required=False, max_value=MAX_TIMEOUT_SECONDS
    )

    def __init__(self, dataset: DatasetRow, earlier: ExperimentRow | None, data: Any = None) -> None:
        super().__init__(data)
        self._dataset, self.is_builder = dataset, dataset.agent == BUILDER
        self.connected = language_model_settings() if self.is_builder else None
        # The builder's own evaluators judge drafts, which no other agent has.
        names = (key for key, each in by_id.items() if self.is_builder or "agent.builder." not in each.__module__)
        self.fields["evaluators"].choices = [(each, each) for each in sorted(names)]  # type: ignore[attr-defined]
        for number in range(MAX_VARIANTS):
            self.fields[f"name_{number}"] = forms.CharField(label=_("Name"), required=False, max_length=100)
            if self.is_builder:
                self.fields[f"llm_{number}"] = forms.CharField(
                    label=_("Language model"), required=False, max_length=100
                )
            self.fields[f"metadata_{number}"] = ValueInput(dict, _OBJECT, rows=1, label=_("Metadata"))
        self.initial = self._like(earlier) if earlier else {"name_0": "baseline", "evaluators": evaluators_for(dataset)}

    def _like(self, earlier: ExperimentRow) -> dict[str, Any]:
        options = {each["evaluator"]: dict(each["attributes"]) for each in earlier.evaluators}
        initial = {
            "evaluators": list(options),
            "rubric": options.get(_RUBRIC, {}).pop("rubric", ""),
            "options": {name: each for name, each in options.items() if each} or None,
            "parallelism": earlier.parallelism,
            "timeout_seconds": f"{earlier.timeout.total_seconds():g}",
        }
        for number, variant in enumerate(earlier.variants):
            metadata = dict(variant["metadata"])
            initial[f"llm_{number}"] = metadata.pop("llm", "") if self.is_builder else ""
            initial |= {f"name_{number}": variant["name"], f"metadata_{number}": metadata or None}
        return initial

    def variant_rows(self) -> list[tuple[list[forms.BoundField], bool]]:
        """The inputs of each, and whether it is shown from the start."""
        names = ([f"{part}_{number}" for part in ("name", "llm", "metadata")] for number in range(MAX_VARIANTS))
        rows = [[self[name] for name in each if name in self.fields] for each in names]
        return [(row, number < 2 or any(each.value() for each in row)) for number, row in enumerate(rows)]

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        for name, options in (data.get("options") or {}).items():
            if name not in data.get("evaluators", ()) or not isinstance(options, dict):
                self.add_error("options", _("Expected an object for each chosen evaluator, and “%s” is none.") % name)
        if _RUBRIC in data.get("evaluators", ()) and not self.errors:
            configured = binding_of(_RUBRIC, self._dataset.agent).config | (data["options"] or {}).get(_RUBRIC, {})
            if not (data["rubric"] or configured.get("rubric")):
                self.add_error("rubric", _("The judge needs a rubric."))
            elif not (configured.get("model") or language_model_settings().llm):
                self.add_error("evaluators", NO_MODEL)
        variants: list[dict[str, Any]] = []
        for number in range(MAX_VARIANTS):
            name, llm, metadata = (data.get(f"{part}_{number}") for part in ("name", "llm", "metadata"))
            if name or llm or metadata:
                name = name or llm or f"variant-{number + 1}"
                if any(each["name"] == name for each in variants):
                    self.add_error(f"name_{number}", _("Another variant has this name."))
                variants.append({"name": name, "metadata": (metadata or {}) | ({"llm": llm} if llm else {})})
        if not variants and not self.errors:
            self.add_error("name_0", _("Name at least one variant."))
        return data | {"variants": variants}

    def start(self, user: Any) -> ExperimentRecord | None:
        return self.attempt(lambda data: ExperimentClient(user).start(self._dataset.name, **_options(data)))


def _options(data: dict[str, Any]) -> dict[str, Any]:
    attributes = {name: (data["options"] or {}).get(name, {}) for name in data["evaluators"]}
    if data["rubric"] and _RUBRIC in attributes:
        attributes[_RUBRIC] |= {"rubric": data["rubric"]}
    plain = {name: data[name] for name in ("description", "variants", "parallelism", "timeout_seconds")}
    return plain | {"evaluators": [{"evaluator": name, "attributes": each} for name, each in attributes.items()]}

import json
from argparse import ArgumentParser
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from django.core.management import BaseCommand, CommandError
from tqdm import tqdm

from agent.builder.planners import get_planner
from agent.builder.service_types import AGENT_NAME
from agent.builder.trials.cases import BUILT_IN, read_cases
from agent.experiments.adapters import adapter_of
from agent.experiments.experiments import checked_evaluators
from agent.experiments.files import read_examples
from agent.experiments.values import MAX_PARALLELISM, NewExperiment, Variant
from agent.judges.defaults import default_evaluators, evaluators_for
from agent.management.evaluating.choices import stored_dataset
from agent.management.evaluating.following import CaseResult, run_dataset
from agent.management.evaluating.processes import run_jobs
from agent.management.evaluating.reports import report, summary_of
from agent.management.evaluating.stages import Job, Stage, builder_jobs
from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.http.bodies import validated
from dynmodel.management.files import read_text_file
from dynmodel.schema.names import suggest

MAX_JOBS = MAX_PARALLELISM


@dataclass(frozen=True)
class _Work:
    agent: str
    #: By the name of each example, in order: the id and the kind that it is reported with.
    cases: dict[str, tuple[str, str]]
    #: Nothing runs until it is iterated.
    results: Generator[CaseResult, None, None]


class Command(BaseCommand):
    help = "Runs cases through the builder, or examples through any agent, and reports how it did. No data is changed."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", help="The cases (default: those built in), or an agent's examples.")
        parser.add_argument("--agent", help="The agent whose examples these are, one on each line as JSON.")
        parser.add_argument("--dataset", help="A stored dataset in place of a file. It runs on the live workers.")
        parser.add_argument("--evaluator", action="append", default=[], help="One to judge with. May be repeated.")
        parser.add_argument("--metadata", default="{}", help="The metadata of each run, as JSON.")
        parser.add_argument("--min-pass-rate", type=float, default=0, help="From 0 to 1. Exit with 1 below it.")
        parser.add_argument("--only", action="append", default=[], help="A case's id or kind. May be repeated.")
        parser.add_argument("--jobs", type=int, default=1, help="How many cases run at once (default: 1).")
        parser.add_argument("--json", action="store_true", dest="as_json", help="Report as JSON.")

    def handle(self, *args: Any, min_pass_rate: float, as_json: bool, **options: Any) -> None:
        if reconfigure := getattr(self.stdout, "reconfigure", None):
            reconfigure(errors="backslashreplace")
        if not 0 <= min_pass_rate <= 1:
            raise CommandError("--min-pass-rate is from 0 to 1, such as 0.9 for 90%.", returncode=2)
        if not 1 <= options["jobs"] <= MAX_JOBS:
            raise CommandError(f"--jobs is from 1 to {MAX_JOBS}.", returncode=2)
        try:
            options["metadata"] = metadata = _metadata(options["metadata"])
            work = _prepare(**options)
            with closing(work.results) as coming:
                shown = tqdm(coming, total=len(work.cases), unit="case", ascii=True, disable=not options["verbosity"])
                by_name = {each.id: each for each in shown}
        except DynmodelError as error:
            raise CommandError(error.message, returncode=2) from None
        # A stored dataset may have been edited since its names were read.
        known = work.cases | {name: (name, "other") for name in by_name.keys() - work.cases.keys()}
        results = [
            by_name[name].model_copy(update={"id": id, "kind": kind})
            for name, (id, kind) in known.items()
            if name in by_name
        ]
        is_builder = work.agent == AGENT_NAME
        subject = {"planner": get_planner(metadata.get("llm")).name} if is_builder else {"agent": work.agent}
        summary: dict[str, Any] = subject | summary_of(results)
        self.stdout.write(
            json.dumps({**summary, "results": list(map(dict, results))}) if as_json else report(summary, results)
        )
        if summary["pass_rate"] < min_pass_rate:
            raise CommandError(f"The pass rate of {summary['pass_rate']:.1%} is below {min_pass_rate:.1%}.")


def _metadata(text: str) -> dict[str, Any]:
    try:
        given = json.loads(text)
    except ValueError:
        raise InvalidArgumentError('--metadata is a JSON object, such as {"prompt": "short"}.') from None
    return validated(Variant, {"name": "default", "metadata": given}).metadata


def _prepare(
    *,
    file: str | None,
    agent: str | None,
    dataset: str | None,
    evaluator: list[str],
    metadata: dict[str, Any],
    only: list[str],
    jobs: int,
    **options: Any,
) -> _Work:
    """Everything is checked before anything is run, since running costs money."""
    if dataset or (file is None and agent not in (None, AGENT_NAME)):
        if file or only:
            raise InvalidArgumentError("A stored dataset is run whole, so it goes with neither a file nor --only.")
        stored = stored_dataset(dataset, agent)
        results = run_dataset(stored.name, evaluator or evaluators_for(stored), metadata, jobs)
        names = stored.examples.order_by("id").values_list("name", flat=True)
        return _Work(stored.agent, {name: (name, "other") for name in names}, results)
    adapter = adapter_of(agent or AGENT_NAME)
    adapter.check_metadata(metadata)
    checked_evaluators(validated(NewExperiment, {"dataset": "cases", "evaluators": evaluator}), adapter.agent)
    text = read_text_file(file or str(BUILT_IN))
    if agent is None or (agent == AGENT_NAME and not str(file).endswith(".jsonl")):
        cases = [case for case, _ in read_cases(text)]
        _require_known(only, [name for case in cases for name in (case.kind, case.id)])
        cases = [case for case in cases if not only or case.id in only or case.kind in only]
        labels = {str(number): (case.id, case.kind) for number, case in enumerate(cases)}
        return _Work(AGENT_NAME, labels, run_jobs(builder_jobs(cases, evaluator, metadata, jobs)))
    if not (examples := read_examples(text, adapter)):
        raise InvalidArgumentError(f"{file} has no examples.")
    _require_known(only, [str(each.name) for each in examples])
    examples = [each for each in examples if not only or each.name in only]
    evaluators = evaluator or default_evaluators(agent, any(each.expected is not None for each in examples))
    checked_evaluators(validated(NewExperiment, {"dataset": "cases", "evaluators": evaluators}), agent)
    job = Job(
        agent=agent, stages=[Stage(examples=examples)], evaluators=evaluators, metadata=metadata, parallelism=jobs
    )
    return _Work(agent, {str(each.name): (str(each.name), "other") for each in examples}, run_jobs([job]))


def _require_known(only: Sequence[str], known: Sequence[str]) -> None:
    if unknown := [name for name in only if name not in known]:
        raise InvalidArgumentError(f"No case has the id or kind {unknown[0]!r}.{suggest(unknown[0], known)}")

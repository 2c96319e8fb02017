import json
import statistics
from argparse import ArgumentParser
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from typing import Any

from django.core.management import BaseCommand, CommandError
from tqdm import tqdm

from agent.builder.planners import get_planner
from agent.builder.trials.cases import BUILT_IN, Case, read_cases
from agent.builder.trials.runner import TimedNode, Trial, run_case
from dynmodel.errors import DynmodelError, InvalidArgumentError
from dynmodel.management.files import read_text_file
from dynmodel.schema import Document
from dynmodel.schema.names import suggest

MAX_JOBS = 32


class Command(BaseCommand):
    help = "Runs a file of cases through the configured planner and reports how it did. No data is read or written."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", default=str(BUILT_IN), help="The cases (default: the 40 built in).")
        parser.add_argument("--min-pass-rate", type=float, default=0, help="From 0 to 1. Exit with 1 below it.")
        parser.add_argument("--only", action="append", default=[], help="A case's id or kind. May be repeated.")
        parser.add_argument("--jobs", type=int, default=1, help="How many cases run at once (default: 1).")
        parser.add_argument("--json", action="store_true", dest="as_json", help="Report as JSON.")

    def handle(
        self, *args: Any, file: str, min_pass_rate: float, only: list[str], jobs: int, as_json: bool, **options: Any
    ) -> None:
        if reconfigure := getattr(self.stdout, "reconfigure", None):
            reconfigure(errors="backslashreplace")
        if not 0 <= min_pass_rate <= 1:
            raise CommandError("--min-pass-rate is from 0 to 1, such as 0.9 for 90%.", returncode=2)
        if not 1 <= jobs <= MAX_JOBS:
            raise CommandError(f"--jobs is from 1 to {MAX_JOBS}.", returncode=2)
        try:
            cases = _chosen(read_cases(read_text_file(file)), only)
        except DynmodelError as error:
            raise CommandError(error.message, returncode=2) from None
        trials = self._run(cases, jobs, options["verbosity"])
        summary = _summary(trials)
        self.stdout.write(
            json.dumps({**summary, "results": list(map(asdict, trials))}) if as_json else _report(summary, trials)
        )
        if summary["pass_rate"] < min_pass_rate:
            raise CommandError(f"The pass rate of {summary['pass_rate']:.1%} is below {min_pass_rate:.1%}.")

    def _run(self, cases: Sequence[tuple[Case, Document]], jobs: int, verbosity: int) -> list[Trial]:
        nodes: list[TimedNode] = []

        def run(case: Case, document: Document) -> Trial:
            nodes.append(node := TimedNode())
            return run_case(case, document, node)

        pool = ThreadPoolExecutor(jobs)
        try:
            futures = [pool.submit(run, *each) for each in cases]
            for _ in tqdm(as_completed(futures), total=len(cases), unit="case", ascii=True, disable=not verbosity):
                pass
            return [each.result() for each in futures]
        finally:
            # After Ctrl-C, no call goes on costing money.
            pool.shutdown(wait=False, cancel_futures=True)
            for node in nodes:
                node.is_abandoned = True


def _chosen(cases: list[tuple[Case, Document]], only: Sequence[str]) -> list[tuple[Case, Document]]:
    known = [name for case, _ in cases for name in (case.kind, case.id)]
    if unknown := [name for name in only if name not in known]:
        raise InvalidArgumentError(f"No case has the id or kind {unknown[0]!r}.{suggest(unknown[0], known)}")
    return [(case, document) for case, document in cases if not only or case.id in only or case.kind in only]


def _summary(trials: Sequence[Trial]) -> dict[str, Any]:
    seconds = sorted(each.seconds for each in trials)
    sums = ("passed", "repairs", "model_calls", "input_tokens", "output_tokens")
    return {
        "planner": get_planner().name,
        "cases": len(trials),
        "pass_rate": sum(each.passed for each in trials) / len(trials),
        **{name: sum(getattr(each, name) for each in trials) for name in sums},
        "median_seconds": statistics.median(seconds),
        "p95_seconds": seconds[len(seconds) * 95 // 100],
    }


def _report(summary: dict[str, Any], trials: Sequence[Trial]) -> str:
    lines = [f"FAIL {each.id}: {problem}" for each in trials for problem in each.problems]
    lines += [""] * bool(lines) + [f"Planner:   {summary['planner']}"]
    lines.append(f"Pass rate: {summary['pass_rate']:.1%} ({summary['passed']} of {summary['cases']})")
    for kind in dict.fromkeys(each.kind for each in trials):
        passes = [each.passed for each in trials if each.kind == kind]
        lines.append(f"  {kind}: {sum(passes)} of {len(passes)}")
    lines += [
        f"Repairs:   {summary['repairs']}",
        f"Tokens:    {summary['input_tokens']:,} in, {summary['output_tokens']:,} out, {summary['model_calls']} calls",
        f"Latency:   median {summary['median_seconds']:.2f} s, 95th percentile {summary['p95_seconds']:.2f} s",
    ]
    if summary["planner"] == "commands":
        lines.append("The command planner understands only its own grammar. Set DYNMODEL_LLM to try a language model.")
    # A reply is the model's own text, and must not steer the terminal.
    return "\n".join("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)

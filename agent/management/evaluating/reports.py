"""What the command prints."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from agent.management.evaluating.following import CaseResult


def summary_of(results: Sequence[CaseResult]) -> dict[str, Any]:
    seconds = sorted(each.seconds for each in results)
    sums = ("passed", "repairs", "model_calls", "input_tokens", "output_tokens")
    return {
        "cases": len(results),
        "pass_rate": sum(each.passed for each in results) / len(results),
        **{name: sum(getattr(each, name) for each in results) for name in sums},
        "median_seconds": statistics.median(seconds),
        "p95_seconds": seconds[len(seconds) * 95 // 100],
    }


def report(summary: Mapping[str, Any], results: Sequence[CaseResult]) -> str:
    """`summary` names the `planner`, or else the `agent`."""
    planner = summary.get("planner")
    lines = [f"FAIL {each.id}: {' '.join(problem.splitlines())}" for each in results for problem in each.problems]
    lines += [""] * bool(lines) + [f"Planner:   {planner}" if planner else f"Agent:     {summary['agent']}"]
    lines.append(f"Pass rate: {summary['pass_rate']:.1%} ({summary['passed']} of {summary['cases']})")
    if planner:
        for kind in dict.fromkeys(each.kind for each in results):
            passes = [each.passed for each in results if each.kind == kind]
            lines.append(f"  {kind}: {sum(passes)} of {len(passes)}")
        lines.append(f"Repairs:   {summary['repairs']}")
    lines += [
        f"Tokens:    {summary['input_tokens']:,} in, {summary['output_tokens']:,} out, {summary['model_calls']} calls",
        f"Latency:   median {summary['median_seconds']:.2f} s, 95th percentile {summary['p95_seconds']:.2f} s",
    ]
    if planner == "commands":
        lines.append("The command planner understands only its own grammar. Set DYNMODEL_LLM to try a language model.")
    # A reply is the model's own text, and must not steer the terminal.
    return "\n".join("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)

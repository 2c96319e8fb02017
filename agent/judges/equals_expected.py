"""Compares a run's result with the expected value, with no language model."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from agent.evaluation import Effect, Evaluation, EvaluationContext, Evaluator, Settings
from agent.graph import RunStatus
from agent.graph.encoding import as_json
from agent.judges.options import Options, read_options

_MAX_DIFFERENCES = 10
_MAX_SHOWN = 200


class _Options(Options):
    #: For a run whose example, if it has one, expects nothing.
    expected: Any = None
    #: Whether an object may have further keys.
    partial: bool = False


class EqualsExpected(Evaluator):
    """Compares them as JSON: 1 equals 1.0, and neither equals true or "1"."""

    component_id = "equals-expected"

    def settings(self) -> Settings:
        return Settings(max_step_retries=0)

    def check_options(self, config: dict[str, Any], attributes: dict[str, Any]) -> None:
        read_options(_Options, config | attributes)

    def evaluate(self, context: EvaluationContext) -> Evaluation | Effect:
        options, subject = read_options(_Options, context.config | context.attributes), context.subject
        if context.expected is None and "expected" not in options.model_fields_set:
            return self.effects().inconclusive(
                "There is no expected value. Give the example one, or give the evaluator the option `expected`."
            )
        if subject.status is not RunStatus.SUCCEEDED:
            return Evaluation(passed=False, score=0, label="no result", explanation="The run ended with no result.")
        expected = options.expected if context.expected is None else context.expected
        differences = _differences("result", as_json(subject.output), as_json(expected), partial=options.partial)
        if not (found := list(islice(differences, _MAX_DIFFERENCES + 1))):
            return Evaluation(passed=True, score=1, label="equal", explanation="The result is as expected.")
        found[_MAX_DIFFERENCES:] = ["There are more differences."] if len(found) > _MAX_DIFFERENCES else []
        return Evaluation(passed=False, score=0, label="different", explanation="\n".join(found))


def _differences(path: str, got: Any, expected: Any, *, partial: bool) -> Iterator[str]:
    if isinstance(got, dict) and isinstance(expected, dict):
        for key, value in expected.items():
            if key in got:
                yield from _differences(f"{path}.{key:.50}", got[key], value, partial=partial)
            else:
                yield f"{path}.{key:.50} is missing. Expected {_shown(value)}."
        if not partial:
            yield from (f"{path}.{key:.50} was not expected." for key in got if key not in expected)
    elif isinstance(got, list) and isinstance(expected, list) and len(got) == len(expected):
        for index, (item, value) in enumerate(zip(got, expected, strict=True)):
            yield from _differences(f"{path}[{index}]", item, value, partial=partial)
    elif got != expected or isinstance(got, bool) != isinstance(expected, bool):
        yield f"{path} is {_shown(got)}. Expected {_shown(expected)}."


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}…"

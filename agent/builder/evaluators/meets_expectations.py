"""Holds a builder run against what its example expects, with no language model."""

from collections.abc import Iterator

from pydantic import ValidationError

from agent.builder.answers import asked_in
from agent.builder.evaluators.draft_quality import documents_of
from agent.builder.evaluators.soundness import check_soundness
from agent.builder.service_types import AGENT_NAME
from agent.builder.trials.cases import Expectations, paths_of
from agent.builder.trials.expectations import has_any, unmet, unmet_by_answer, unmet_by_note, wrong_outcome
from agent.builder.trials.offers import unmet_by_samples, unmet_by_undo
from agent.builder.undo.offers import offer_of
from agent.evaluation import Effect, Evaluation, EvaluationContext, Evaluator, Subject
from agent.graph import NodeError, find_run
from agent.graph.parameters import problems
from dynmodel.schema.names import listed


class MeetsExpectations(Evaluator):
    """The expected value has the form of a case's `expect`."""

    component_id = "meets-expectations"

    def evaluate(self, context: EvaluationContext) -> Evaluation | Effect:
        if context.expected is None or context.subject.agent != AGENT_NAME:
            return self.effects().inconclusive("It judges only the builder, on an example with an expected value.")
        try:
            expect = Expectations.model_validate(context.expected)
        except ValidationError as error:
            raise NodeError(f"The expected value is not like a case's `expect`. {problems(error)}") from None
        found = list(_problems(expect, context.subject))
        explanation = listed(found) or "It is as the example expects."
        return Evaluation(passed=not found, explanation=explanation, attributes={"problems": found})


def _problems(expect: Expectations, subject: Subject) -> Iterator[str]:
    text = " ".join([subject.output or "", *(find_run(subject.run_id).result or {}).get("options", ())])
    if subject.outcome not in expect.outcome:
        yield wrong_outcome(expect, str(subject.outcome), text)
    elif subject.draft:
        before, after = documents_of(subject)
        if unknown := [path for path in expect.paths if path not in paths_of(before)]:
            raise NodeError(f"The expected value names {unknown[0]!r}, which the starting model does not have.")
        yield from unmet(expect, before, after)
        yield from unmet_by_note(expect.left_out, subject.plan.left_out if subject.plan else "")
        yield from unmet_by_samples(expect.samples, subject.plan.samples if subject.plan else ())
        yield from (each for found in check_soundness(before, after).values() for each in found)
    else:
        yield from (f"The reply does not say {'|'.join(names)}." for names in expect.says if not has_any(text, names))
        yield from unmet_by_undo(expect.undo, offer_of(subject.run_id))
        if expect.answer:
            asked = asked_in(subject.run_id)
            yield from unmet_by_answer(expect.answer, asked.query if asked else None)

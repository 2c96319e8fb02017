"""Answers the questions of an experiment's runs from their examples, so that no run waits for a person."""

from django.db.models import F

from agent.evaluation.graph import AGENT_NAME as EVALUATION_AGENT
from agent.experiments.models import TrialRow
from agent.experiments.values import TrialStatus
from agent.graph.engine.ledger import Ledger
from agent.graph.models import HumanInput
from agent.graph.questions import checked_answer
from dynmodel.errors import InvalidArgumentError

UNANSWERED = "UNANSWERED"


def answer_question(ledger: Ledger, request: HumanInput) -> None:
    """In the transaction that asks. With no answer that fits, the whole family of runs ends."""
    if ledger.run.agent == EVALUATION_AGENT:
        # Only an evaluation that a person started by hand gets as far as a review.
        return
    trials = TrialRow.objects.filter(run_id=ledger.run.sandbox_id, status=TrialStatus.RUNNING)
    trials.update(asked=F("asked") + 1)
    answers, asked = trials.values_list("answers", "asked").first() or ([], 1)
    try:
        answer = answers[request.prompt] if isinstance(answers, dict) else answers[asked - 1]
        if answer is not None or request.expires_at is None:
            answer = checked_answer(request, answer)
    except InvalidArgumentError as error:
        problem = f"The example's answer does not fit ({error.message.removeprefix('answer: ').rstrip('.')})"
    except LookupError:
        problem = "The example has no answer"
    else:
        ledger.close_request(request, answer)
        return
    top = ledger.of(ledger.run.root_id or ledger.run.id)
    (top if top.is_active else ledger).fail(f"{problem}. The question was: {request.prompt:.2000}", UNANSWERED)

"""Starts, reads and reviews evaluations, and rates runs."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent.evaluation.evaluators import by_id
from agent.evaluation.graph import AGENT_NAME, start_evaluation
from agent.evaluation.models import EvaluationRow, ReviewRow
from agent.evaluation.outcomes import EvaluationRecord, Outcome, ReviewRecord
from agent.evaluation.privacy import evaluations_hidden_from, require_judgeable
from agent.evaluation.ratings import Rating, rating_of, save_rating
from agent.graph import AgentClient, InputUnavailableError, find_run
from agent.graph.isolation import refuse_in_experiment
from agent.graph.models import Run
from agent.graph.queries import as_id, with_metadata
from dynmodel.errors import DynmodelError, InvalidArgumentError, NotFoundError
from dynmodel.http.bodies import validated
from dynmodel.http.paging import DEFAULT_SIZE, Page, PageRequest
from dynmodel.schema.names import suggest


class RunStillActiveError(DynmodelError):
    code = "RUN_STATE_CONFLICT"


class EvaluationClient:
    """Checks no permissions."""

    def start(
        self,
        evaluator: str,
        run_id: UUID | str,
        attributes: Mapping[str, Any] | None = None,
        *,
        retry: bool = False,
        user: Any = None,
    ) -> EvaluationRecord:
        """Judges a finished run, bound or not. The same three arguments always give the same evaluation.

        With `retry`, a new one is started if all the earlier ones failed or were inconclusive.
        It runs on behalf of `user`.
        """
        if evaluator not in by_id:
            raise NotFoundError(f"There is no evaluator {evaluator!r}.{suggest(str(evaluator), by_id)}")
        if (run := find_run(run_id)).status.is_active:
            raise RunStillActiveError("That run has not ended yet, so it cannot be judged.")
        if run.experiment_id is None:
            refuse_in_experiment("have a real run judged")
        require_judgeable(run.run_id)
        return self.get(start_evaluation(evaluator, run.agent, run.run_id, attributes or {}, retry=retry, user=user))

    def rate(
        self, run_id: UUID | str, *, passed: bool, label: str | None = None, comment: str | None = None, user: Any
    ) -> EvaluationRecord:
        """Records that user's verdict on a run, in place of their earlier one."""
        refuse_in_experiment("rate a run")
        rating = validated(Rating, {"passed": passed, "label": label, "comment": comment})
        return _record(save_rating(as_id(run_id), user, rating))

    def remove_rating(self, run_id: UUID | str, *, user: Any) -> bool:
        """False if that user had not rated the run."""
        refuse_in_experiment("remove a rating")
        return bool(rating_of(as_id(run_id), user).delete()[0])

    def get(self, evaluation_id: UUID | str) -> EvaluationRecord:
        if (row := _rows().filter(id=as_id(evaluation_id)).first()) is None:
            raise NotFoundError(f"There is no evaluation {evaluation_id}.")
        return _record(row)

    def wait(self, evaluation_id: UUID | str, *, max_wait: timedelta | None = None) -> EvaluationRecord:
        """Blocks until it has an outcome or waits for a review. Raises TimeoutError after `max_wait`."""
        if self.get(evaluation_id).outcome is Outcome.PENDING:
            AgentClient(AGENT_NAME).wait(evaluation_id, max_wait=max_wait)
        return self.get(evaluation_id)

    def list(
        self,
        *,
        run_id: UUID | str | None = None,
        evaluator: str | None = None,
        agent: str | None = None,
        outcome: Outcome | str | None = None,
        passed: bool | None = None,
        label: str | None = None,
        rated_by: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        page: int = 1,
        size: int = DEFAULT_SIZE,
        reader: Any = None,
    ) -> Page[EvaluationRecord]:
        """The newest first. With a `reader`, without those that may quote a run which is hidden from that user.

        Those of an experiment are listed only by their `run_id`. `metadata` is that of the judged run, so it finds
        none whose run has been pruned.
        """
        if outcome is not None and outcome not in tuple(Outcome):
            raise InvalidArgumentError.for_fields({"outcome": [f"Expected one of {', '.join(Outcome)}."]})
        wanted = {"run_id": None if run_id is None else as_id(run_id), "evaluator": evaluator, "agent": agent}
        wanted |= {"outcome": outcome, "label": label, "rated_by": rated_by}
        rows = _rows().filter(**{key: value for key, value in wanted.items() if value is not None})
        if passed is not None:
            if not isinstance(passed, bool):
                raise InvalidArgumentError.for_fields({"passed": ["Expected true or false."]})
            rows = rows.filter(passed=passed)
        if metadata:
            rows = rows.filter(run_id__in=with_metadata(Run.objects.all(), metadata).values("id"))
        if run_id is None:
            rows = rows.filter(experiment_id=None)
        if reader is not None:
            rows = rows.exclude(id__in=evaluations_hidden_from(reader))
        return PageRequest.of(page, size).fetch(rows.order_by("-created_at", "id"), _record)

    def review(
        self, evaluation_id: UUID | str, answer: str, *, author: str | None = None, review_id: int | None = None
    ) -> None:
        """Raises InputUnavailableError unless a review is open, and with `review_id`, unless it is that one."""
        record, runs = self.get(evaluation_id), AgentClient(AGENT_NAME)
        with transaction.atomic():
            # The request is read first: if it is still open when answered, this review is the one that goes with it.
            requests = runs.state(record.id).pending_inputs if record.outcome is Outcome.PENDING else ()
            review = ReviewRow.objects.filter(evaluation=record.id, is_open=True).last()
            own = [each.request_id for each in requests if each.run_id == record.id]
            if not own or review is None or review_id not in (None, review.id):
                raise InputUnavailableError("That review has been answered or has expired, or none was asked for.")
            if review.options and answer not in review.options:
                raise InvalidArgumentError.for_fields({"answer": [f"Expected one of: {', '.join(review.options)}."]})
            runs.answer(record.id, own[0], answer, actor=author)
            review.answer, review.author, review.answered_at, review.is_open = answer, author, timezone.now(), False
            review.save()


def _rows() -> QuerySet[EvaluationRow]:
    return EvaluationRow.objects.defer("state").prefetch_related("reviews")


def _record(row: EvaluationRow) -> EvaluationRecord:
    reviews = [ReviewRecord.model_validate(each, from_attributes=True) for each in row.reviews.all()]
    fields = {name: getattr(row, name) for name in EvaluationRecord.model_fields if name != "reviews"}
    return EvaluationRecord(**fields, reviews=tuple(reviews))

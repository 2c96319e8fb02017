"""A person's verdict on a run. It is stored as an evaluation, so it is listed, hidden and erased like one."""

from hashlib import sha256
from typing import Annotated, Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import AfterValidator, Field, StrictBool, StrictStr

from agent.evaluation.models import EvaluationRow
from agent.evaluation.outcomes import Outcome
from agent.evaluation.privacy import require_judgeable
from agent.graph.engine.ledger import open_ledger
from agent.graph.privacy import ERASED
from dynmodel.errors import ConflictError, InvalidArgumentError
from dynmodel.http.bodies import Body
from dynmodel.schema.parsing import storable

#: What a rating has in place of an evaluator's id.
RATING = "human-rating"
MAX_LABEL_LENGTH = 100
MAX_COMMENT_LENGTH = 4000


def _tidy(text: str) -> str:
    storable(text)
    return text.strip()


class Rating(Body):
    passed: StrictBool
    label: Annotated[StrictStr, Field(max_length=MAX_LABEL_LENGTH), AfterValidator(_tidy)] | None = None
    comment: Annotated[StrictStr, Field(max_length=MAX_COMMENT_LENGTH), AfterValidator(_tidy)] | None = None


def rating_of(run_id: UUID, user: Any) -> QuerySet[EvaluationRow]:
    """That user's one, or none."""
    return EvaluationRow.objects.filter(key=_key(run_id, user))


def save_rating(run_id: UUID, user: Any, rating: Rating) -> EvaluationRow:
    key, now = _key(run_id, user), timezone.now()
    # Under the run's lock, so that neither a second click nor an erasure comes in between.
    with open_ledger(run_id) as ledger:
        run = ledger.run
        if run.error == ERASED:
            raise ConflictError("What this run held has been erased, so it can no longer be rated.")
        require_judgeable(run_id)
        columns = {
            "evaluator": RATING,
            "agent": run.agent,
            "run_id": run_id,
            "experiment_id": run.experiment_id,
            "rated_by": user.get_username(),
            "outcome": Outcome.VERDICT,
            "passed": rating.passed,
            "label": rating.label or None,
            "explanation": rating.comment or None,
            "created_at": now,
            "finished_at": now,
        }
        return EvaluationRow.objects.update_or_create(key=key, defaults=columns)[0]


def _key(run_id: UUID, user: Any) -> str:
    if getattr(user, "pk", None) is None:
        raise InvalidArgumentError.for_fields({"user": ["A rating belongs to a user who has an account."]})
    return sha256(f"{RATING}/{run_id}/{user.pk}".encode()).hexdigest()

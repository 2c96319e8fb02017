"""The questions that are put to a user's groups. Whoever answers one learns nothing else of its run."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from agent.graph import AgentClient
from agent.graph.models import HumanInput, InputGroup
from dynmodel.errors import NotFoundError, PermissionDeniedError
from dynmodel.records.access import Access
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.state import current_state


@dataclass(frozen=True)
class About:
    entity_class: EntityClass
    key: int


class Inbox:
    """A superuser counts as a member of every group. A question about a row that is hidden from the user is too."""

    def __init__(self, user: Any, access: Access | None = None) -> None:
        self.user, self.access = user, access or Access(user, current_state())

    def waiting(self, **filters: Any) -> list[UUID]:
        """The ids of the open ones, oldest first."""
        is_timely = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
        return self._seen(self._addressed().filter(is_timely, closed_at=None, **filters).order_by("asked_at", "id"))

    def load(self, ids: Any) -> list[HumanInput]:
        return list(HumanInput.objects.filter(id__in=ids).order_by("asked_at", "id"))

    def get(self, request_id: UUID | str) -> HumanInput:
        """Also one that has been closed."""
        for question in self.load(self._seen(self._addressed().filter(id=request_id))):
            return question
        raise NotFoundError(f"There is no question {request_id} for your groups.")

    def answer(self, question: HumanInput, answer: Any) -> None:
        """Raises InputUnavailableError if another answer came first."""
        for agent, run_id in HumanInput.objects.filter(id=question.id).values_list("task__run__agent", "task__run"):
            return AgentClient(agent).answer(run_id, question.id, answer, actor=self.user.get_username())
        raise NotFoundError("The question has been erased.")

    def about(self, question: HumanInput) -> About | None:
        """Its record, if the user may view that entity."""
        found = self._locate(question.about)
        return found if found and self.access.may("view", found.entity_class.entity) else None

    def _addressed(self) -> QuerySet[HumanInput]:
        groups = InputGroup.objects.all()
        if not self.user.is_superuser:
            groups = groups.filter(name__in=self.user.groups.values("name"))
        return HumanInput.objects.filter(id__in=groups.values("request"), task__run__experiment_id=None)

    def _locate(self, origin: str) -> About | None:
        uid, _, key = origin.rpartition(":")
        entity_class = self.access.state.class_with(uid)
        return About(entity_class, int(key)) if entity_class else None

    def _seen(self, questions: QuerySet[HumanInput]) -> list[UUID]:
        found = {key: self._locate(origin) for key, origin in questions.values_list("id", "about")}
        keys: dict[EntityClass, set[int]] = defaultdict(set)
        for each in filter(None, found.values()):
            keys[each.entity_class].add(each.key)
        seen = {entity_class: self.access.seen_among(entity_class, wanted) for entity_class, wanted in keys.items()}
        return [key for key, each in found.items() if each is None or each.key in seen[each.entity_class]]


def require_addressed(user: Any, request_id: UUID) -> None:
    """A question for some groups is theirs alone, also against whoever may read its run."""
    if InputGroup.objects.filter(request=request_id).exists():
        try:
            Inbox(user).get(request_id)
        except NotFoundError:
            raise PermissionDeniedError("This question is for the members of other groups.") from None

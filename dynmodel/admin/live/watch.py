"""What one open page has been told, and whether the log has news for its user."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, Q
from django.utils.translation import gettext as _

from dynmodel.errors import NotFoundError, PermissionDeniedError
from dynmodel.http.credentials import Credential, NotAuthenticatedError
from dynmodel.records.access import Access
from dynmodel.records.changelog.reading import ChangeReader
from dynmodel.records.models import Change
from dynmodel.storage.classes.entity_class import EntityClass
from dynmodel.storage.state import ModelState


@dataclass(eq=False)
class Watch:
    credential: Credential
    #: The entity's uid.
    entity: str
    #: When the page read its records. None if that is unknown, so that it must read them again.
    since: datetime | None
    #: The number of the model's version that the page knows.
    version: int
    #: The ids on the page. The log would not tell the user of a record that has just been hidden from them.
    shown: frozenset[int] = frozenset()
    #: The uids of the entities whose changes may show on the page. Empty until the first look.
    sources: set[str] = field(default_factory=set)
    #: The page knows of every change up to this one, and of `pending` later ones.
    after: int = 0
    pending: int = 0
    _hidden: frozenset[int] = frozenset()

    def look(self, user: Any, state: ModelState, settled: int) -> bool:
        """Whether the page should read again. No change up to `settled` can still appear.

        Raises DynmodelError if the user may not, or no longer, view the entity.
        """
        access, entity_class = self._admit(user, state)
        is_first, self.sources = not self.sources, set(_sources(access, entity_class))
        if is_first:
            self.after = min(settled, _last_before(self.since)) if self.since else settled
        changes = ChangeReader(access).changes().filter(entity__in=self.sources, id__gt=self.after)
        counts = changes.aggregate(all=Count("id"), pending=Count("id", filter=Q(id__gt=settled)))
        shown = self.shown
        hidden = shown - access.seen_among(entity_class, shown)
        is_outdated = state.number != self.version or (is_first and self.since is None)
        has_news = counts["all"] != self.pending or not hidden <= self._hidden
        self.after, self.pending, self.version, self._hidden = settled, counts["pending"], state.number, hidden
        return is_outdated or has_news

    def _admit(self, user: Any, state: ModelState) -> tuple[Access, EntityClass]:
        if user is None:
            raise NotAuthenticatedError(_("You are no longer signed in."))
        if not (self.credential.session_key and getattr(user, "is_staff", False)):
            raise PermissionDeniedError(_("This is only for the admin's own pages. A program can follow the feed."))
        access, entity_class = Access(user, state), state.class_with(self.entity)
        if entity_class is None:
            raise NotFoundError(_("These records are no longer part of the model."))
        if not access.may("view", entity_class.entity):
            raise PermissionDeniedError(_("You may not view these records."))
        return access, entity_class


def _last_before(moment: datetime) -> int:
    earlier = Change.objects.filter(occurred_at__lt=moment).order_by("-id")
    return earlier.values_list("id", flat=True).first() or 0


def _sources(access: Access, entity_class: EntityClass) -> Iterator[str]:
    """The entity itself, those that it links to, and those that its formulas read."""
    names = {entity_class.entity.name}
    for each in access.visible(entity_class).values():
        names.add(str(each.attribute.to))
        for member in each.formula.uses if each.attribute.formula else ():
            names |= {member.identity[0], str(member.leads_to)}
    return (access.state.classes[name].entity.uid for name in names if name in access.state.classes)

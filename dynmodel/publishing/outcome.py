"""Tells a user whose edit has gone stale whether their own publish did that, as when its answer was lost."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from pydantic import BaseModel

from dynmodel.schema import ModelInvalidError, Snapshot, diff, read_yaml
from dynmodel.storage.models import Version
from dynmodel.storage.state import current_state, get_version


class PublishOutcome(BaseModel):
    #: The version as which the user has published this very snapshot, if they have.
    version_id: UUID | None
    #: Whether anyone else has published since its baseline.
    others_published: bool


def versions_since(baseline_version_id: UUID | None) -> QuerySet[Version]:
    """Oldest first. Raises NotFoundError."""
    number = get_version(baseline_version_id).number if baseline_version_id else 0
    return Version.objects.filter(number__gt=number).order_by("number")


def outcome_of(snapshot: Snapshot, user: Any) -> PublishOutcome:
    newer = versions_since(snapshot.baseline_version_id)
    # A publish needs a current baseline, so only the very next version can be this one.
    version = newer.first()
    is_own = version and version.author_id == user.pk and not version.restores and _has_text(version, snapshot)
    return PublishOutcome(
        version_id=version.id if version and is_own else None, others_published=newer.exclude(author=user).exists()
    )


def _has_text(version: Version, snapshot: Snapshot) -> bool:
    state, published = current_state(), version.read()
    baseline = state.document_of(snapshot.baseline_version_id)
    # The uids that this publish gave out were still free when it read the text.
    used = state.catalogue.uids() - published.uids()
    with suppress(ModelInvalidError):
        return not diff(published, read_yaml(snapshot.candidate_yaml).with_uids(baseline, used).document)
    return False

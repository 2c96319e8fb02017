"""Ties an upload to its user's working copy, by the uids of the entities that it proposes.

Those uids are unique to the upload. So it applies exactly while the text has one of them, in any browser and through
any Undo, and never to another entity of the same name.
"""

from typing import Any
from uuid import UUID

from dynmodel.storage.models import WaitingImport, WorkingCopy
from dynmodel.storage.state import current_state


def waiting_imports(user: Any) -> list[WaitingImport]:
    """Newest first, without those whose entities have been published. Their files may have expired."""
    published = current_state().catalogue.uids()
    found = WaitingImport.objects.filter(user=user).order_by("-created_date")
    return [each for each in found if published.isdisjoint(each.entity_uids)]


def is_in_working_copy(import_id: UUID) -> bool:
    """Goes by the text, which need not be a readable document."""
    waiting = WaitingImport.objects.filter(id=import_id).first()
    if waiting is None or not current_state().catalogue.uids().isdisjoint(waiting.entity_uids):
        return False
    text = WorkingCopy.objects.filter(pk=waiting.user_id).values_list("candidate_yaml", flat=True).first() or ""
    return any(uid in text for uid in waiting.entity_uids)

"""What goes with the inline rows that a user has ticked for deletion. It is shown once before it happens."""

from dataclasses import dataclass

from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.deleting import Deletion
from dynmodel.records.wording.deletions import DeletionPreview

CONSEQUENCES_INPUT = "_consequences"


@dataclass(frozen=True)
class Consequences:
    sentences: list[str]
    #: Changes with the records that are affected, and tells nothing of them.
    digest: str


def consequences_of(deletion: Deletion, access: Access) -> Consequences | None:
    """None if only the rows themselves go, or if the deletion is going to be refused."""
    cascades = sum(map(len, deletion.deleted.values())) > len(deletion.selected)
    if deletion.protected or not (cascades or deletion.emptied):
        return None
    preview = DeletionPreview(access, [deletion])
    sentences = [
        _("Deleting the ticked rows affects other records. Save again to go ahead, or untick Delete."),
        *(group.sentence for group in (*preview.deleted(), *preview.emptied())),
    ]
    digest = salted_hmac(__name__, repr(preview.fingerprints()), algorithm="sha256").hexdigest()
    return Consequences(sentences, digest)

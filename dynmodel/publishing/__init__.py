"""Changes the live model: publish, restore and purge. A person calls these; the agent cannot import them."""

from dynmodel.publishing.consent import Confirmation
from dynmodel.publishing.publisher import ConfirmationRequiredError, Publication, publish, restore
from dynmodel.publishing.purging import RetiredData, list_retired, purge

__all__ = [
    "Confirmation",
    "ConfirmationRequiredError",
    "Publication",
    "RetiredData",
    "list_retired",
    "publish",
    "purge",
    "restore",
]

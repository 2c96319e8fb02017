"""Makes a reviewed snapshot the live model. A person calls this; the agent cannot import it."""

from dynmodel.publishing.publisher import ConfirmationRequiredError, Publication, publish

__all__ = ["ConfirmationRequiredError", "Publication", "publish"]

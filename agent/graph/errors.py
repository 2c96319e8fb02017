from django.core.exceptions import ImproperlyConfigured

from dynmodel.errors import DynmodelError, InvalidArgumentError, NotFoundError


class GraphError(ImproperlyConfigured):
    """A graph is defined or used in a way that cannot work. A node that raises it is not retried."""


class NodeError(Exception):
    """Raised by a node to fail its run at once, with a message for people and a code for programs."""

    def __init__(self, message: str, *, code: str = "FAILED") -> None:
        super().__init__(message)
        self.code = code


class InputTimeoutError(NodeError):
    """Nobody answered in time. A node may catch it and go on."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="INPUT_TIMED_OUT")


class RunFailedError(NodeError):
    """The run whose result was asked for failed or was cancelled. `code` is that run's, or CANCELLED."""


class NodeTimeoutError(DynmodelError):
    code = "NODE_TIMED_OUT"


class StoreTypeError(InvalidArgumentError):
    """A key or value does not have the type that its store declares."""


class UnknownRunError(NotFoundError):
    pass


class InputUnavailableError(DynmodelError):
    code = "HUMAN_INPUT_UNAVAILABLE"


class ForkRefusedError(DynmodelError):
    code = "RUN_STATE_CONFLICT"


class ChunkGapError(DynmodelError):
    code = "EVENT_HISTORY_UNAVAILABLE"


class AttemptEnded(BaseException):
    """Unwinds a node that may do no more: it has to wait, or its run ended, or another attempt took over.

    Not an Exception, so that a node's own `except Exception` lets it through.
    """

from dynmodel.errors import DynmodelError, NotFoundError


class GraphError(Exception):
    """A graph is defined or used in a way that cannot work."""


class NodeError(Exception):
    """Raised by a node to fail its run with a message for people, and a code for programs."""

    def __init__(self, message: str, *, code: str = "FAILED") -> None:
        super().__init__(message)
        self.code = code


class UnknownRunError(NotFoundError):
    pass


class InputUnavailableError(DynmodelError):
    code = "HUMAN_INPUT_UNAVAILABLE"


class ChunkGapError(DynmodelError):
    code = "EVENT_HISTORY_UNAVAILABLE"


class AttemptEnded(BaseException):
    """Unwinds a node that may do no more: it waits for a person, or its run ended, or another attempt took over.

    Not an Exception, so that a node's own `except Exception` lets it through.
    """

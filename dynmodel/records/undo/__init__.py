"""Takes a change set back, or brings its records out of the trash, by writes that are checked and logged in turn."""

from dynmodel.records.undo.outcome import UndoConflictError as UndoConflictError
from dynmodel.records.undo.outcome import Undone as Undone
from dynmodel.records.undo.undoing import DELETIONS as DELETIONS
from dynmodel.records.undo.undoing import undo as undo

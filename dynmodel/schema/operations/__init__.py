"""The one vocabulary of edits. Each operation is a value that describes itself and maps a document to a new one."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from dynmodel.schema.document import Document
from dynmodel.schema.hand_renames import follow_hand_renames
from dynmodel.schema.operations.attributes import (
    AddAttribute,
    AttributeChanges,
    RemoveAttribute,
    RenameAttribute,
    UpdateAttribute,
)
from dynmodel.schema.operations.automations import RemoveAutomation, SetAutomation
from dynmodel.schema.operations.base import OperationError
from dynmodel.schema.operations.constraints import AddUnique, RemoveRule, RemoveUnique, SetRule
from dynmodel.schema.operations.entities import (
    CreateEntity,
    RemoveEntity,
    RenameEntity,
    SetPermissions,
    SetViews,
    UpdateEntity,
)
from dynmodel.schema.operations.enumerating import MakeEnumeration
from dynmodel.schema.operations.enumerations import (
    AddEnumValue,
    CreateEnumeration,
    RemoveEnumeration,
    RemoveEnumValue,
    RenameEnumeration,
    RenameEnumValue,
    SetReplaces,
)
from dynmodel.schema.operations.order import Reorder
from dynmodel.schema.operations.reports import RemoveReport, RenameReport, SetReport
from dynmodel.schema.operations.views import RemoveSavedView, SetSavedView, UpdateViews

__all__ = [
    "AddAttribute",
    "AddEnumValue",
    "AddUnique",
    "AttributeChanges",
    "CreateEntity",
    "CreateEnumeration",
    "MakeEnumeration",
    "Operation",
    "OperationError",
    "RemoveAttribute",
    "RemoveAutomation",
    "RemoveEntity",
    "RemoveEnumValue",
    "RemoveEnumeration",
    "RemoveReport",
    "RemoveRule",
    "RemoveSavedView",
    "RemoveUnique",
    "RenameAttribute",
    "RenameEntity",
    "RenameEnumValue",
    "RenameEnumeration",
    "RenameReport",
    "Reorder",
    "SetAutomation",
    "SetPermissions",
    "SetReplaces",
    "SetReport",
    "SetRule",
    "SetSavedView",
    "SetViews",
    "UpdateAttribute",
    "UpdateEntity",
    "UpdateViews",
    "apply_operations",
]

#: In one plan or one request.
MAX_OPERATIONS = 500

Operation = Annotated[
    CreateEntity
    | RenameEntity
    | UpdateEntity
    | SetPermissions
    | SetViews
    | UpdateViews
    | SetSavedView
    | RemoveSavedView
    | RemoveEntity
    | AddAttribute
    | RenameAttribute
    | UpdateAttribute
    | RemoveAttribute
    | SetRule
    | RemoveRule
    | SetAutomation
    | RemoveAutomation
    | AddUnique
    | RemoveUnique
    | CreateEnumeration
    | MakeEnumeration
    | RenameEnumeration
    | RemoveEnumeration
    | AddEnumValue
    | RenameEnumValue
    | SetReplaces
    | RemoveEnumValue
    | SetReport
    | RenameReport
    | RemoveReport
    | Reorder,
    Field(discriminator="action"),
]


def apply_operations(document: Document, operations: Iterable[Operation]) -> Document:
    """Raises OperationError, naming the step, if one cannot be applied. Its `fields` hold the reason alone.

    Only the end result has to be valid, so a reference may come before its target. New elements have no uid yet.
    """
    for number, operation in enumerate(operations, start=1):
        try:
            document = operation.apply(document)
        except OperationError as error:
            message = f"Step {number} ({operation.describe()}): {error.message}"
            raise OperationError(message, fields={f"operations.{number - 1}": [error.message]}) from None
    return document


def require_plain_meaning(baseline: Document, result: Document) -> None:
    """Raises OperationError for a result, with all its uids, whose text would be read as something else."""
    if follow_hand_renames(baseline, result) != result:
        raise OperationError(
            "Something is to use a renamed element's old name, in the very words that meant that element before. "
            "That would be read as the renamed one. Publish the rename first, or choose another name."
        )

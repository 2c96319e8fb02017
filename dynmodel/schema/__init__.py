"""The model document and the pure functions on it. Nothing here touches a database or a request."""

from dynmodel.schema.diff import Change, diff
from dynmodel.schema.document import Attribute, Document, Entity, Enumeration, EnumValue, Permissions
from dynmodel.schema.findings import Finding, ModelInvalidError, Severity
from dynmodel.schema.operations import Operation, OperationError, apply_operations
from dynmodel.schema.snapshot import Snapshot
from dynmodel.schema.validation import validate
from dynmodel.schema.yaml_reader import read_yaml
from dynmodel.schema.yaml_writer import write_yaml

__all__ = [
    "Attribute",
    "Change",
    "Document",
    "Entity",
    "EnumValue",
    "Enumeration",
    "Finding",
    "ModelInvalidError",
    "Operation",
    "OperationError",
    "Permissions",
    "Severity",
    "Snapshot",
    "apply_operations",
    "diff",
    "read_yaml",
    "validate",
    "write_yaml",
]

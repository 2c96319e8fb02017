"""The attribute types. Each is one `AttributeType` in a module of this package; see docs/add-a-type.md.

This is no plug-in API: a database that holds a type can be opened only by a release that has it.
"""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Literal

from dynmodel.schema.types.definition import AttributeType

#: People are offered the types in this order, and then those of any other module.
_FIRST_MODULES = ("texts", "numbers", "boolean", "temporal", "links", "file", "structured")


def _find_types() -> dict[str, AttributeType]:
    modules = dict.fromkeys([*_FIRST_MODULES, *sorted(module.name for module in iter_modules(__path__))])
    members = (member for name in modules for member in vars(import_module(f"{__name__}.{name}")).values())
    types: dict[str, AttributeType] = {}
    for member in members:
        if isinstance(member, AttributeType) and types.setdefault(member.name, member) is not member:
            raise TypeError(f"Two attribute types are named {member.name}.")
    return types


TYPES: Mapping[str, AttributeType] = _find_types()

if TYPE_CHECKING:
    TypeName = str
else:
    # Pydantic refuses any other name, and lists these in its JSON schemas.
    TypeName = Literal[tuple(TYPES)]

OPAQUE_TYPES = tuple(name for name, definition in TYPES.items() if definition.is_opaque)
TYPE_OPTIONS = frozenset().union(*(definition.options for definition in TYPES.values()))
#: What a formula attribute cannot have, since it stores nothing.
STORED_OPTIONS = (
    "required",
    "unique",
    "index",
    "default",
    "default_formula",
    "on_save",
    "fill",
    "min",
    "max",
    "pattern",
)

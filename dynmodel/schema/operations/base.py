"""What the operations share: finding an element, and putting another in its place."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pydantic import ConfigDict, ValidationError

from dynmodel.errors import InvalidArgumentError
from dynmodel.schema.diff import flattened, show
from dynmodel.schema.document import Attribute, Document, E, Entity, Enumeration, Label, Part, named
from dynmodel.schema.names import humanise, quote, suggest


class OperationError(InvalidArgumentError):
    """An operation does not fit the document."""


def _require_action(schema: dict[str, Any]) -> None:
    # The default is for Python callers. In JSON, `action` is what tells the operations apart.
    del schema["properties"]["action"]["default"]
    # A server that enforces the schema keeps to its order of keys, and models write `action` first.
    schema["properties"] = {"action": schema["properties"]["action"], **schema["properties"]}
    schema["required"] = ["action", *schema.get("required", ())]


class BaseOperation(Part):
    model_config = ConfigDict(json_schema_extra=_require_action)

    @abstractmethod
    def apply(self, document: Document) -> Document: ...

    @abstractmethod
    def describe(self) -> str:
        """What the operation does, in a line."""


def find(elements: Sequence[E], name: str, kind: str) -> E:
    """`name` may also be `name#uid`. Then the uid decides, and the name only tells apart copies that share it."""
    plain, _, uid = name.rpartition("#")
    if same := [each for each in elements if uid and each.uid == uid and "#" in name]:
        first, *others = [each for each in same if each.name == plain] or same
        if any(each != first for each in others):
            raise OperationError(
                f"More than one {kind} has the uid of {quote(plain)}. Delete a copy's uid in the YAML."
            )
        return first
    if element := named(elements, name):
        return element
    if plain and uid:
        raise OperationError(f"{quote(plain)} is no longer an {kind}.")
    raise OperationError(f"There is no {kind} named {quote(name)}.{suggest(name, [each.name for each in elements])}")


def added(elements: Sequence[E], new: E, kind: str) -> tuple[E, ...]:
    _require_free(elements, new.name, kind)
    return (*elements, new)


def swapped(elements: Sequence[E], old: E, new: E) -> tuple[E, ...]:
    return tuple(new if element is old else element for element in elements)


def without(elements: Sequence[E], old: E) -> tuple[E, ...]:
    return tuple(element for element in elements if element is not old)


def renamed(elements: Sequence[E], name: str, new_name: str, label: Label | None, kind: str) -> tuple[E, ...]:
    """A label that only spelt out the old name follows the new one; any other stays unless `label` is given."""
    old = find(elements, name, kind)
    if new_name != old.name:
        _require_free(without(elements, old), new_name, kind)
    if label is None:
        label = humanise(new_name) if old.label == humanise(old.name) else old.label
    elif label == humanise(new_name) and old.label is None:
        label = None
    return swapped(elements, old, old.replace(name=new_name, label=label))


def has_namesake(elements: Sequence[E], element: E) -> bool:
    """Whether another has the same name. If so, what uses the name stays with that one when `element` gives it up."""
    return named(without(elements, element), element.name) is not None


def _require_free(elements: Sequence[E], name: str, kind: str) -> None:
    if taken := next((each for each in elements if each.name.lower() == name.lower()), None):
        raise OperationError(f"There is already an {kind} named {quote(taken.name)}. Change it, or use another name.")


def with_entity(document: Document, old: Entity, **changes: Any) -> Document:
    return document.replace(entities=swapped(document.entities, old, old.replace(**changes)))


def with_enumeration(document: Document, old: Enumeration, **changes: Any) -> Document:
    return document.replace(enumerations=swapped(document.enumerations, old, old.replace(**changes)))


def updated(element: E, changes: dict[str, Any], cleared: Iterable[str]) -> E:
    try:
        return element.replace(**{**dict.fromkeys(cleared), **changes})
    except ValidationError as error:
        problem = error.errors()[0]
        raise OperationError(f"{' '.join(map(str, problem['loc']))}: {problem['msg']}.") from None


def with_each_attribute(document: Document, change: Callable[[Attribute], Attribute]) -> Document:
    entities = [entity.replace(attributes=[change(each) for each in entity.attributes]) for entity in document.entities]
    return document.replace(entities=entities)


def describe_changes(changes: dict[str, Any], cleared: Sequence[str]) -> str:
    parts = [f"{key} to {show(value)}" for key, value in flattened(changes)] + [
        "the usual history" if key == "history" else f"no {key}" for key in cleared
    ]
    return "; ".join(parts) or "nothing"

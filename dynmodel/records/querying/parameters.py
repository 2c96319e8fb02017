"""Parameters that an attribute may share its name with. It keeps that name as its filter, and `_name` is theirs."""

from collections.abc import Mapping
from typing import Any

from dynmodel.records.filterset import refusal
from dynmodel.storage.classes.entity_class import EntityClass


def parameter_name(entity_class: EntityClass, name: str) -> str:
    """The shortest spelling that reaches the parameter."""
    return f"_{name}" if name in entity_class.fields else name


def take_parameters(
    entity_class: EntityClass, query: Mapping[str, Any], *names: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of `names` that are given, under their plain names, and the rest of the query."""
    taken, rest = {}, dict(query)
    for name in names:
        spellings = [each for each in {parameter_name(entity_class, name), f"_{name}"} if each in rest]
        if len(spellings) > 1:
            raise refusal(name, f"Give it once, as either `{name}` or `_{name}`.")
        if spellings:
            taken[name] = rest.pop(spellings[0])
    return taken, rest


def shadowing_hint(name: str) -> list[str]:
    """For a filter whose value is refused, in case the parameter of that name was meant."""
    is_shared = name in ("where", "expand", "fields", "by", "value")
    return [f"Here `{name}` filters by the attribute of that name. The parameter is `_{name}`."] if is_shared else []


def text_list(parameter: str, given: Any) -> list[str]:
    """One text or several, without the blank ones."""
    texts = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(each, str) for each in texts):
        raise refusal(parameter, "Expected a text, or a list of texts.")
    return [each for each in texts if each.strip()]

"""Finds automations that would set each other off without end. Other loops show only when they run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from dynmodel.schema.automations.parts import Automation, Step
from dynmodel.schema.document import Entity, named
from dynmodel.schema.findings import Finding
from dynmodel.schema.formulas.checking import check_condition, check_formula
from dynmodel.schema.formulas.tree import Call, Constant, Node, Place, Read, operands
from dynmodel.schema.scope import Scope


@dataclass(frozen=True)
class _Vertex:
    title: str
    entity: Entity = field(compare=False)
    automation: Automation = field(compare=False)


def check_loops(scope: Scope) -> Iterator[Finding]:
    """For a document whose automations are valid one by one."""
    vertices = {
        entity.name: [_Vertex(f"{entity.name}.{each.name}", entity, each) for each in entity.automations]
        for entity in scope.document.entities
    }
    sorter = TopologicalSorter[_Vertex]()
    for source in (each for listed in vertices.values() for each in listed):
        for step in source.automation.do:
            for target in vertices.get(step.create or source.entity.name, ()):
                if _always_fires(scope, source, step, target):
                    sorter.add(target, source)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle: list[_Vertex] = error.args[1]
        message = (
            f"Automations would go round without end: {' sets off '.join(each.title for each in cycle)}. "
            "Give one of them a `when` that ends it."
        )
        entity = cycle[0].entity
        position = entity.automations.index(cycle[0].automation)
        yield Finding.about([entity], "AUTOMATION_LOOP", message, "automations", position)


def _always_fires(scope: Scope, source: _Vertex, step: Step, target: _Vertex) -> bool:
    if step.create:
        return target.automation.trigger == "create" and target.automation.when is None
    if not step.set or target.automation.trigger != "change" or target == source:
        return False
    values = {
        name: check_formula(scope, source.entity, text, named(source.entity.all_attributes, name), key="automations")
        for name, text in step.set.items()
    }
    if target.automation.when is None:
        return any(_never_settles(name, formula.tree) for name, formula in values.items())
    # One goes from a state to another, for which the next is waiting.
    had, wanted = (awaited_state(scope, each.entity, each.automation) for each in (source, target))
    if not (had and wanted and had[0] == wanted[0] and had[1] != wanted[1] and had[0] in values):
        return False
    given = unfitted(values[had[0]].tree)
    return isinstance(given, Constant) and given.value == wanted[1]


def _never_settles(name: str, tree: Node) -> bool:
    """Whether the formula gives the attribute a new value each time, as `now()` and `count + 1` do."""
    match unfitted(tree):
        case Call(operation="now"):
            return True
        case Call(operation="add" | "subtract", arguments=[Read() as read, Constant(value=amount)]):
            return bool(amount) and _own_name(read) == name
    return False


def awaited_state(scope: Scope, entity: Entity, automation: Automation) -> tuple[str, Any] | None:
    """The attribute and the value of a `when` such as `status = 'out'`."""
    if automation.when is None:
        return None
    match check_condition(scope, entity, automation.when, key="automations").tree:
        case Call(operation="=", arguments=[Read() as read, Constant(value=value)]) if name := _own_name(read):
            return name, value
    return None


def _own_name(read: Read) -> str | None:
    return read.member.attribute.name if read.place == Place() else None


def unfitted(tree: Node) -> Node:
    """Without the rounding and trimming that make a result fit its attribute."""
    is_fitted = isinstance(tree, Call) and tree.operation in ("fit", "unless_blank")
    return operands(tree)[0] if is_fitted else tree

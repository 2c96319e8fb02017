"""What a member of some groups may do under one document, in a form that can be compared with another document's.

It says the same as `records.access`, which needs a user and the classes of a published version.
"""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cache

from dynmodel.schema.document import Action, Attribute, Entity, group_of
from dynmodel.schema.formulas.checking import Formula, check_formula
from dynmodel.schema.formulas.tree import Call, Constant, EnumName, Given, Node, Read, Rollup, givens, operands, walk
from dynmodel.schema.hosts import is_host
from dynmodel.schema.scope import Member
from dynmodel.storage.layout import Layout

Groups = frozenset[str]


@dataclass(frozen=True)
class Condition:
    """A part of a grant's `where`. Equal ones hold for the same rows, whatever the names in them."""

    meaning: Hashable
    tree: Node = field(compare=False)
    #: For `in_group()`.
    groups: Groups = field(default=frozenset(), compare=False)

    @property
    def is_personal(self) -> bool:
        return bool(givens(self.tree, "user"))

    @property
    def owner(self) -> Read | None:
        """In `owner = user()`, the link to the only user for whom it holds."""
        return compared_with_user(self.tree)


#: The records that meet all of these.
Clause = frozenset[Condition]
#: The records that meet any of these.
Reach = frozenset[Clause]
EVERYTHING: Reach = frozenset([frozenset()])
NOTHING: Reach = frozenset()


def compared_with_user(node: Node) -> Read | None:
    match node:
        case Call(operation="=", arguments=[Read() as link, Given(name="user")] | [Given(name="user"), Read() as link]):
            return link
    return None


def both(first: Reach, second: Reach) -> Reach:
    return frozenset(one | other for one in first for other in second)


def beyond(reach: Reach, other: Reach) -> Reach:
    """The clauses of `reach` that may hold for a record outside `other`. Only the rows can tell whether they do."""
    return frozenset(clause for clause in reach if not any(each <= clause for each in other))


def _split(node: Node, operator: str) -> Iterator[Node]:
    if isinstance(node, Call) and node.operation == operator:
        for argument in node.arguments:
            yield from _split(argument, operator)
    else:
        yield node


class Policy:
    def __init__(self, layout: Layout, rewritten: Collection[str] = ()) -> None:
        """`rewritten` are the uids of the attributes whose values are not the live ones."""
        self.layout, self._rewritten = layout, rewritten
        self.reach = cache(self._reach)
        self.formula = cache(self._formula)

    def _reach(self, name: str, action: Action, groups: Groups) -> Reach:
        entity = self.layout.scope.entity(name)
        assert entity is not None
        clauses: set[Clause] = set()
        for grant in entity.permissions.granting(action):
            if group_of(grant) in groups:
                if isinstance(grant, str):
                    clauses.update(EVERYTHING)
                else:
                    clauses.update(self._clauses(self.layout.grant(name, grant.where), groups))
        reach = EVERYTHING if clauses >= EVERYTHING else frozenset(clauses)
        if action == "delete" and entity.permissions.hides_rows:
            return both(reach, self.reach(name, "view", groups))
        return reach

    def _clauses(self, tree: Node, groups: Groups) -> Iterator[Clause]:
        for alternative in _split(tree, "or"):
            parts = {Condition(self.meaning(each, groups), each, groups) for each in _split(alternative, "and")}
            if not any(each.meaning is False for each in parts):
                yield frozenset(each for each in parts if each.meaning is not True)

    def meaning(self, node: Node, groups: Groups = frozenset()) -> Hashable:
        """The formula in uids and codes, which no rename changes."""
        own: Hashable
        match node:
            case Given(name="in_group", arguments=[Constant(value=group)]):
                return group in groups
            case Constant(value=bool(value)):
                return value
            case Constant(value=value) if node.type.kind == "enum" and value is not None:
                own = self.layout.code(str(node.type.target), value)
            case Constant():
                own = node.value
            case Read():
                own = node.place.row, self._steps(*node.place.via, node.member)
            case Rollup():
                own = node.function, node.row, node.place.row, self._steps(*node.place.via, *node.hops)
            case EnumName():
                own = tuple(self.layout.enum_shape(str(node.value.type.target)).names_by_code.items())
            case Given():
                own = node.name
            case Call():
                own = node.operation
        return type(node).__name__, own, tuple(self.meaning(each, groups) for each in operands(node))

    def _steps(self, *members: Member) -> Hashable:
        return tuple((each.attribute.uid, each.is_reverse, each.attribute.uid in self._rewritten) for each in members)

    def _formula(self, entity: str, attribute: str) -> Formula:
        owner = self.layout.scope.entity(entity)
        assert owner is not None
        found = self.layout.scope.members(owner)[attribute].attribute
        return self.layout.checked(check_formula, owner, found.formula, found, key="formula")

    def may_see(self, entity: Entity, attribute: Attribute, groups: Groups) -> bool:
        permissions = attribute.permissions
        if permissions.view is not None:
            return not groups.isdisjoint(permissions.view + (permissions.change or ()))
        return not (attribute.formula and self.hidden_among(self.formula(entity.name, attribute.name).uses, groups))

    def may_edit(self, entity: Entity, attribute: Attribute, groups: Groups) -> bool:
        allowed = attribute.permissions.change
        is_typed = not (attribute.formula or attribute.on_save)
        return is_typed and self.may_see(entity, attribute, groups) and (allowed is None or bool(groups & set(allowed)))

    def hidden_among(self, members: Collection[Member], groups: Groups) -> list[Entity | Member]:
        """The attributes that are hidden, and the entities that they lead to and that are hidden as a whole."""
        hidden: list[Entity | Member] = []
        for member in sorted(members, key=lambda each: each.identity):
            if (target := self._target(member)) and not self.reach(target.name, "view", groups):
                hidden.append(target)
            elif not self.may_see(member.owner, member.attribute, groups):
                hidden.append(member)
        return hidden

    def partly_hidden(self, members: Collection[Member], groups: Groups) -> list[Entity]:
        """The entities that they lead to, and of which only some rows may be viewed."""
        targets = {target.name: target for target in map(self._target, members) if target}
        return [
            targets[name] for name in sorted(targets) if self.reach(name, "view", groups) not in (EVERYTHING, NOTHING)
        ]

    def _target(self, member: Member) -> Entity | None:
        return self.layout.scope.entity(member.leads_to) if member.leads_to and not is_host(member.leads_to) else None


def rolled_up(tree: Node) -> list[Member]:
    """The lists that a formula runs over, but for those within a formula that has a `view` list of its own."""
    return [hop for each in walk(tree) if isinstance(each, Rollup) and not each.sees_all for hop in each.hops]

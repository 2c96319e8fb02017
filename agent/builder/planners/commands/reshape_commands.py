"""The commands that change where values are kept, and take the values along."""

from collections.abc import Sequence
from typing import Any

import inflection

from agent.builder.planners.commands.automation_commands import read_assignments, split
from agent.builder.planners.commands.entity_commands import EntityCommands
from agent.builder.planners.commands.naming import find, match, type_naming
from agent.builder.planners.commands.syntax import Path, Phrase
from agent.builder.planners.interface import PlannerError
from dynmodel.schema import Attribute, Entity, Permissions
from dynmodel.schema import operations as ops
from dynmodel.schema.document import ACTIONS, Grant
from dynmodel.schema.entity_fill import EntityFill
from dynmodel.schema.formulas.syntax import spell_name
from dynmodel.schema.names import first_free, snake_case
from dynmodel.schema.operations.enumerating import with_texts
from dynmodel.schema.scope import Scope


class ReshapeCommands(EntityCommands):
    def do_turn(self, paths: list[Path], phrase: Phrase) -> None:
        """Texts become links to a list or an enumeration, and a `many` becomes a linking entity."""
        first, _, rest = phrase.text.partition(" ")
        if rest and first.lower() == "enumeration" and not phrase.quoted:
            self._make_enumeration(paths, Phrase(rest))
            return
        is_many = bool(rest) and first.lower() == "many" and not phrase.quoted
        phrase, members = Phrase(rest) if is_many else phrase, [self._member(path) for path in paths]
        if any(attribute.type == "many" for _, attribute in members):
            if len(members) > 1 or is_many:
                raise PlannerError("A `many` turns into an entity of its own, as in: turn Order.tags into Order tag")
            self._make_linking_entity(*members[0], phrase)
            return
        target = match(self.document.entities, phrase) or self._make_list(members, phrase)
        changes = ops.AttributeChanges(type="many" if is_many else "reference", to=target.name, create_missing=True)
        for entity, attribute in members:
            self._apply(ops.UpdateAttribute(entity=entity.name, attribute=attribute.name, changes=changes))

    def do_move(self, phrases: list[Phrase], owner: Phrase, phrase: Phrase) -> None:
        """Out to a new child entity, or up to a parent."""
        source, target = self._entity(owner), match(self.document.entities, phrase)
        moved = [find(source.attributes, each, f"attribute of {source.name}") for each in phrases]
        if computed := next((each for each in moved if each.formula), None):
            raise PlannerError(f"{source.name}.{computed.name} is a formula, so it has no values to move.")
        if target is None:
            self._move_out(source, moved, phrase)
        else:
            self._move_up(source, moved, target)
        for attribute in moved:
            self._apply(ops.RemoveAttribute(entity=source.name, attribute=attribute.name))

    def do_fill(self, phrase: Phrase, path: Path, text: str | None) -> None:
        """Reads `ATTRIBUTE = FORMULA, … [where CONDITION]`."""
        entity = self._entity(phrase)
        source = ".".join(each.name for each in (self._member(path) if path.member else [self._entity(path.owner)]))
        given, *where = split(text or "", r"\swhere\s", once=True)
        keys = {"from": source, "where": where[0] if where else None, "with": given and read_assignments(entity, given)}
        fill = EntityFill.model_validate({key: value for key, value in keys.items() if value})
        self._apply(ops.UpdateEntity(entity=entity.name, fill=fill))

    def do_clear_fill(self, phrase: Phrase) -> None:
        self._apply(ops.UpdateEntity(entity=self._entity(phrase).name, clear=("fill",)))

    def _make_enumeration(self, paths: list[Path], phrase: Phrase) -> None:
        existing = match(self.document.enumerations, phrase)
        name = existing.name if existing else type_naming(phrase)["name"]
        for entity, attribute in map(self._member, paths):
            self._take_values(entity, attribute, name)

    def _take_values(self, entity: Entity, attribute: Attribute, enumeration: str) -> None:
        """The plan does not hold them, since a language model may come to read it."""
        operation = ops.MakeEnumeration(entity=entity.name, attribute=attribute.name, enumeration=enumeration)
        self._apply(*with_texts(self.document, [operation], self.rows.distinct_values))
        self.operations[-1] = operation

    def _make_list(self, members: Sequence[tuple[Entity, Attribute]], phrase: Phrase) -> Entity:
        """Whoever may see one of the texts in every record may see the list."""
        lengths = [attribute.max_length or 0 for _, attribute in members]
        name = Attribute(name="name", type="string", required=True, unique=True)
        name = name.replace(length=max(lengths)) if max(lengths) > (name.max_length or 0) else name
        readers = [
            group
            for entity, attribute in members
            for group in entity.permissions.granting("view")
            if isinstance(group, str) and (attribute.permissions.view is None or group in attribute.permissions.view)
        ]
        sources = [entity for entity, _ in members]
        return self._create(phrase, [name], None, Permissions(view=tuple(dict.fromkeys(readers))), sources)

    def _make_linking_entity(self, entity: Entity, links: Attribute, phrase: Phrase) -> None:
        owner = _parent_link(entity, ())
        stem = snake_case(str(links.to).rpartition(".")[2])
        name = first_free(
            snake_case(inflection.singularize(links.name)) if stem == owner.name else stem, owner.name.__eq__
        )
        end = Attribute(
            name=name, type="reference", to=links.to, required=True, on_delete="cascade", permissions=links.permissions
        )
        fill = {"from": f"{entity.name}.{links.name}", "with": {owner.name: "id", name: spell_name(links.name)}}
        created = self._create(phrase, [owner, end], fill, _for_child(entity), [entity])
        self._apply(ops.AddUnique(entity=created.name, attributes=(owner.name, name)))
        self._apply(ops.RemoveAttribute(entity=entity.name, attribute=links.name))

    def _move_out(self, source: Entity, moved: Sequence[Attribute], phrase: Phrase) -> None:
        link, names = _parent_link(source, moved), {each.name: spell_name(each.name) for each in moved}
        tests = [
            f"count({names[it.name]}) > 0" if it.type == "many" else f"{names[it.name]} is not null" for it in moved
        ]
        fill = {"from": source.name, "where": " or ".join(tests), "with": {link.name: "id", **names}}
        copies = [each.replace(uid="", fill=None, create_missing=False) for each in moved]
        self._create(phrase, [link, *copies], fill, _for_child(source), [source])

    def _move_up(self, child: Entity, moved: Sequence[Attribute], parent: Entity) -> None:
        members = Scope(self.document).members(parent).items()
        lists = [
            name for name, each in members if each.is_reverse and each.owner is child and each.attribute.type != "many"
        ]
        if len(lists) != 1:
            raise PlannerError(
                f"Attributes move out to a new entity, or up along one reference. {parent.name} exists, and "
                f"{child.name} has {'several references' if lists else 'no reference with a name of its own'} to it."
            )
        for attribute in moved:
            path = f"{spell_name(lists[0])}.{spell_name(attribute.name)}"
            fill = path if attribute.type == "many" else f"first({path})"
            # A parent may have no child.
            copy = attribute.replace(uid="", fill=fill, create_missing=False, required=False)
            self._apply(ops.AddAttribute(entity=parent.name, attribute=copy))

    def _create(
        self,
        phrase: Phrase,
        attributes: Sequence[Attribute],
        fill: dict[str, Any] | None,
        permissions: Permissions,
        sources: Sequence[Entity],
    ) -> Entity:
        naming = type_naming(phrase)
        keys = {"entity": naming["name"], "label": naming["label"], "attributes": attributes, "fill": fill}
        self._apply(ops.CreateEntity.model_validate(keys))
        if permissions.groups():
            self._apply(ops.SetPermissions(entity=naming["name"], permissions=permissions))
        if limited := sorted({grant.group for each in sources for grant in each.permissions.limited()}):
            self.answers.append(
                f"Grants with a condition are not copied, so give {', '.join(limited)} access to {naming['name']} "
                "with `allow`."
            )
        return self.document.entities[-1]


def _parent_link(parent: Entity, beside: Sequence[Attribute]) -> Attribute:
    name = first_free(snake_case(parent.name), {each.name for each in beside}.__contains__)
    return Attribute(name=name, type="reference", to=parent.name, required=True, on_delete="cascade", inline=True)


def _for_child(parent: Entity) -> Permissions:
    """Changing the parent used to include setting and emptying these values."""
    plain = {
        action: [it for it in getattr(parent.permissions, action) if not isinstance(it, Grant)] for action in ACTIONS
    }
    adding = list(dict.fromkeys([*plain["add"], *plain["change"]]))
    return Permissions.model_validate(
        plain | {"add": adding, "delete": list(dict.fromkeys([*plain["delete"], *plain["change"]]))}
    )

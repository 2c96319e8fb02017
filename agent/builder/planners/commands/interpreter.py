"""Turns parsed commands into operations. Each command sees the document as the ones before it left it."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import inflection
from pydantic import ValidationError

from agent.builder.planners.commands.naming import find, match, member_naming, type_naming
from agent.builder.planners.commands.reshape_commands import ReshapeCommands
from agent.builder.planners.commands.syntax import Command, Link, Path, Phrase, option_key
from agent.builder.planners.interface import PlannerError
from dynmodel.schema import Attribute, Entity, Enumeration, Permissions
from dynmodel.schema import operations as ops
from dynmodel.schema.diff import summarise
from dynmodel.schema.document import History, grant_in_words, named
from dynmodel.schema.hosts import host_models
from dynmodel.schema.names import loose_key, pascal_case, quote, snake_case, suggest
from dynmodel.schema.operations.enumerating import enum_values, texts_in_rows

Options = list[tuple[str, Any]]

_FLAG_WORDS = ("required", "optional", "unique", "indexed", "inline")
_ENTITY_KEYS = ("label", "plural", "description", "display", "menu", "history", "extends")


class Interpreter(ReshapeCommands):
    """Has one method for each command of the grammar. They raise PlannerError or OperationError."""

    def run(self, command: Command) -> None:
        getattr(self, f"do_{command.verb}")(*command.arguments)

    def do_create_entity(self, phrase: Phrase, attributes: list[tuple[Phrase, Options]] | None) -> None:
        naming = type_naming(phrase)
        built = tuple(self._attribute(naming["name"], *each) for each in attributes or ())
        self._apply(ops.CreateEntity(entity=naming["name"], label=naming["label"], attributes=built))

    def do_extend(self, host: Path, attributes: list[tuple[Phrase, Options]]) -> None:
        label = self._target(host)
        if entity := next((each for each in self.document.entities if each.extends == label), None):
            self.do_add(attributes, Path(Phrase(entity.name)))
            return
        name = f"{label.rpartition('.')[2]}Profile"
        built = tuple(self._attribute(name, *each) for each in attributes)
        self._apply(ops.CreateEntity(entity=name, extends=label, attributes=built))

    def do_create_enumeration(self, phrase: Phrase, values: list[Phrase]) -> None:
        texts = [each.text for each in values]
        self._apply(ops.CreateEnumeration(enumeration=type_naming(phrase)["name"], values=enum_values(texts)))

    def do_add(self, additions: list[tuple[Phrase, Options]], path: Path) -> None:
        owner = self._container(path)
        for phrase, options in additions:
            if isinstance(owner, Entity):
                self._apply(ops.AddAttribute(entity=owner.name, attribute=self._attribute(owner.name, phrase, options)))
            elif options:
                raise PlannerError(f"{owner.name} is a list of values, and a value takes no options in brackets.")
            else:
                (value,) = enum_values([phrase.text])
                self._apply(ops.AddEnumValue(enumeration=owner.name, value=value.name, label=value.label))

    def do_link(self, source: Phrase, target: Path, name: Phrase | None, options: Options | None) -> None:
        link, (first, _, rest) = Link("reference", target), target.owner.text.partition(" ")
        if rest and first.lower() == "many" and not match(self.document.entities, target.owner):
            link = Link("many", Path(Phrase(rest), target.member))
        role = snake_case(self._target(link.target).rpartition(".")[2])
        name = name or Phrase(inflection.pluralize(role) if link.type == "many" else role)
        entity = self._entity(source).name
        attribute = self._attribute(entity, name, [("type", link), *(options or ())])
        self._apply(ops.AddAttribute(entity=entity, attribute=attribute))

    def do_rename(self, path: Path, phrase: Phrase) -> None:
        if report := self._report_at(path):
            self._rename_report(report, phrase)
            return
        owner = self._owner(path.owner)
        naming = member_naming(phrase) if path.member else type_naming(phrase)
        renaming = {"new_name": naming["name"], "label": naming["label"]}
        if path.member and isinstance(owner, Entity):
            self._apply(ops.RenameAttribute(entity=owner.name, attribute=self._member(path)[1].name, **renaming))
        elif path.member and isinstance(owner, Enumeration):
            value = find(owner.values, path.member, f"value of {owner.name}")
            self._apply(ops.RenameEnumValue(enumeration=owner.name, value=value.name, **renaming))
        elif isinstance(owner, Entity):
            self._apply(ops.RenameEntity(entity=owner.name, **renaming))
        else:
            self._apply(ops.RenameEnumeration(enumeration=owner.name, new_name=naming["name"]))

    def do_change(self, path: Path, option: tuple[str, Any]) -> None:
        entity, attribute = self._member(path)
        if option[1] != []:
            self._update(path, [option])
            return
        self._require_values_in_rows(entity, attribute)
        self._take_values(entity, attribute, self._free_enumeration_name(entity.name + pascal_case(attribute.name)))

    def do_make(self, path: Path, *flags: tuple[str, Any]) -> None:
        self._update(path, list(flags))

    def do_set(self, word: str, path: Path, value: str | None) -> None:
        key, owner = option_key(word), self._owner(path.owner)
        if path.member and isinstance(owner, Enumeration) and key == "label" and value:
            name = find(owner.values, path.member, f"value of {owner.name}").name
            self._apply(ops.RenameEnumValue(enumeration=owner.name, value=name, new_name=name, label=value))
        elif not path.member and isinstance(owner, Enumeration) and key == "label" and value:
            self._apply(ops.RenameEnumeration(enumeration=owner.name, new_name=owner.name, label=value))
        elif key == "permissions" and value:
            raise PlannerError("Permissions are given with `allow`, as in: allow Sales to view Customer")
        elif key == "permissions" and not path.member:
            self._apply(ops.SetPermissions(entity=self._entity(path.owner).name, permissions=Permissions()))
        elif path.member and key not in ("plural", "display", "menu", "history", "extends"):
            value = "protect" if value is None and key == "on_delete" else value
            self._update(path, [] if value is None else [(key, value)], clear=[key] if value is None else [])
        elif not path.member and isinstance(owner, Entity) and key in _ENTITY_KEYS:
            if key == "display" and value:
                value = self._member(Path(path.owner, Phrase(value)))[1].name
            change: dict[str, Any] = {"clear": [key]} if value is None else {key: value}
            if key == "menu":
                change = {key: owner.menu.replace(section=value)}
            elif key == "history" and value:
                change = {key: _history(value)}
            self._apply(ops.UpdateEntity.model_validate({"entity": owner.name, **change}))
        else:
            raise PlannerError(f"{'An attribute' if path.member else owner.name} has no {word.lower()} to change.")

    def do_clear(self, word: str, path: Path) -> None:
        self.do_set(word, path, None)

    def do_remove_from(self, phrases: list[Phrase], path: Path) -> None:
        for phrase in phrases:
            owner = self._container(path)
            if isinstance(owner, Entity):
                attribute = find(owner.attributes, phrase, f"attribute of {owner.name}")
                self._apply(ops.RemoveAttribute(entity=owner.name, attribute=attribute.name))
            else:
                value = find(owner.values, phrase, f"value of {owner.name}")
                self._apply(ops.RemoveEnumValue(enumeration=owner.name, value=value.name))

    def do_remove_member(self, path: Path) -> None:
        assert path.member is not None
        self.do_remove_from([path.member], Path(path.owner))

    def do_remove_entity(self, phrase: Phrase) -> None:
        self._apply(ops.RemoveEntity(entity=self._entity(phrase).name))

    def do_remove_enumeration(self, phrase: Phrase) -> None:
        self._apply(ops.RemoveEnumeration(enumeration=find(self.document.enumerations, phrase, "enumeration").name))

    def do_describe(self, phrase: Phrase | None) -> None:
        if phrase is None:
            names = ", ".join(entity.name for entity in self.document.entities)
            self.answers.append(f"The model has these entities: {names}." if names else "The model is empty.")
        elif isinstance(owner := self._owner(phrase), Enumeration):
            self.answers.append(f"{owner.name} is one of {', '.join(value.name for value in owner.values)}.")
        else:
            lines = [f"- {each.name}: {summarise(each)}{self._choices(each)}" for each in owner.all_attributes]
            for unique in owner.unique:
                lines.append(
                    f"- unique by {', '.join(unique.attributes)}" + (f" where {unique.where}" if unique.where else "")
                )
            lines += [f"- rule {rule.name}: {rule.check}" for rule in owner.rules]
            lines += [f"- filled with {owner.fill.describe()}"] if owner.fill else []
            lines += [f"- locked where {owner.locked}"] * bool(owner.locked)
            lines += [f"- {key}: {', '.join(map(grant_in_words, each))}" for key, each in owner.permissions if each]
            lines += self._describe_views(owner) + self._describe_automations(owner)
            self.answers.append("\n".join([f"{owner.name} has {'these' if lines else 'no'} attributes.", *lines]))

    def _choices(self, attribute: Attribute) -> str:
        enumeration = named(self.document.enumerations, attribute.enumeration)
        return f" (one of {', '.join(value.name for value in enumeration.values)})" if enumeration else ""

    def _attribute(self, entity: str, phrase: Phrase, options: Options) -> Attribute:
        naming = member_naming(phrase)
        return Attribute.model_validate({"type": "string", **naming, **self._keys(entity, naming["name"], options)})

    def _update(self, path: Path, options: Options, clear: Sequence[str] = ()) -> None:
        entity, attribute = self._member(path)
        changes = self._keys(entity.name, attribute.name, options, attribute.enumeration)
        update = {"entity": entity.name, "attribute": attribute.name, "changes": changes, "clear": clear}
        self._apply(ops.UpdateAttribute.model_validate(update))

    def _keys(self, entity: str, attribute: str, options: Options, enumeration: str | None = None) -> dict[str, Any]:
        """The attribute's keys for the options. A list of values makes its enumeration on the way."""
        keys: dict[str, Any] = {}
        for key, value in options:
            if keys.setdefault(key, value) != value:
                raise PlannerError(f"{entity}.{attribute} is given two different values for {quote(key)}. Keep one.")
        if isinstance(target := keys.get("type"), Link):
            is_self = not target.target.member and loose_key(target.target.owner.text) == loose_key(entity)
            keys |= {"type": target.type, "to": entity if is_self else self._target(target.target)}
        elif isinstance(target, list):
            enumeration = self._create_enumeration(entity + pascal_case(attribute), target)
            keys |= {"type": "enum", "enumeration": enumeration}
        if "default" in keys and (found := named(self.document.enumerations, enumeration)):
            keys["default"] = find(found.values, Phrase(keys["default"]), f"value of {found.name}").name
        if "on_delete" in keys:
            keys["on_delete"] = option_key(keys["on_delete"])
        return keys

    def _target(self, path: Path) -> str:
        if path.member is None:
            return self._entity(path.owner).name
        typed, labels = f"{path.owner.text}.{path.member.text}", {label.lower(): label for label in host_models()}
        if typed.lower() not in labels:
            raise PlannerError(f"This project has no model {quote(typed)} to link to.{suggest(typed, labels.values())}")
        return labels[typed.lower()]

    def _create_enumeration(self, stem: str, values: list[Phrase]) -> str:
        for value in values:
            if not value.quoted and (value.text.lower() in _FLAG_WORDS or value.text.lower().startswith("default ")):
                raise PlannerError(
                    f"{quote(value.text)} could be a value or an option. Put an option before `one of`, "
                    "and a value in double quotes."
                )
        name = self._free_enumeration_name(stem)
        self._apply(ops.CreateEnumeration(enumeration=name, values=enum_values([value.text for value in values])))
        return name

    def _free_enumeration_name(self, stem: str) -> str:
        taken = {each.name.lower() for each in self.document.enumerations}
        names = (f"{stem}{number if number > 1 else ''}" for number in count(1))
        return next(name for name in names if name.lower() not in taken)

    def _require_values_in_rows(self, entity: Entity, attribute: Attribute) -> None:
        title = f"{entity.name}.{attribute.name}"
        way_out = f"Name the values instead: change {title} to one of first, second"
        try:
            texts = texts_in_rows(entity, attribute, self.rows.distinct_values)
        except ops.OperationError as error:
            raise PlannerError(f"{error.message} {way_out}") from None
        if not texts:
            raise PlannerError(f"No published record has a value for {title}. {way_out}")


def _history(text: str) -> History:
    try:
        return History.model_validate({"keep_days": text.lower().removesuffix("s").removesuffix("day").strip()})
    except ValidationError:
        raise PlannerError("History is kept for 0 to 36500 days, as in: set history of Order to 90 days") from None

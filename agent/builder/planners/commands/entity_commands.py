"""The commands for an entity's rules, unique constraints, views and permissions, and for the order of things."""

from collections.abc import Sequence
from typing import Any

from agent.builder.planners.commands.automation_commands import AutomationCommands
from agent.builder.planners.commands.naming import attribute_names, find, match, member_naming
from agent.builder.planners.commands.syntax import Path, Phrase, option_key
from agent.builder.planners.interface import PlannerError
from dynmodel.schema import Entity, Enumeration
from dynmodel.schema import operations as ops
from dynmodel.schema.document import Grant, Rule, Section, grant_in_words, group_of
from dynmodel.schema.names import loose_key, quote, suggest


class EntityCommands(AutomationCommands):
    def do_set_rule(self, name: Phrase, owner: Phrase, check: str | None = None) -> None:
        entity = self._entity(owner)
        if check is None:
            self._apply(ops.RemoveRule(entity=entity.name, rule=_rule(entity, name).name))
            return
        old = next((rule for rule in entity.rules if loose_key(rule.name) == loose_key(name.text)), None)
        rule = old.name if old else member_naming(name)["name"]
        self._apply(ops.SetRule(entity=entity.name, rule=rule, check=check, message=old.message if old else None))

    def do_set_message(self, path: Path, message: str) -> None:
        assert path.member is not None
        entity = self._entity(path.owner)
        rule = _rule(entity, path.member)
        self._apply(ops.SetRule(entity=entity.name, rule=rule.name, check=rule.check, message=message))

    def do_set_locked(self, owner: Phrase, condition: str | None = None) -> None:
        entity = self._entity(owner).name
        self._apply(ops.UpdateEntity(entity=entity, locked=condition, clear=() if condition else ("locked",)))

    def do_make_unique(self, owner: Phrase, negation: str | None, phrases: list[Phrase], where: str | None) -> None:
        entity = self._entity(owner)
        names = attribute_names(entity, phrases)
        if negation:
            self._apply(ops.RemoveUnique(entity=entity.name, attributes=names))
        else:
            condition = where and where[1:-1].strip()[len("where") :].strip()
            self._apply(ops.AddUnique(entity=entity.name, attributes=names, where=condition))

    def do_make_entity(self, owner: Phrase, negation: str | None, word: str) -> None:
        entity = self._entity(owner)
        if option_key(word) == "hidden":
            self._apply(ops.UpdateEntity(entity=entity.name, menu=entity.menu.replace(hidden=not negation)))
        else:
            self._set_views(entity, read_only=not negation)

    def do_set_list(self, word: str, path: Path, phrases: list[Phrase] | None = None) -> None:
        key, owner = option_key(word), self._owner(path.owner)
        if key == "replaces" and path.member and isinstance(owner, Enumeration):
            value = find(owner.values, path.member, f"value of {owner.name}").name
            texts = tuple(each.text for each in phrases or ())
            self._apply(ops.SetReplaces(enumeration=owner.name, value=value, replaces=texts))
        elif key in ("columns", "ordering") and path.member and isinstance(owner, Entity):
            self._change_saved_view(path, key, phrases or ())
        elif key == "replaces" or path.member or not isinstance(owner, Entity):
            holder = "a value of an enumeration" if key == "replaces" else "an entity"
            raise PlannerError(f"Only {holder} has {word.lower()}.")
        elif key == "read_only":
            self._set_views(owner, form=owner.views.form.replace(read_only=attribute_names(owner, phrases or ())))
        else:
            self._set_views(owner, list=owner.views.list.replace(**{key: phrases and attribute_names(owner, phrases)}))

    def do_set_section(self, label: Phrase, owner: Phrase, phrases: Sequence[Phrase] = ()) -> None:
        entity = self._entity(owner)
        names, sections = attribute_names(entity, phrases), list(entity.views.form.sections)
        labels = [loose_key(str(each.label)) for each in sections]
        if loose_key(label.text) not in labels:
            if not names:
                raise PlannerError(f"{entity.name} has no section {quote(label.text)}.")
            sections, labels = [*sections, Section(label=label.text, attributes=())], [*labels, loose_key(label.text)]
        moved = [
            each.replace(
                attributes=names if key == loose_key(label.text) else [n for n in each.attributes if n not in names]
            )
            for each, key in zip(sections, labels, strict=True)
        ]
        self._set_views(entity, form=entity.views.form.replace(sections=[each for each in moved if each.attributes]))

    def do_merge(self, old: Phrase, heir: Phrase, path: Path) -> None:
        owner = self._container(path)
        if not isinstance(owner, Enumeration):
            raise PlannerError(f"Only the values of an enumeration can be merged, and {owner.name} is an entity.")
        value, into = (find(owner.values, each, f"value of {owner.name}").name for each in (old, heir))
        self._apply(ops.RemoveEnumValue(enumeration=owner.name, value=value, merge_into=into))

    def do_reorder(self, path: Path, phrases: list[Phrase]) -> None:
        words = "" if path.member or path.owner.quoted else path.owner.text.lower()
        owner: Any
        if words == "reports" and not match(self.document.entities, path.owner):
            names = [report.name if (report := self._report(each)) else each.text for each in phrases]
            self._apply(ops.Reorder(parts="reports", names=tuple(names)))
            return
        if words in ("entities", "enumerations"):
            parts, owner = words, self.document
        elif words.startswith("rules of "):
            parts, owner = "rules", self._entity(Phrase(words.removeprefix("rules of ")))
        else:
            owner = self._container(path)
            parts = "attributes" if isinstance(owner, Entity) else "values"
        found = [
            _rule(owner, each) if parts == "rules" else find(getattr(owner, parts), each, "element") for each in phrases
        ]
        keys = {"parts": parts, "owner": getattr(owner, "name", None), "names": [each.name for each in found]}
        self._apply(ops.Reorder.model_validate(keys))

    def do_allow(self, group: Phrase, actions: list[str], path: Path, granted: bool = True, where: str = "") -> None:
        entity, attribute = self._member(path) if path.member else (self._entity(path.owner), None)
        if attribute and not {"view", "change"}.issuperset(actions):
            raise PlannerError("An attribute has permissions to view and to change only.")
        if attribute and where:
            raise PlannerError("Only the permissions of an entity take a `where`, and not those of an attribute.")
        changes = {}
        for action in actions:
            groups = getattr((attribute or entity).permissions, action)
            if groups is None:
                # Nothing narrows it yet: the first `allow` does so to one group, and a `forbid` to all the others.
                groups = () if granted else sorted(entity.permissions.groups())
            others = [name for name in groups if group_of(name).casefold() != group.text.casefold()]
            changes[action] = _with_grant(entity, action, groups, group.text, where) if granted else others
        viewers = changes.get("change", entity.permissions.change)
        if where and "view" in actions and any(str(each).casefold() == group.text.casefold() for each in viewers):
            raise PlannerError(
                f"{group.text} may change all records of {entity.name}, and so would still view them all. "
                f"Limit both: allow {group.text} to view, change {entity.name} where {where}"
            )
        if attribute:
            narrowed = ops.AttributeChanges(permissions=attribute.permissions.replace(**changes))
            self._apply(ops.UpdateAttribute(entity=entity.name, attribute=attribute.name, changes=narrowed))
        else:
            self._apply(ops.SetPermissions(entity=entity.name, permissions=entity.permissions.replace(**changes)))

    def do_allow_where(self, group: Phrase, actions: list[str], path: Path, where: str) -> None:
        self.do_allow(group, actions, path, where=where.strip())

    def do_forbid(self, group: Phrase, actions: list[str], path: Path) -> None:
        self.do_allow(group, actions, path, granted=False)

    def _set_views(self, entity: Entity, **changes: Any) -> None:
        self._apply(ops.SetViews(entity=entity.name, views=entity.views.replace(**changes)))


def _with_grant(
    entity: Entity, action: str, grants: Sequence[str | Grant], group: str, where: str
) -> list[str | Grant]:
    """A `where` narrows a plain grant. One that is there already is never dropped or added to."""
    own = [each for each in grants if group_of(each).casefold() == group.casefold()]
    name = group_of(own[0]) if own else group
    new = Grant(group=name, where=where) if where else name
    if own in ([], [name]):
        return [new if each == name else each for each in grants] if own else [*grants, new]
    if new not in own:
        raise PlannerError(
            f"The permission to {action} {entity.name} is already given to {', '.join(map(grant_in_words, own))}. "
            f"To replace that, put this first: forbid {name} to {action} {entity.name}"
        )
    return list(grants)


def _rule(entity: Entity, phrase: Phrase) -> Rule:
    if rule := next((each for each in entity.rules if loose_key(each.name) == loose_key(phrase.text)), None):
        return rule
    choices = suggest(phrase.text, [each.name for each in entity.rules])
    raise PlannerError(f"{entity.name} has no rule named {quote(phrase.text)}.{choices}")

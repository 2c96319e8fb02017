"""The model document as frozen values. Only its structure is checked here; `validation` checks its sense."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar

import inflection
from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator
from pydantic.json_schema import SkipJsonSchema

from dynmodel.schema.automations.parts import Automation
from dynmodel.schema.entity_fill import EntityFill
from dynmodel.schema.names import humanise, snake_case, without_id
from dynmodel.schema.notation.formats import DateOrder, DecimalMark
from dynmodel.schema.parsing import parse_json, storable
from dynmodel.schema.parts import Label as Label
from dynmodel.schema.parts import Part as Part
from dynmodel.schema.parts import Path as Path
from dynmodel.schema.parts import Text as Text
from dynmodel.schema.parts import best_language as best_language
from dynmodel.schema.parts import translated as translated
from dynmodel.schema.reports import Report
from dynmodel.schema.types import TYPES, TypeName
from dynmodel.schema.types.definition import AttributeType
from dynmodel.schema.types.numbers import DEFAULT_DIGITS, DEFAULT_PLACES
from dynmodel.schema.views import FormView as FormView
from dynmodel.schema.views import ListView as ListView
from dynmodel.schema.views import Section as Section
from dynmodel.schema.views import Views as Views

MAX_KEEP_DAYS = 36_500

#: A default or a bound. Text is a valid spelling for every type, and the only one that a language model is shown.
Value = Annotated[Any, WithJsonSchema({"type": "string"})]
OnDelete = Literal["protect", "cascade", "set_null"]
Accept = Literal["image"]
Action = Literal["view", "add", "change", "delete"]


class Element(Part):
    """Something with an identity: the same uid under a new name is a rename. The uid is empty until assigned."""

    name: Text
    uid: SkipJsonSchema[Text] = ""
    label: Label | None = None

    def label_in(self, language: str = "en") -> str:
        return translated(self.label, language) if self.label else humanise(self.name)


E = TypeVar("E", bound=Element)


def named(elements: Iterable[E], name: str | None) -> E | None:
    return next((element for element in elements if element.name == name), None)


class EnumValue(Element):
    #: Names of removed values, and texts, that become this value when an attribute is converted.
    replaces: tuple[Text, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data


class Enumeration(Element):
    values: tuple[EnumValue, ...] = ()


def _check_plain_group(group: Any) -> Any:
    if isinstance(group, dict):
        raise ValueError("Expected a group's name. Only an entity's permissions take a `where`.")
    return group


GroupName = Annotated[Text, BeforeValidator(_check_plain_group)]


class AttributePermissions(Part):
    """Narrows what the entity's permissions allow. A list that is left out narrows nothing."""

    view: tuple[GroupName, ...] | None = None
    change: tuple[GroupName, ...] | None = None


class Attribute(Element):
    type: TypeName
    description: Text | None = None
    to: Text | None = None
    reverse: Text | None = None
    on_delete: OnDelete = "protect"
    inline: bool = False
    enumeration: Text | None = None
    length: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    digits: Annotated[int, Field(ge=1, le=38)] | None = None
    places: Annotated[int, Field(ge=0, le=38)] | None = None
    #: Shown with a number, such as `EUR` or `kg`. It changes no value.
    unit: Text | None = None
    #: What a file's content must be.
    accept: Accept | None = None
    min: Value = None
    max: Value = None
    pattern: Text | None = None
    required: bool = False
    unique: bool = False
    index: bool = False
    default: Value = None
    default_formula: Text | None = None
    formula: Text | None = None
    on_save: Text | None = None
    fill: Text | None = None
    #: Lets a conversion or a fill create the records that no display value matches.
    create_missing: bool = False
    #: How a conversion or a fill reads texts. Without them, the texts themselves must show it.
    date_order: DateOrder | None = None
    decimal_mark: DecimalMark | None = None
    permissions: AttributePermissions = AttributePermissions()

    @model_validator(mode="before")
    @classmethod
    def _spell_values_one_way(cls, data: Any) -> Any:
        """Makes `default: 5` and `default: "5"` the same document. What does not parse is left for validation."""
        if not isinstance(data, dict):
            return data
        data = dict(data)
        definition = TYPES.get(name) if isinstance(name := data.get("type"), str) else None
        for key in ("default", "min", "max", "pattern", "default_formula", "formula", "on_save", "fill", "unit"):
            if data.get(key) == "":
                data[key] = None
        for key in ("default", "min", "max"):
            if definition and data.get(key) is not None:
                with suppress(ValueError):
                    data[key] = definition.dump(definition.parse(data[key]))
                data[key] = parse_json(data[key])
        return data

    def label_in(self, language: str = "en") -> str:
        label = super().label_in(language)
        return without_id(label) if self.to and not self.label else label

    @property
    def definition(self) -> AttributeType:
        return TYPES[self.type]

    @property
    def max_length(self) -> int | None:
        return self.length or self.definition.default_length

    @property
    def precision(self) -> tuple[int, int]:
        """A decimal's total digits, and how many of them follow the point."""
        return self.digits or DEFAULT_DIGITS, DEFAULT_PLACES if self.places is None else self.places


class Grant(Part):
    """A group, limited to the records for which `where` holds."""

    group: Text
    where: Text


def _read_grant(grant: Any) -> Any:
    """Chooses between the two forms, so that an error is told once and at its own key."""
    if isinstance(grant, str | Grant):
        return storable(grant) if isinstance(grant, str) else grant
    if not isinstance(grant, dict):
        raise ValueError('Expected a group\'s name, or a grant such as {group: Sales, where: "owner = user()"}.')
    if grant.keys() <= {"group", "where"} and grant.get("where") in (None, ""):
        return Grant.model_validate({**grant, "where": ""}).group
    return Grant.model_validate(grant)


Grants = tuple[Annotated[Text | Grant, BeforeValidator(_read_grant)], ...]
ACTIONS: tuple[Action, ...] = ("view", "add", "change", "delete")


def group_of(grant: str | Grant) -> str:
    return grant if isinstance(grant, str) else grant.group


def grant_in_words(grant: str | Grant) -> str:
    return grant if isinstance(grant, str) else f"{grant.group} (where {grant.where})"


class Permissions(Part):
    """The Django groups that may do each thing: by name for all records, or as a grant for some."""

    view: Grants = ()
    add: Grants = ()
    change: Grants = ()
    delete: Grants = ()

    def groups(self) -> set[str]:
        return set(map(group_of, (*self.view, *self.add, *self.change, *self.delete)))

    def granting(self, action: Action) -> tuple[str | Grant, ...]:
        """Whoever may change a record may view it, as elsewhere in Django."""
        return (*getattr(self, action), *(self.change if action == "view" else ()))

    def limited(self) -> list[Grant]:
        """The grants that have a `where`."""
        return [each for action in ACTIONS for each in getattr(self, action) if isinstance(each, Grant)]

    @property
    def hides_rows(self) -> bool:
        return any(isinstance(grant, Grant) for grant in self.granting("view"))


class Unique(Part):
    attributes: tuple[Text, ...]
    where: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, data: Any) -> Any:
        return {"attributes": data} if isinstance(data, list) else data


class Rule(Part):
    name: Text
    check: Text
    message: Label | None = None

    def message_in(self, language: str = "en") -> str:
        return translated(self.message, language) if self.message else f"This breaks the rule {self.name}."


def _check_not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Expected a number of days.")
    return value


class History(Part):
    #: How long the change log keeps a change. With 0 it notes who changed what, and no value.
    keep_days: Annotated[int, Field(ge=0, le=MAX_KEEP_DAYS), BeforeValidator(_check_not_boolean)] = 365


class Menu(Part):
    section: Label | None = None
    hidden: bool = False


@lru_cache(maxsize=1024)
def _host_link(entity_uid: str, host: str) -> Attribute:
    name = snake_case(host.rpartition(".")[2]) or "host"
    uid = f"{entity_uid}@{host}"
    return Attribute(name=name, uid=uid, type="reference", to=host, on_delete="cascade", required=True, unique=True)


#: The admin's menu asks for every entity's plural on every page.
_pluralize = lru_cache(maxsize=4096)(inflection.pluralize)


class Entity(Element):
    plural: Label | None = None
    description: Text | None = None
    extends: Text | None = None
    display: Text | None = None
    attributes: tuple[Attribute, ...] = ()
    fill: EntityFill | None = None
    unique: tuple[Unique, ...] = ()
    rules: tuple[Rule, ...] = ()
    locked: Text | None = None
    permissions: Permissions = Permissions()
    history: History = History()
    views: Views = Views()
    menu: Menu = Menu()
    automations: tuple[Automation, ...] = ()

    @property
    def host_link(self) -> Attribute | None:
        """The reference that `extends` implies: `user` for `auth.User`."""
        return _host_link(self.uid, self.extends) if self.extends else None

    @property
    def all_attributes(self) -> tuple[Attribute, ...]:
        return (link, *self.attributes) if (link := self.host_link) else self.attributes

    def groups(self) -> set[str]:
        lists = (names for each in self.attributes for names in (each.permissions.view, each.permissions.change))
        return self.permissions.groups().union(*filter(None, lists), *(each.groups for each in self.automations))

    def plural_in(self, language: str = "en") -> str:
        if self.plural:
            return translated(self.plural, language)
        label = self.label_in(language)
        # English plural rules would garble a label that is written in another language.
        return _pluralize(label) if label.isascii() and label == self.label_in("en") else label

    @property
    def display_attribute(self) -> Attribute | None:
        """The attribute that names a record: `display`, else `name` or `title`, else the first short text."""
        if self.display:
            return named(self.attributes, self.display)
        texts = [attribute for attribute in self.attributes if attribute.type in ("string", "email")]
        return named(texts, "name") or named(texts, "title") or next(iter(texts), None)


class Document(Part):
    format: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)] = 1
    enumerations: tuple[Enumeration, ...] = ()
    entities: tuple[Entity, ...] = ()
    reports: tuple[Report, ...] = ()

    def attributes(self) -> Iterator[tuple[Entity, Attribute]]:
        return ((entity, attribute) for entity in self.entities for attribute in entity.all_attributes)

    def elements(self) -> Iterator[tuple[Path, Element]]:
        for position, enumeration in enumerate(self.enumerations):
            yield ("enumerations", position), enumeration
            for index, value in enumerate(enumeration.values):
                yield ("enumerations", position, "values", index), value
        for position, entity in enumerate(self.entities):
            yield ("entities", position), entity
            for index, attribute in enumerate(entity.attributes):
                yield ("entities", position, "attributes", index), attribute

    def labels(self) -> Iterator[str | dict[str, str] | None]:
        """Every text that may have translations."""
        yield from (element.label for _, element in self.elements())
        for entity in self.entities:
            yield from (entity.plural, entity.menu.section)
            yield from (rule.message for rule in entity.rules)
            yield from (automation.label for automation in entity.automations)
            yield from (section.label for section in entity.views.form.sections)
            yield from (view.label for view in entity.views.list.saved)
        yield from (report.label for report in self.reports)

    def uids(self) -> set[str]:
        return {element.uid for _, element in self.elements() if element.uid}

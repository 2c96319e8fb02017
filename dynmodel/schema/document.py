"""The model document as frozen values. Only its structure is checked here; `validation` checks its sense."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, TypeVar

import inflection
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from dynmodel.schema.names import humanise, snake_case
from dynmodel.schema.parsing import parse_json, parse_text, storable
from dynmodel.schema.types import TYPES, TypeName
from dynmodel.schema.types.definition import AttributeType
from dynmodel.schema.types.numbers import DEFAULT_DIGITS, DEFAULT_PLACES


def _check_label(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict) and value and all(isinstance(text, str) for text in value.values()):
        return {parse_text(language): storable(value[language]) for language in sorted(value)}
    raise ValueError("Expected text, or a map from language to text.")


MAX_KEEP_DAYS = 36_500

Text = Annotated[str, AfterValidator(storable)]
Label = Annotated[str | dict[str, str], BeforeValidator(_check_label)]
#: A default or a bound. Text is a valid spelling for every type, and the only one that a language model is shown.
Value = Annotated[Any, WithJsonSchema({"type": "string"})]
OnDelete = Literal["protect", "cascade", "set_null"]
Action = Literal["view", "add", "change", "delete"]
#: Where something stands in the document, such as `("entities", 0, "attributes", 2, "to")`.
Path = tuple[str | int, ...]


def translated(label: str | dict[str, str], language: str) -> str:
    return label if isinstance(label, str) else label[best_language(label, language)]


def best_language(offered: Iterable[str], language: str) -> str:
    """Which of a label's languages a reader of `language` is shown."""
    keys = {key.lower().replace("_", "-"): key for key in offered}
    general = language.lower().partition("-")[0]
    regional = (key for key in keys if key.startswith(f"{general}-"))
    return next(keys[key] for key in (language.lower(), general, *regional, "en", *keys) if key in keys)


class Part(BaseModel):
    """Base of everything in a document or an operation. A key that is null counts as left out."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}

    def replace(self, **changes: Any) -> Self:
        return type(self).model_validate({**dict(self), **changes})

    def as_json(self) -> dict[str, Any]:
        """The keys that differ from their defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)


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
    permissions: AttributePermissions = AttributePermissions()

    @model_validator(mode="before")
    @classmethod
    def _spell_values_one_way(cls, data: Any) -> Any:
        """Makes `default: 5` and `default: "5"` the same document. What does not parse is left for validation."""
        if not isinstance(data, dict):
            return data
        data = dict(data)
        definition = next((found for name, found in TYPES.items() if name == data.get("type")), None)
        for key in ("default", "min", "max", "pattern", "default_formula", "formula", "on_save", "fill"):
            if data.get(key) == "":
                data[key] = None
        for key in ("default", "min", "max"):
            if definition and data.get(key) is not None:
                with suppress(ValueError):
                    data[key] = definition.dump(definition.parse(data[key]))
                data[key] = parse_json(data[key])
        return data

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


class ListView(Part):
    columns: tuple[Text, ...] | None = None
    filters: tuple[Text, ...] | None = None
    search: tuple[Text, ...] | None = None
    #: A `-` before a name sorts downwards.
    ordering: tuple[Text, ...] | None = None


class Section(Part):
    label: Label | None = None
    attributes: tuple[Text, ...]


class FormView(Part):
    sections: tuple[Section, ...] = ()
    read_only: tuple[Text, ...] = ()


class Views(Part):
    list: ListView = ListView()
    form: FormView = FormView()
    read_only: bool = False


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


class Entity(Element):
    plural: Label | None = None
    description: Text | None = None
    extends: Text | None = None
    display: Text | None = None
    attributes: tuple[Attribute, ...] = ()
    unique: tuple[Unique, ...] = ()
    rules: tuple[Rule, ...] = ()
    locked: Text | None = None
    permissions: Permissions = Permissions()
    history: History = History()
    views: Views = Views()
    menu: Menu = Menu()

    @property
    def host_link(self) -> Attribute | None:
        """The reference that `extends` implies: `user` for `auth.User`."""
        return _host_link(self.uid, self.extends) if self.extends else None

    @property
    def all_attributes(self) -> tuple[Attribute, ...]:
        return (link, *self.attributes) if (link := self.host_link) else self.attributes

    def groups(self) -> set[str]:
        lists = (names for each in self.attributes for names in (each.permissions.view, each.permissions.change))
        return self.permissions.groups().union(*filter(None, lists))

    def plural_in(self, language: str = "en") -> str:
        if self.plural:
            return translated(self.plural, language)
        label = self.label_in(language)
        # English plural rules would garble a label that is written in another language.
        return inflection.pluralize(label) if label.isascii() and label == self.label_in("en") else label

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
            yield from (section.label for section in entity.views.form.sections)

    def uids(self) -> set[str]:
        return {element.uid for _, element in self.elements() if element.uid}

"""The schemas of one entity's records. They name no attribute or entity that is hidden from the caller."""

from typing import Any

from dynmodel.api.openapi.actions import BINARY, Action
from dynmodel.api.openapi.attributes import SCHEMAS_BY_TYPE, read_value, single_value, written_value
from dynmodel.api.openapi.shapes import SCHEMAS, Schema, list_of, object_of
from dynmodel.records.access import Access
from dynmodel.records.link_keys import key_attributes
from dynmodel.records.users import may_pick_users
from dynmodel.schema import Attribute
from dynmodel.schema.document import Action as Right
from dynmodel.schema.values import ValueRules
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass

INTEGER, TEXT, BOOLEAN = SCHEMAS_BY_TYPE["integer"], SCHEMAS_BY_TYPE["text"], SCHEMAS_BY_TYPE["boolean"]
ID = {**INTEGER, "minimum": 1}
#: The variable in the address of one record.
KEY = {"id": ID}
_SCALAR = {"type": ["string", "number", "boolean", "null"]}
_SELECTION = {"description": "A record less what `fields` leaves out, with a record for each link in `expand`."}
_ONE_KEY = {"description": "One unique attribute, which finds the record.", "minProperties": 1, "maxProperties": 1}


class EntityDescription:
    def __init__(self, entity_class: EntityClass, access: Access) -> None:
        self.entity_class, self.access = entity_class, access
        self.entity, self.name = entity_class.entity, entity_class.entity.name
        self.heading = f"data/{self.name}"
        self.visible = access.visible(entity_class)
        self.keys = _visible_keys(entity_class, access)
        self.editable = {name: each for name, each in self.visible.items() if access.may_edit(each)}

    def may(self, right: Right) -> bool:
        return self.access.may(right, self.entity)

    def action(self, verb: str, summary: str, answers: dict[int, Any], body: Any = None, **more: Any) -> Action:
        return Action(f"{self.name}.{verb}", summary, answers, body, **more)

    def ref(self, variant: str = "") -> Schema:
        return {"$ref": f"{SCHEMAS}{self.name}.{variant}".rstrip(".")}

    def components(self) -> dict[str, Schema]:
        """No entity has a dot in its name, so none of these names can be another's. The document drops unused ones."""
        read = {"id": {**ID, "readOnly": True}}
        read |= {name: read_value(each.rules, self._target(each)) for name, each in self.visible.items()}
        selected = read | {
            name: read_value(each.rules, target, {"$ref": f"{SCHEMAS}{target}.selection"})
            for name, each in self.visible.items()
            if (target := self._target(each)) in self.access.state.classes
        }
        # A client is often generated once and then used with several people's tokens.
        shown_to_all = ["id", *(name for name, each in self.visible.items() if _is_shown_to_all(each.attribute))]
        written = {
            name: written_value(each.rules, self._target(each), self._link_key(each))
            for name, each in self.editable.items()
        }
        keys = {name: single_value(each.rules) for name, each in self.keys.items()}
        needed = [name for name, each in self.editable.items() if _is_needed(each.attribute)]
        page = {"count": INTEGER, "page": INTEGER, "size": INTEGER, "results": list_of(self.ref("selection"))}
        description = {"description": self.entity.description} if self.entity.description else {}
        return {
            self.name: object_of(read, shown_to_all) | description,
            f"{self.name}.selection": object_of(selected, ["id"]) | _SELECTION,
            f"{self.name}.page": object_of(page, list(page)),
            f"{self.name}.summary": object_of(page | {"results": list_of(self.ref("group"))}, list(page)),
            f"{self.name}.group": object_of({"by": list_of(_SCALAR), "values": list_of(_SCALAR)}, ["by", "values"]),
            f"{self.name}.input": object_of(written, needed),
            f"{self.name}.changes": object_of(written),
            f"{self.name}.update": object_of(KEY | written, ["id"]),
            f"{self.name}.key": object_of(keys) | _ONE_KEY,
            f"{self.name}.form": object_of({name: _in_a_form(each.rules) for name, each in self.editable.items()}),
        }

    def _target(self, field: AttributeField) -> str | None:
        """What a link leads to, if the caller may know."""
        target = field.attribute.to
        return target if target and self.access.may_browse(target) else None

    def _link_key(self, field: AttributeField) -> Schema | None:
        target = field.attribute.to
        if entity_class := self.access.state.classes.get(str(target)):
            is_findable = self._target(field) and _visible_keys(entity_class, self.access)
            return {"$ref": f"{SCHEMAS}{target}.key"} if is_findable else None
        if target and (self._target(field) or may_pick_users(self.access, field)):
            return {"type": "object", "additionalProperties": True} | _ONE_KEY
        return None


def _visible_keys(entity_class: EntityClass, access: Access) -> dict[str, AttributeField]:
    return {name: each for name, each in key_attributes(entity_class).items() if access.may_see(each)}


def _is_shown_to_all(attribute: Attribute) -> bool:
    return not attribute.formula and attribute.permissions.view is None


def _is_needed(attribute: Attribute) -> bool:
    return attribute.required and attribute.default is None and attribute.default_formula is None


def _in_a_form(rules: ValueRules) -> Schema:
    if rules.attribute.type == "file":
        return BINARY
    if rules.attribute.type == "json":
        return {**TEXT, "contentMediaType": "application/json"}
    return list_of(single_value(rules)) if rules.attribute.type == "many" else single_value(rules)

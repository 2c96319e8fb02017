"""A form that was opened before a publish and sent after it.

Its input is read by the names and types that the attributes had then. What the user touched is put in today's terms, or
is quoted back to them where it has no place any more.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, HttpResponseNotFound, HttpResponseRedirect
from django.utils.text import capfirst
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _

from dynmodel.admin.edits import SHOWN_INPUT, Sent, read_shown, read_texts
from dynmodel.errors import NotFoundError
from dynmodel.records.access import Access
from dynmodel.records.names import display_texts, keys_named, record_names
from dynmodel.records.queries import is_record_id
from dynmodel.records.users import may_pick_users
from dynmodel.records.wording.display import link_names
from dynmodel.schema.document import Attribute, Document, Entity, EnumValue, named
from dynmodel.schema.values import ValueRules
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.classes.python_names import python_names
from dynmodel.storage.state import ModelState, get_version

VERSION_INPUT = "_model_version"
ENTITY_INPUT = "_entity"
MODEL_CHANGED = gettext_lazy(
    "The model changed while this form was open, so nothing is saved yet. Check it and save again."
)
_BOOLEANS = {"on": "true", "true": "true", "false": "false", "unknown": ""}


def follow_rename(request: HttpRequest, data: Any, prefix: str, state: ModelState) -> HttpResponse | None:
    """Sends the form on, input and all, if its entity is no longer at the address that it was posted to."""
    if ENTITY_INPUT not in data:
        return None
    entity = next((each for each in state.document.entities if each.uid == data[ENTITY_INPUT]), None)
    if entity is None:
        message = _("This entity was removed while the form was open. Nothing was saved; go back to see your input.")
        return HttpResponseNotFound(message, content_type="text/plain; charset=utf-8")
    name, rest = request.get_full_path().removeprefix(prefix).partition("/")[::2]
    if name == entity.name.lower():
        return None
    return HttpResponseRedirect(f"{prefix}{entity.name.lower()}/{rest}", preserve_request=True)


def inline_prefix(entity: Entity, link: Attribute) -> str:
    """The same in every version, so that a form from before a rename still finds its records."""
    return f"dyn{sha256(f'{entity.uid}/{link.uid}'.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class OpenedModel:
    """The version of the model on which a form was opened, for the user who sends it."""

    document: Document
    number: int
    access: Access

    @classmethod
    def of(cls, request: HttpRequest, access: Access) -> "OpenedModel":
        if "dynmodel_opened" not in vars(request):
            opened = cls(access.state.document, access.state.number, access)
            try:
                if (version_id := UUID(request.POST.get(VERSION_INPUT, ""))) != access.state.version_id:
                    version = get_version(version_id)
                    opened = cls(version.read(), version.number, access)
            except (ValueError, NotFoundError):
                pass
            vars(request)["dynmodel_opened"] = opened
        return vars(request)["dynmodel_opened"]  # type: ignore[no-any-return]

    @property
    def is_live(self) -> bool:
        return self.number == self.access.state.number

    def entity(self, entity_class: EntityClass) -> Entity:
        uid = entity_class.entity.uid
        return next((each for each in self.document.entities if each.uid == uid), entity_class.entity)

    def has_changed(self, entity_class: EntityClass) -> bool:
        today = entity_class.entity, self.access.state.document.enumerations
        return not self.is_live and (self.entity(entity_class), self.document.enumerations) != today

    def inlines(self) -> dict[str, Entity]:
        """By prefix: the entities whose rows a form may have held."""
        return {inline_prefix(e, each): e for e in self.document.entities for each in e.all_attributes if each.to}

    def read(self, entity: Entity, data: Any, files: Any, prefix: str | None = None) -> dict[str, Sent]:
        """By uid: the fields that the form had. A new row of an inline showed what the inline's blank row did."""
        start = f"{prefix}-" if prefix else ""
        told = data.get(start + SHOWN_INPUT, data.get(f"{prefix.rpartition('-')[0]}-{SHOWN_INPUT}") if prefix else None)
        shown, names, found = None if told is None else read_shown(told), self._names.get(entity.uid, {}), {}
        for each in entity.all_attributes:
            if each.uid in names and not each.formula and (shown is None or each.uid in shown):
                name = start + names[each.uid]
                texts, upload = read_texts(data, name, each), files.get(name) if each.type == "file" else None
                choice = data.get(f"{name}-choice", "")
                found[each.uid] = Sent(each, texts, upload, f"{name}-clear" in data, choice, shown and shown[each.uid])  # type: ignore[arg-type]
        return found

    def is_alike(self, old: Attribute, field: AttributeField) -> bool:
        """Whether the same input means the same today."""
        new = field.attribute
        if old.type == "boolean" and old.required != new.required:
            return False
        return old.type == new.type and old.type != "enum" and self._target(old) == new.to

    def translate(self, sent: Sent, field: AttributeField) -> list[str] | None:
        """The input as today's field takes it. None if it has no such value."""
        old, new = sent.attribute, field.attribute
        if self.is_live or self.is_alike(old, field):
            return sent.texts
        if "file" in (old.type, new.type):
            return None if sent.upload or any(sent.texts) else []
        if new.to and self._target(old) == new.to:
            keys = list(filter(None, sent.texts))
            return keys if field.is_many or len(keys) < 2 else None
        if not (text := self._as_text(sent)):
            return []
        if new.to:
            return self._keys(text, old, field)
        if new.type == "enum":
            choice = self._choice(old, text)
            if same := next((value for value in field.rules.choices if choice and value.uid == choice.uid), None):
                return [same.name]
            shape = field.layout.shape(new)
            return [shape.names_by_code[code]] if (code := shape.code_for(text)) else None
        if new.type == "boolean":
            try:
                return ["true" if field.rules.parse(text) else "false"]
            except ValueError:
                return None
        if new.type == "datetime":
            day, time = text.partition(" ")[::2]
            return [day, time or "00:00"]
        if old.type == "datetime" and new.type in ("date", "time"):
            return [sent.texts[new.type == "time"]]
        return [text]

    def describe(self, sent: Sent) -> tuple[str, str]:
        """The field's label and its input, in words."""
        language, old, text = get_language() or "en", sent.attribute, self._as_text(sent, for_reading=True)
        if sent.upload:
            text = sent.upload.name
        elif choice := self._choice(old, text):
            text = choice.label_in(language)
        elif old.type == "boolean" and text:
            text = _("Yes") if text == "true" else _("No")
        elif picker := self._user_picker(old):
            with suppress(ValueError):
                keys = [picker.rules.parse_key(key) for key in sent.texts if key]
                text = ", ".join(link_names(self.access, picker, keys).values())
        return str(capfirst(old.label_in(language))), text or _("(empty)")

    def quote(self, fields: list[Sent]) -> str:
        return "; ".join(": ".join(self.describe(each)) for each in fields)

    @cached_property
    def _names(self) -> dict[str, dict[str, str]]:
        if self.is_live:
            classes = self.access.state.classes.values()
            return {c.entity.uid: {each.attribute.uid: each.name for each in c.fields.values()} for c in classes}
        names = python_names(self.document)
        return {each.uid: names[each.name] for each in self.document.entities}

    def _target(self, old: Attribute) -> str | None:
        """Today's name of what the attribute linked to."""
        if (entity := named(self.document.entities, old.to)) is None:
            return old.to
        today = self.access.state.class_with(entity.uid)
        return today.entity.name if today else ""

    def _user_picker(self, old: Attribute) -> AttributeField | None:
        """Today's attribute, if the user may pick users in it. Others must not get names for the ids they send."""
        links = (each for _owner, each in self.access.state.links_to(old.to)) if old.to else ()
        return next(
            (each for each in links if each.attribute.uid == old.uid and may_pick_users(self.access, each)), None
        )

    def _choice(self, old: Attribute, name: str) -> EnumValue | None:
        return named(ValueRules.of(old, self.document).choices, name)

    def _as_text(self, sent: Sent, *, for_reading: bool = False) -> str:
        old, text = sent.attribute, " ".join(sent.texts).strip()
        if old.type == "boolean":
            return _BOOLEANS.get(text.lower(), text) if text or not old.required else "false"
        if old.type == "json" and text == "null":
            return ""
        if old.to and (target := self.access.state.classes.get(self._target(old) or "")):
            keys = [int(key) for key in sent.texts if is_record_id(key)]
            return ", ".join((record_names if for_reading else display_texts)(self.access, target, keys).values())
        return ", ".join(sent.texts) if old.to else text

    def _keys(self, text: str, old: Attribute, field: AttributeField) -> list[str] | None:
        """As in a conversion, a whole number is an id and anything else a display value."""
        if old.type == "integer":
            return [text]
        target = self.access.state.classes.get(str(field.attribute.to))
        keys = keys_named(self.access, target, text) if target else []
        return [str(keys[0])] if len(keys) == 1 else None

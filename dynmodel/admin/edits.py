"""Tells the fields that a user changed from those that only came back with the form.

For each field, a form carries a fingerprint of the text that it showed and one of the value that was stored. The first
tells whether this user touched the field, whatever its type has become since. The second tells whether another did.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any
from urllib.parse import quote, unquote

from django import forms

from dynmodel.schema.document import Attribute

SHOWN_INPUT = "_shown"


@dataclass(frozen=True)
class Shown:
    #: Empty for a field that counts as touched whatever comes back.
    text: str = ""
    stored: str = ""
    #: The ids in a `many`, from which the user's additions and removals follow.
    links: tuple[str, ...] = ()


def read_shown(text: str) -> dict[str, Shown]:
    """By attribute uid."""
    found = {}
    for uid, parts in (pair.rpartition(":")[::2] for pair in text.split()):
        fingerprints, *links = parts.split(",")
        found[uid] = Shown(*fingerprints.partition(".")[::2], tuple(map(unquote, links)))
    return found


def write_shown(shown: Mapping[str, Shown]) -> str:
    return " ".join(
        ",".join([f"{uid}:{each.text}.{each.stored}", *(quote(key, safe="") for key in each.links)])
        for uid, each in shown.items()
    )


def fingerprint(value: Any) -> str:
    return sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()[:16]


def text_fingerprint(texts: Iterable[str]) -> str:
    """A browser does not return quite what it was given: it trims text and rewrites line breaks."""
    return fingerprint(sorted(filter(None, (text.replace("\r\n", "\n").replace("\r", "\n").strip() for text in texts))))


def as_texts(field: forms.Field, value: Any) -> list[str]:
    """What a browser sends for an input that shows this value."""
    widget: Any = getattr(field.widget, "widget", field.widget)
    value = field.prepare_value(value)
    if isinstance(widget, forms.FileInput):
        return []
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if value else []
    if isinstance(widget, forms.MultiWidget):
        parts = zip(widget.widgets, widget.decompress(value) or (), strict=True)
        return [each.format_value(part) or "" for each, part in parts]
    shown = value if isinstance(value, list) else widget.format_value(value)
    return [str(each) for each in (shown if isinstance(shown, list) else [shown]) if each is not None]


def read_texts(data: Any, name: str, attribute: Attribute) -> list[str]:
    """What was sent for an attribute: a text, a date and a time, or some ids."""
    if attribute.type == "datetime":
        return [data.get(f"{name}_0", ""), data.get(f"{name}_1", "")]
    if attribute.type == "many":
        return [key.strip() for text in data.getlist(name) for key in text.split(",") if key.strip()]
    return list(data.getlist(name)[-1:])


def write_texts(data: Any, name: str, attribute: Attribute, texts: list[str]) -> None:
    if attribute.type == "datetime":
        data[f"{name}_0"], data[f"{name}_1"] = [*texts, "", ""][:2]
    elif texts:
        data.setlist(name, texts)
    else:
        data.pop(name, None)


@dataclass(frozen=True)
class Sent:
    """What came back for one field, with the attribute as it was when the form was opened."""

    attribute: Attribute
    texts: list[str]
    upload: Any
    clears: bool
    #: What the user has picked in a conflict.
    choice: str
    #: None if the form does not say.
    shown: Shown | None

    def differs_from(self, shown: Shown) -> bool:
        if self.attribute.type == "file":
            return bool(self.upload or self.clears)
        return text_fingerprint(self.texts) != shown.text

    @property
    def is_touched(self) -> bool:
        return self.shown is not None and self.differs_from(self.shown)

"""The canonical text of a document: one line for each attribute and value, so that versions diff cleanly."""

from collections.abc import Sequence
from typing import Any

import yaml

from dynmodel.schema.collector import collector_paused
from dynmodel.schema.document import Document, Entity
from dynmodel.schema.yaml_reader import JSON_LITERAL

_TAG = "tag:yaml.org,2002:"
_ONE_LINE_KEYS = (
    "groups",
    "label",
    "plural",
    "permissions",
    "menu",
    "history",
    "list",
    "board",
    "calendar",
    "read_only",
    "fill",
)
_ONE_LINE_ITEMS = ("attributes", "values", "unique", "rules", "do", "sections", "saved", "reports")
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)

#: The text of each entity of the last document, by its JSON. The next document mostly has the same.
_last_written: dict[str, str] = {}


@collector_paused()
def write_yaml(document: Document) -> str:
    """Reading the result gives the same document again."""
    head = {"format": document.format, **document.model_copy(update={"entities": ()}).as_json()}
    if not document.entities:
        return _text({**head, "entities": []})
    tail = _text({"reports": head.pop("reports")}) if document.reports else ""
    return f"{_text(head)}entities:\n{_entity_texts(document.entities)}{tail}"


def _entity_texts(entities: Sequence[Entity]) -> str:
    global _last_written
    known, keys = _last_written, [each.model_dump_json(exclude_defaults=True) for each in entities]
    texts = [known.get(key) or _text([each.as_json()]) for key, each in zip(keys, entities, strict=True)]
    _last_written = dict(zip(keys, texts, strict=True))
    return "".join(texts)


def _text(value: Any) -> str:
    return str(yaml.serialize(_node(value), Dumper=_Dumper, allow_unicode=True, width=2**31 - 1))


def _node(value: Any, key: str = "", one_line: bool = False) -> yaml.Node:
    if key == "permissions" and isinstance(value, dict) and _has_conditions(value):
        return yaml.MappingNode(f"{_TAG}map", [(_node(name), _grants(each)) for name, each in value.items()])
    if isinstance(value, list):
        items = [
            _node(_uid_last(item), one_line=True)
            if key in _ONE_LINE_ITEMS and not one_line
            else _node(item, "", one_line)
            for item in value
        ]
        return yaml.SequenceNode(f"{_TAG}seq", items, flow_style=one_line)
    if isinstance(value, dict):
        pairs = [
            (_node(name), _node(item, name, one_line or _is_short(key, name, item))) for name, item in value.items()
        ]
        return yaml.MappingNode(f"{_TAG}map", pairs, flow_style=one_line)
    if isinstance(value, str):
        # In YAML's single quotes, a formula's own would all be doubled.
        needs_quotes = JSON_LITERAL.fullmatch(value) or not value.isprintable() or "'" in value
        return yaml.ScalarNode(f"{_TAG}str", value, style='"' if needs_quotes else None)
    return yaml.representer.SafeRepresenter().represent_data(value)


def _is_short(parent: str, key: str, value: Any) -> bool:
    """Whether it goes on one line. A list view with saved views has a line for each of those, and for each key."""
    if parent == "list":
        return key != "saved"
    return key in _ONE_LINE_KEYS and not (key == "list" and "saved" in value)


def _has_conditions(permissions: dict[str, Any]) -> bool:
    """A `json` default may hold the same key, with anything under it."""
    lists = list(permissions.values())
    return all(isinstance(each, list) for each in lists) and any(
        isinstance(one, dict) for each in lists for one in each
    )


def _grants(grants: list[Any]) -> yaml.Node:
    """A list with a `where` in it has a line for each grant."""
    items = [_node(each, one_line=True) for each in grants]
    return yaml.SequenceNode(f"{_TAG}seq", items, flow_style=all(isinstance(each, str) for each in grants))


def _uid_last(element: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(element.items(), key=lambda pair: {"name": 0, "type": 1, "uid": 3}.get(pair[0], 2)))

"""The canonical text of a document: one line for each attribute and value, so that versions diff cleanly."""

from typing import Any

import yaml

from dynmodel.schema.collector import collector_paused
from dynmodel.schema.document import Document
from dynmodel.schema.yaml_reader import JSON_LITERAL

_TAG = "tag:yaml.org,2002:"
_ONE_LINE_KEYS = ("label", "plural", "permissions", "menu", "history", "list", "read_only")
_ONE_LINE_ITEMS = ("attributes", "values", "unique", "rules", "sections")
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@collector_paused()
def write_yaml(document: Document) -> str:
    """Reading the result gives the same document again."""
    data = {"format": document.format, **document.as_json()}
    data.setdefault("entities", [])
    return str(yaml.serialize(_node(data), Dumper=_Dumper, allow_unicode=True, width=2**31 - 1))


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
        pairs = [(_node(name), _node(item, name, one_line or name in _ONE_LINE_KEYS)) for name, item in value.items()]
        return yaml.MappingNode(f"{_TAG}map", pairs, flow_style=one_line)
    if isinstance(value, str):
        # In YAML's single quotes, a formula's own would all be doubled.
        needs_quotes = JSON_LITERAL.fullmatch(value) or not value.isprintable() or "'" in value
        return yaml.ScalarNode(f"{_TAG}str", value, style='"' if needs_quotes else None)
    return yaml.representer.SafeRepresenter().represent_data(value)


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

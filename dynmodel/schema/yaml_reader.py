"""From YAML text to a document, with a finding at its line for whatever does not fit."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from dynmodel.schema.collector import collector_paused
from dynmodel.schema.document import Document, Part, Path
from dynmodel.schema.findings import MAX_FINDINGS, Finding, ModelInvalidError
from dynmodel.schema.hand_renames import follow_hand_renames
from dynmodel.schema.names import quote, suggest
from dynmodel.schema.types import TYPES
from dynmodel.schema.uids import assign_uids
from dynmodel.schema.yaml_reuse import Abridged
from dynmodel.schema.yaml_tree import Tree, Unquoted, check_size, parse_tree

JSON_LITERAL = re.compile(r"null|true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-]?[0-9]+)?")

_NULLS = ("", "~", "null", "Null", "NULL")
#: Keys whose value is a name, where `null` is a name like any other.
_NAME_KEYS = ("name", "uid", "to", "enumeration", "display", "reverse", "from")
_EXPECTED = {
    "tuple_type": "Expected a list, with a dash before each item or in [brackets].",
    "model_type": "Expected keys with values, such as `name: …`.",
    "string_type": "Expected text.",
    "bool_parsing": "Expected true or false.",
    "bool_type": "Expected true or false.",
    "int_parsing": "Expected a whole number.",
    "int_parsing_size": "Expected a whole number that fits in 64 bits.",
    "int_type": "Expected a whole number.",
}


@dataclass(frozen=True)
class Source:
    """A document and the text that it came from."""

    document: Document
    tree: Tree
    #: The places of the entities that `tree` leaves out, and the text that has them.
    skipped: frozenset[Path] = frozenset()
    text: str = ""

    def with_uids(self, baseline: Document, used: Iterable[str] = ()) -> "Source":
        """Also brings up to date whatever still uses the baseline's name for a renamed element."""
        return replace(self, document=follow_hand_renames(baseline, assign_uids(self.document, baseline, used)))

    def locate(self, findings: Iterable[Finding]) -> list[Finding]:
        """The findings, each with its line if the text has the element that it is about."""
        if not (findings := list(findings)):
            return []
        paths = {element.uid: path for path, element in self.document.elements()}
        paths |= {report.uid: ("reports", position) for position, report in enumerate(self.document.reports)}
        is_enough = self.skipped.isdisjoint(paths.get(finding.uid or "", ())[:2] for finding in findings)
        tree = self.tree if is_enough else parse_tree(self.text)
        return [
            finding.model_copy(update={"line": tree.line_of(paths[finding.uid] + finding.key)})
            if finding.uid in paths
            else finding
            for finding in findings
        ]


@collector_paused()
def read_yaml(text: str) -> Source:
    """Reads the structure only. Raises ModelInvalidError, or TooLargeError past the size limit."""
    check_size(text)
    abridged = Abridged(text)
    source = (_read_abridged(abridged, text) if abridged.saved else None) or _read_whole(text)
    abridged.remember(source.tree, source.document.entities)
    return source


def _read_abridged(abridged: Abridged, text: str) -> Source | None:
    """None if anything is amiss. Reading the whole text then says what."""
    try:
        # A value and what parts it from the next take two characters at least.
        tree = parse_tree(abridged.text, abridged.saved // 2)
        if (known := abridged.entities_in(tree)) is None:
            return None
        data = _plain(tree.root)
        data["entities"] = [known.get(at, each) for at, each in enumerate(data["entities"])]
        return Source(Document.model_validate(data), tree, frozenset(("entities", at) for at in known), text)
    except (ModelInvalidError, ValidationError):
        return None


def _read_whole(text: str) -> Source:
    tree = parse_tree(text)
    data = _plain(tree.root)
    try:
        return Source(Document.model_validate({} if data is None else data), tree)
    except ValidationError as error:
        findings = [
            _finding(problem, tree) for problem in error.errors(include_url=False, include_context=False)[:MAX_FINDINGS]
        ]
        raise ModelInvalidError(sorted(findings, key=lambda finding: finding.line or 0)) from None


def _plain(node: Any, key: str = "") -> Any:
    if isinstance(node, list):
        return [_plain(item, "name") for item in node]
    if isinstance(node, dict):
        is_json = node.get("type") == "json"
        return {
            name: _json(item) if is_json and name == "default" else _plain(item, name) for name, item in node.items()
        }
    if node is None or (isinstance(node, Unquoted) and node in _NULLS and not (key in _NAME_KEYS and node.isalpha())):
        return None
    return str(node)


def _json(node: Any) -> Any:
    if isinstance(node, list):
        return [_json(item) for item in node]
    if isinstance(node, dict):
        return {name: _json(item) for name, item in node.items()}
    if isinstance(node, Unquoted) and (node in _NULLS or JSON_LITERAL.fullmatch(node)):
        return None if node in _NULLS else json.loads(node)
    return str(node)


def _finding(problem: ErrorDetails, tree: Tree) -> Finding:
    path: Path = problem["loc"]
    key = path[-1] if path and isinstance(path[-1], str) else ""
    names = _names_along(path, tree.root)
    place = ".".join(names.values()) or "the document"
    if problem["type"] == "extra_forbidden":
        known = [each.alias or name for name, each in _part_at(path[:-1]).model_fields.items()]
        code, message = "UNKNOWN_KEY", f"Unknown key {quote(key)} in {place}.{suggest(key, known)}"
    elif problem["type"] == "missing":
        types = suggest("", TYPES) if key == "type" else ""
        code, message = "MISSING_KEY", f"The key {quote(key)} is missing here in {place}. Add it.{types}"
    elif key == "type":
        typed = str(problem["input"])
        code, message = (
            "UNKNOWN_TYPE",
            f"{place} has the unknown type {quote(typed)}.{suggest(typed, TYPES)}",
        )
    elif key == "format":
        code, message = "UNKNOWN_FORMAT", "This release reads `format: 1` only. A later format needs an upgrade."
    else:
        expected = _EXPECTED.get(problem["type"]) or problem["msg"].removeprefix("Value error, ").rstrip(".") + "."
        code, message = "INVALID_VALUE", f"{quote(key) if key else 'This'} is not valid in {place}. {expected}"
    return Finding(
        id=":".join(map(str, (code, *path))),
        code=code,
        message=message,
        entity=names.get("entities"),
        attribute=names.get("attributes"),
        line=tree.line_of(path),
    )


def _part_at(path: Path) -> type[Part]:
    part: type[Part] = Document
    for step in path:
        if isinstance(step, str):
            part = next(_parts_in(part.model_fields[step].annotation))
    return part


def _parts_in(annotation: Any) -> Iterator[type[Part]]:
    if arguments := get_args(annotation):
        yield from (part for each in arguments for part in _parts_in(each))
    elif isinstance(annotation, type) and issubclass(annotation, Part):
        yield annotation


def _names_along(path: Path, node: Any) -> dict[str | int, str]:
    """The names of the elements that `path` leads through, by the list that each stands in."""
    names = {}
    for parent, step in zip(("", *path), path, strict=False):
        try:
            node = node[step]
        except (LookupError, TypeError):
            break
        if isinstance(step, int) and isinstance(node, dict) and isinstance(node.get("name"), str):
            names[parent] = str(node["name"])[:100]
    return names

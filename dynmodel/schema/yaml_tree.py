"""YAML text as plain lists, maps and texts, with the line of each.

Scalars are never given a type here, so `no` and `007` reach the document as they were typed.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import yaml

from dynmodel.errors import TooLargeError
from dynmodel.schema.document import Path
from dynmodel.schema.findings import Finding, ModelInvalidError
from dynmodel.schema.names import quote
from dynmodel.schema.parsing import storable

MAX_BYTES = 5_000_000
MAX_DEPTH = 24
MAX_ALIASED_NODES = 100_000
MAX_NODES = 750_000
#: No list that a model has use for is longer than that of its entities.
MAX_ITEMS = 2000

_PASTED_SPACE = re.compile("(^ *|[:-])\xa0")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Unquoted(str):
    """A scalar written with no quotes, which may therefore mean null, a number or a truth value."""


@dataclass
class Tree:
    root: Any = None
    lines: dict[Path, int] = field(default_factory=dict)
    has_anchors: bool = False

    def line_of(self, path: Path) -> int:
        """The line of `path`, or of the nearest thing around it that the text has."""
        return next((self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines), 1)


def check_size(text: str) -> None:
    if (size := len(text.encode(errors="surrogatepass"))) > MAX_BYTES:
        raise TooLargeError(f"The document has {size:,} bytes; the limit is {MAX_BYTES:,}.")


def parse_tree(text: str, nodes_elsewhere: int = 0) -> Tree:
    """Raises ModelInvalidError with the line at fault, or TooLargeError. `nodes_elsewhere` count for the limit."""
    check_size(text)
    encoded = _encode(text)
    try:
        return _Builder(yaml.parse(encoded, Loader=_Loader), nodes_elsewhere).build()
    except yaml.MarkedYAMLError as error:
        _refuse_syntax(error, text)
    except yaml.reader.ReaderError as error:
        line = encoded[: error.position].count(b"\n") + 1
        _refuse("INVALID_YAML", line, "This line holds a control character, which YAML does not allow. Remove it.")


def text_spans(text: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """Where each scalar and tag of valid YAML starts and ends, as a line from 1 and a column from 0."""
    for token in yaml.scan(_encode(text), Loader=_Loader):
        if isinstance(token, yaml.ScalarToken | yaml.TagToken):
            start, end = ((mark.line + 1, mark.column) for mark in (token.start_mark, token.end_mark))
            # A block scalar's text starts on the line after its `|` or `>`.
            yield (start[0] + 1, 0) if getattr(token, "style", None) in ("|", ">") else start, end


def _encode(text: str) -> bytes:
    return text.removeprefix("\ufeff").encode(errors="surrogatepass")


def _refuse(code: str, line: int, message: str) -> NoReturn:
    raise ModelInvalidError([Finding(id=f"{code}:{line}", code=code, message=message, line=line)]) from None


def _refuse_syntax(error: yaml.MarkedYAMLError, text: str) -> NoReturn:
    lines = text.splitlines() or [""]
    line = min(error.problem_mark.line + 1 if error.problem_mark else 1, len(lines))
    message = f"This is not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        message += f", {error.context} that starts on line {min(error.context_mark.line + 1, len(lines))}"
    if "\t" in lines[line - 1]:
        way_out = "Indent with spaces, not tabs."
    elif lines[line - 1].startswith("```"):
        way_out = "Remove the lines of backticks around the document."
    elif pasted := next((number for number, each in enumerate(lines[:line], 1) if _PASTED_SPACE.search(each)), None):
        way_out = f"Line {pasted} has a no-break space, as text from a web page may. Type an ordinary one instead."
    else:
        way_out = "Check the indentation, close each bracket and quote, and put quotes around text that holds ': '."
    _refuse("INVALID_YAML", line, f"{message}. {way_out}")


class _Builder:
    def __init__(self, events: Iterator[Any], nodes: int) -> None:
        self.events = events
        self.tree = Tree()
        #: For each anchor: its value, how many nodes that stands for, and how deep they go.
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.nodes = nodes
        self.aliased = 0
        self.deepest = 0

    def build(self) -> Tree:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        if next(starts, None):
            self.tree.root = self._node(next(self.events), ())
        for start in starts:
            if getattr(next(self.events), "value", None) != "":
                _refuse("INVALID_YAML", _line(start), "A second document starts here. Keep the model in one.")
        self.tree.has_anchors = bool(self.anchors)
        return self.tree

    def _node(self, event: Any, path: Path) -> Any:
        self.tree.lines.setdefault(path, _line(event))
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, path)
        nodes_before, deepest_around = self.nodes, self.deepest
        self.nodes += 1
        self.deepest = 0
        self._reach(len(path), event)
        if path and path[-1] == MAX_ITEMS:
            what = path[-2] if len(path) > 1 and isinstance(path[-2], str) else "items"
            _refuse("LIMIT_EXCEEDED", _line(event), f"There may be at most {MAX_ITEMS:,} {what[:50]} in a list.")
        if self.nodes > MAX_NODES:
            _refuse("LIMIT_EXCEEDED", _line(event), f"A document may hold {MAX_NODES:,} values at most.")
        if isinstance(event, yaml.ScalarEvent):
            value: Any = self._scalar(event)
            self.nodes += len(value) // 50  # So that aliases cannot multiply one long text either.
        elif isinstance(event, yaml.SequenceStartEvent):
            items = enumerate(self._until(yaml.SequenceEndEvent))
            value = [self._node(item, (*path, index)) for index, item in items]
        else:
            value = self._mapping(path)
        if event.anchor:
            self.anchors[event.anchor] = value, self.nodes - nodes_before, self.deepest - len(path)
        self.deepest = max(self.deepest, deepest_around)
        return value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            _refuse("LIMIT_EXCEEDED", _line(event), f"The YAML is nested more than {MAX_DEPTH} levels deep.")
        self.deepest = max(self.deepest, depth)

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event

    def _scalar(self, event: Any) -> str:
        try:
            text = storable(event.value)
        except ValueError as error:
            _refuse("INVALID_YAML", _line(event), f"{error} Remove it.")
        return text if event.style or event.tag else Unquoted(text)

    def _mapping(self, path: Path) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                _refuse("INVALID_YAML", _line(event), "A key must be plain text, as in `name: Customer`.")
            key = str(self._scalar(event))
            if key in mapping:
                first = self.tree.lines[*path, key]
                _refuse("DUPLICATE_KEY", _line(event), f"The key {quote(key)} is already on line {first}. Keep one.")
            self.tree.lines[*path, key] = _line(event)
            mapping[key] = self._node(next(self.events), (*path, key))
        return mapping

    def _alias(self, event: Any, path: Path) -> Any:
        if event.anchor not in self.anchors:
            message = f"No finished anchor is named {quote(event.anchor)}. Put quotes around text that starts with *."
            _refuse("INVALID_YAML", _line(event), message)
        value, nodes, depth = self.anchors[event.anchor]
        self._reach(len(path) + depth, event)
        self.nodes += nodes
        self.aliased += nodes
        if self.aliased > MAX_ALIASED_NODES:
            message = f"The aliases stand for more than {MAX_ALIASED_NODES:,} values. Use fewer of them."
            _refuse("LIMIT_EXCEEDED", _line(event), message)
        return value


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1

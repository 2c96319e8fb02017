"""Keeps a text's comments when its document is edited and written anew.

A comment belongs to the part of the document that it stands at, and follows that part by uid.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from dynmodel.schema.automations.parts import Automation
from dynmodel.schema.collector import collector_paused
from dynmodel.schema.document import Document, Element, Part, Path, Rule
from dynmodel.schema.reports import Report
from dynmodel.schema.views import SavedView
from dynmodel.schema.yaml_tree import Tree, parse_tree, text_spans
from dynmodel.schema.yaml_writer import write_yaml

Side = Literal["above", "beside", "below"]

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")


@dataclass(frozen=True)
class _Comment:
    text: str
    #: Empty for the head and the foot of the text.
    path: Path
    side: Side


def has_comments(text: str) -> bool:
    """`text` must be valid YAML."""
    return "#" in text and any(_find_comments(text, _split_lines(text)))


@collector_paused()
def rewrite_yaml(text: str, before: Document, after: Document) -> str:
    """The canonical text of `after`, with every comment of `text`, from which `before` was read.

    Both documents have all their uids. The comments of a part that `after` lacks go to the end, under its name.
    """
    written = write_yaml(after)
    if not has_comments(text):
        return written
    placed: list[_Comment] = []
    orphans: dict[str, list[str]] = defaultdict(list)
    for comment in _read_comments(text):
        path, removed = _follow(comment.path, before, after)
        if removed:
            orphans[removed].append(comment.text)
        else:
            placed.append(_Comment(comment.text, path, comment.side))
    for name, texts in orphans.items():
        heading = f"# Was at {''.join(filter(str.isprintable, name))}:"
        placed += [_Comment(each, (), "below") for each in (heading, *texts)]
    return _insert_comments(written, placed)


def _split_lines(text: str) -> list[str]:
    return _LINE_BREAK.split(text.removeprefix("\ufeff"))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _find_comments(text: str, lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The line, from 1, and the column of each `#` that starts a comment."""
    spans = text_spans(text)
    span = next(spans, None)
    for number, line in enumerate(lines, 1):
        for found in re.finditer("#", line):
            place = number, found.start()
            while span and span[1] <= place:
                span = next(spans, None)
            if not span or place < span[0]:
                yield place
                break


def _outermost_paths(tree: Tree) -> dict[int, Path]:
    """By line, in order."""
    paths: dict[int, Path] = {}
    for path, line in tree.lines.items():
        if path:
            paths.setdefault(line, path)
    return paths


def _read_comments(text: str) -> Iterator[_Comment]:
    lines, paths = _split_lines(text), _outermost_paths(parse_tree(text))
    starts = list(paths)
    for number, column in _find_comments(text, lines):
        line, position = lines[number - 1], bisect_left(starts, number)
        words = line[column:].rstrip()
        if number in paths:
            yield _Comment(words, paths[number], "beside")
        elif position == 0:
            yield _Comment(words, (), "above")
        elif line[:column].strip(" \t-"):
            yield _Comment(words, paths[starts[position - 1]], "beside")
        elif position < len(starts) and _indent(line) <= _indent(lines[starts[position] - 1]):
            yield _Comment(words, paths[starts[position]], "above")
        else:
            # Indented deeper than what follows, it closes what came before.
            earlier = (starts[at] for at in reversed(range(position if column else 0)))
            start = next((each for each in earlier if _indent(lines[each - 1]) <= column), None)
            yield _Comment(words, paths[start] if start else (), "below")


def _follow(path: Path, before: Any, after: Any) -> tuple[Path, str]:
    """As much of `path` as `after` has, in its positions. Also the name of a removed element that it leads through."""
    followed: list[str | int] = []
    names: list[str] = []
    is_removed = False
    for step in path:
        if isinstance(before, Part) and isinstance(step, str):
            before, after = getattr(before, step), getattr(after, step, None)
        elif isinstance(before, tuple) and isinstance(step, int):
            position = _position_in(after or (), before, step)
            before = before[step]
            if isinstance(before, Element | Rule | Automation | Report):
                names.append(before.name)
                is_removed = is_removed or position is None
            elif position is None:
                break
            after, step = (None, step) if position is None else (after[position], position)
        else:
            break
        followed.append(step)
    return tuple(followed), ".".join(names) if is_removed else ""


def _position_in(after: Sequence[Any], before: Sequence[Any], index: int) -> int | None:
    item = before[index]
    if index < len(after) and after[index] == item:
        return index
    if isinstance(item, Element):
        same = [at for at, each in enumerate(after) if each.uid == item.uid]
        if not same:
            # Carrying edits over gives an element the uid under which someone else has added it too.
            known = {each.uid for each in before}
            same = [at for at, each in enumerate(after) if each.name == item.name and each.uid not in known]
    else:
        key = "name" if isinstance(item, Rule | Automation | Report) else "attributes"
        key = "key" if isinstance(item, SavedView) else key
        same = [at for at, each in enumerate(after) if getattr(each, key, each) == getattr(item, key, item)]
        if not same and len(after) == len(before) and after[index] not in before:
            same = [index]
    return same[0] if same else None


def _insert_comments(written: str, comments: Sequence[_Comment]) -> str:
    """No value of the canonical text spans lines, so a comment fits after any line and between any two."""
    lines, tree = written.removesuffix("\n").split("\n"), parse_tree(written)
    last_lines = {path[:end]: line for path, line in tree.lines.items() for end in range(len(path) + 1)}
    around: dict[tuple[int, Side], list[str]] = defaultdict(list)
    for comment in comments:
        path = comment.path
        while path not in tree.lines:
            path = path[:-1]
        number, side = tree.lines[path], comment.side
        if side == "beside" and not around[number, side]:
            around[number, side].append(comment.text)
        else:
            indented = " " * _indent(lines[number - 1]) + comment.text
            around[(last_lines[path], side) if side == "below" else (number, "above")].append(indented)
    result = []
    for number, line in enumerate(lines, 1):
        result += [*around[number, "above"], "  ".join([line, *around[number, "beside"]]), *around[number, "below"]]
    return "\n".join(result) + "\n"

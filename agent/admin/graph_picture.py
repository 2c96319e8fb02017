"""Lays out an agent's graph from left to right, with what one run did in it."""

from collections import Counter, defaultdict
from typing import Any

from django.utils.text import Truncator

from agent.graph import registry
from agent.graph.models import Run, Task

_HEIGHT, _GAP, _ROW, _MARGIN, _LETTER = 32, 34, 54, 44, 7.4
#: A node shows the first of these that any of its calls has.
_PRECEDENCE = ("FAILED", "RUNNING", "PENDING", "WAITING", "WAITING_FOR_AGENT", "GATHERING", "CANCELLED", "DONE")

Edge = tuple[str, str]


def graph_picture(run: Run) -> dict[str, Any]:
    """Nodes that a deploy has removed are drawn from the run's own steps."""
    declared = registry.agents[run.agent].nodes if run.agent in registry.agents else {}
    tasks = list(Task.objects.filter(run=run).order_by("number").values_list("id", "parent_id", "node", "status"))
    node_of = {task_id: node for task_id, _, node, _ in tasks}
    gatherers = {name for name, node in declared.items() if node.opener}
    taken = {(node_of[parent], node) for _, parent, node, _ in tasks if parent and node not in gatherers}
    edges = dict.fromkeys([*((name, to) for name, node in declared.items() for to in node.targets), *sorted(taken)])
    for name in sorted(gatherers):
        if not any(to == name for _, to in edges):
            edges[str(declared[name].opener), name] = None
    calls = Counter(node_of.values())
    taken |= {(source, to) for source, to in edges if to in gatherers and calls[source] and calls[to]}
    statuses: dict[str, set[str]] = defaultdict(set)
    for _, _, node, status in tasks:
        statuses[node].add(status)

    columns = _columns(list(dict.fromkeys([*declared, *calls])), list(edges))
    boxes: dict[str, dict[str, Any]] = {}
    left, rows = 2, max(map(len, columns))
    for rank, names in enumerate(columns):
        labels = [Truncator(name).chars(28) + (f" ({calls[name]})" if calls[name] > 1 else "") for name in names]
        width = round(max(map(len, labels)) * _LETTER) + 24
        for row, (name, label) in enumerate(zip(names, labels, strict=True)):
            top = _MARGIN + round((row + (rows - len(names)) / 2) * _ROW)
            boxes[name] = {
                "name": name,
                "label": label,
                "rank": rank,
                "x": left,
                "y": top,
                "width": width,
                "height": _HEIGHT,
                "middle": left + width // 2,
                "level": top + _HEIGHT // 2,
                "corner": _HEIGHT // 2 if name in gatherers else 4,
                "status": next((each for each in _PRECEDENCE if each in statuses[name]), "UNUSED"),
            }
        left += width + _GAP
    return {
        "width": left - _GAP + 2,
        "height": 2 * _MARGIN + (rows - 1) * _ROW + _HEIGHT,
        "nodes": list(boxes.values()),
        "edges": [{"path": _path(boxes[source], boxes[to]), "taken": (source, to) in taken} for source, to in edges],
    }


def _columns(names: list[str], edges: list[Edge]) -> list[list[str]]:
    """Each node stands right of all that lead to it, but for the edges that close a cycle."""
    targets: dict[str, list[str]] = defaultdict(list)
    for source, to in edges:
        targets[source].append(to)
    seen: set[str] = set()
    finished: list[str] = []
    for start in names:
        stack = [] if start in seen else [start]
        while stack:
            seen.add(stack[-1])
            if following := next((to for to in targets[stack[-1]] if to not in seen), None):
                stack.append(following)
            else:
                finished.append(stack.pop())
    order = {name: place for place, name in enumerate(reversed(finished))}
    ranks = dict.fromkeys(names, 0)
    for name in order:
        for to in targets[name]:
            if order[to] > order[name]:
                ranks[to] = max(ranks[to], ranks[name] + 1)
    return [[name for name in names if ranks[name] == rank] for rank in range(max(ranks.values()) + 1)]


def _path(source: dict[str, Any], to: dict[str, Any]) -> str:
    """To the next column directly, further ahead in an arc above, and backwards in one below."""
    span = to["rank"] - source["rank"]
    if span == 1:
        start, end = source["x"] + source["width"], to["x"]
        turn = (start + end) // 2
        return f"M{start},{source['level']} C{turn},{source['level']} {turn},{to['level']} {end},{to['level']}"
    if span > 1:
        start, end, levels = source["middle"] + 8, to["middle"] - 8, (source["y"], to["y"])
        turn = max(_MARGIN - 22 - 6 * span, -10)
    else:
        start, end, levels = source["middle"] + 12, to["middle"] - 12, (source["y"] + _HEIGHT, to["y"] + _HEIGHT)
        turn = max(levels) + min(30 - 4 * span, _MARGIN + 8)
    return f"M{start},{levels[0]} C{start},{turn} {end},{turn} {end},{levels[1]}"

"""Markdown as a tree that the page builds its elements from, so that no reply is ever read as HTML."""

from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])


def markdown_tree(text: str) -> list[Any]:
    """Each item is a text, or `{tag, children}` with a link's `href` or a list's `start`."""
    return _children(SyntaxTreeNode(_PARSER.parse(text)))


def _children(parent: SyntaxTreeNode) -> list[Any]:
    return [item for node in parent.children for item in _items(node)]


def _items(node: SyntaxTreeNode) -> list[Any]:
    if node.type == "text":
        return [node.content]
    if node.type in ("code_inline", "fence", "code_block"):
        return [{"tag": "code" if node.type == "code_inline" else "pre", "children": [node.content]}]
    if node.type == "link" and str(node.attrs["href"]).lower().startswith(("https://", "http://", "mailto:")):
        return [{"tag": "a", "href": node.attrs["href"], "children": _children(node)}]
    # An image is left as its description. Loading it would tell another server what the page shows.
    if node.type in ("inline", "link", "image") or node.hidden:
        return _children(node)
    start = {"start": node.attrs["start"]} if "start" in node.attrs else {}
    return [{"tag": "h3" if node.type == "heading" else node.tag, **start, "children": _children(node)}]

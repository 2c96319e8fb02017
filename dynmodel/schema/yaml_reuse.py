"""Spares the reader the entities whose text it read last time. An edit of a large model leaves most as they were."""

import re
import secrets
from collections.abc import Sequence
from itertools import accumulate, count

from dynmodel.schema.document import Entity
from dynmodel.schema.yaml_tree import Tree

#: A piece starts with a key or a list item at the left margin, which is where the canonical text has its entities.
_PIECE_START = re.compile(r"\n(?=- |[A-Za-z])")
#: YAML ends a line at these too.
_OTHER_BREAKS = "\r\x85\u2028\u2029"

#: By the text of each. It is replaced as a whole, so it holds one document at most and needs no lock.
_last_read: dict[str, Entity] = {}


class Abridged:
    """A text in which a word stands for each known entity. All else is on the line that it was on."""

    def __init__(self, text: str) -> None:
        self._pieces = [] if any(each in text for each in _OTHER_BREAKS) else _PIECE_START.split(text)
        known, mark = _last_read, secrets.token_hex(8)
        self._entities: dict[str, Entity] = {}
        #: The characters that are left out.
        self.saved = 0
        pieces = list(self._pieces)
        # The last piece may lack the line break that the others have lost.
        for at, piece in enumerate(pieces[:-1]):
            if entity := known.get(piece):
                self._entities[f"{mark}x{at}"] = entity
                self.saved += len(piece)
                pieces[at] = f"- {mark}x{at}" + "\n" * piece.count("\n")
        self.text = "\n".join(pieces)

    def entities_in(self, tree: Tree) -> dict[int, Entity] | None:
        """By their place among the entities. None unless each word stands for an entity, and for nothing else."""
        items = tree.root.get("entities") if isinstance(tree.root, dict) else None
        if tree.has_anchors or not isinstance(items, list):
            return None
        words = ((at, item) for at, item in enumerate(items) if isinstance(item, str))
        found = {at: self._entities[word] for at, word in words if word in self._entities}
        return found if len(found) == len(self._entities) else None

    def remember(self, tree: Tree, entities: Sequence[Entity]) -> None:
        """Keeps each entity whose piece reaches from its own first line to that of the next."""
        global _last_read
        starts = list(accumulate((piece.count("\n") + 1 for piece in self._pieces), initial=1))
        pieces = {(starts[at], starts[at + 1]): each for at, each in enumerate(self._pieces) if each.startswith("- ")}
        spans = ((tree.lines.get(("entities", at), 0), tree.lines.get(("entities", at + 1), 0)) for at in count())
        if not tree.has_anchors:
            _last_read = {pieces[span]: each for each, span in zip(entities, spans, strict=False) if span in pieces}

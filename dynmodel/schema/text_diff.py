"""The difference between two documents, line by line of their canonical texts."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from typing import Literal

from pydantic import BaseModel, ConfigDict

from dynmodel.schema.document import Document
from dynmodel.schema.yaml_writer import write_yaml

MAX_LINES = 2000


class DiffLine(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: A `gap` stands for unchanged lines, and `cut` for all that follows the limit.
    kind: Literal["same", "added", "removed", "gap", "cut"]
    text: str = ""


def text_diff(before: Document, after: Document) -> list[DiffLine]:
    old, new = (write_yaml(each).removesuffix("entities: []\n").splitlines() for each in (before, after))
    lines = list(islice(_lines(old, new), MAX_LINES + 1))
    return lines if len(lines) <= MAX_LINES else [*lines[:MAX_LINES], DiffLine(kind="cut")]


def _lines(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    for number, group in enumerate(SequenceMatcher(None, old, new).get_grouped_opcodes(3)):
        if number:
            yield DiffLine(kind="gap")
        for tag, old_start, old_end, new_start, new_end in group:
            kind: Literal["same", "removed"] = "same" if tag == "equal" else "removed"
            yield from (DiffLine(kind=kind, text=text) for text in old[old_start:old_end])
            if tag != "equal":
                yield from (DiffLine(kind="added", text=text) for text in new[new_start:new_end])

"""What a sheet holds beside its values: errors, formulas with no result, merged cells and hyperlinks."""

import re
from dataclasses import dataclass, field
from xml.parsers.expat import ParserCreate

from dynmodel.transfer.sources.package import Package, column_position

#: Parsing is slow, so it is done only for a sheet that has one of these.
_SIGNS = re.compile(
    rb"""t=["']e["']|hyperlink |HYPERLINK\(|f(?:>| [^<>]*/>)\s*(?:<(?:\w+:)?v ?/>|</(?:\w+:)?c>|<(?:\w+:)?v><)"""
)
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([\w:$]{1,30})["']""")
_COMMENTS = re.compile(r"(\.\.|/xl)/comments[\w/]*\.xml")
_PLACE = re.compile(r"\$?([A-Za-z]{1,3})\$?(\d{1,7})")
_LINK_FORMULA = re.compile(r'\s*HYPERLINK\(\s*"((?:[^"]|"")*)"\s*[,)]')

Place = tuple[int, int]


@dataclass
class Extras:
    """Rows and columns are counted from 0."""

    #: By row and column: the error, or the formula that has no result.
    unusable: dict[int, dict[int, str]] = field(default_factory=dict)
    #: The first cell of a link, its last cell, and its address.
    links: list[tuple[Place, Place, str]] = field(default_factory=list)
    #: How many links have an address that a formula works out.
    computed_links: int = 0
    #: The first and the last cell of each.
    merges: set[tuple[Place, Place]] = field(default_factory=set)
    has_comments: bool = False

    @property
    def grouping(self) -> set[int]:
        """The numbers of the rows that have cells merged sideways."""
        return {top + 1 for (top, left), (_, right) in self.merges if right > left}


def read_extras(package: Package, name: str) -> Extras:
    targets = package.targets(name)
    reader, has_signs, overlap = _Reader(targets), False, b""
    reader.extras.has_comments = any(map(_COMMENTS.fullmatch, targets.values()))
    with package.open(name) as part:
        while chunk := part.read(2**20):
            has_signs = has_signs or bool(_SIGNS.search(overlap + chunk))
            ranges = (_places(each.decode()) for each in _MERGE.findall(overlap + chunk))
            reader.extras.merges.update((each[0], each[1]) for each in ranges if len(each) == 2)
            overlap = chunk[-200:]
    if has_signs:
        parser = ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
        parser.CharacterDataHandler = reader.text
        with package.open(name) as part:
            parser.ParseFile(part)
    return reader.extras


def _places(reference: str) -> list[Place]:
    return [(int(row) - 1, column_position(letters.encode())) for letters, row in _PLACE.findall(reference)]


class _Reader:
    def __init__(self, targets: dict[str | None, str]) -> None:
        self.extras, self._targets = Extras(), targets
        self._row = self._column = -1
        self._type = self._element = ""
        #: The pieces of text in each element of the current cell.
        self._texts: dict[str, list[str]] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._element = name = tag.rpartition(":")[2]
        if name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
        elif name == "c":
            # A cell that does not give its place follows the one before it.
            self._row, self._column = next(iter(_places(attributes.get("r", ""))), (self._row, self._column + 1))
            self._type, self._texts = attributes.get("t", "n"), {}
        elif name in ("f", "v"):
            self._texts[name] = []
        elif name == "hyperlink":
            self._link({key.rpartition(":")[2]: value for key, value in attributes.items()})

    def text(self, text: str) -> None:
        if self._element in self._texts:
            self._texts[self._element].append(text)

    def end(self, tag: str) -> None:
        self._element = ""
        if tag.rpartition(":")[2] != "c":
            return
        formula, value = ("".join(self._texts.get(name, ())) for name in "fv")
        is_empty_text = self._type == "inlineStr" or (self._type == "str" and "v" in self._texts)
        if self._type == "e" or ("f" in self._texts and not value and not is_empty_text):
            self.extras.unusable.setdefault(self._row, {})[self._column] = (value or f"={formula}")[:100]
        if found := _LINK_FORMULA.match(formula):
            place = self._row, self._column
            self.extras.links.append((place, place, found[1].replace('""', '"')))
        elif "HYPERLINK(" in formula:
            self.extras.computed_links += 1

    def _link(self, attributes: dict[str, str]) -> None:
        """One with no target leads to a place in the workbook, and has no address."""
        places, address = _places(attributes.get("ref", "")), self._targets.get(attributes.get("id", ""))
        if places and address:
            fragment = f"#{attributes['location']}" if attributes.get("location") else ""
            self.extras.links.append((places[0], places[-1], address + fragment))

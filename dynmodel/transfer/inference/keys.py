"""Keys, and references between files. A header suggests one, and all the values must then bear it out."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

import inflection

from dynmodel.schema.names import counted, quote, snake_case
from dynmodel.schema.notation.columns import EMPTY_MARKS
from dynmodel.schema.notation.lists import page_titles, split_list
from dynmodel.transfer.plan import LinkPlan
from dynmodel.transfer.scratch import KeySets, key_texts
from dynmodel.transfer.sources.table import Batch, Table

_KEY_WORDS = ("id", "key", "code", "no", "nr", "number", "num", "ref", "sku", "uuid")
_KEY_ENDING = re.compile(f"_({'|'.join(_KEY_WORDS)})$")
#: Notion ends the name of an export with the id of its database, and Airtable with the name of the view.
_EXPORT_ENDING = re.compile(r"(?<=.)(?: [0-9a-f]{32}(?:_all)?|-Grid view)$")
_SELF_STEMS = ("parent", "manager", "reports_to", "supervisor", "boss")


def subject_of(table: Table) -> str:
    return table.sheet or _EXPORT_ENDING.sub("", PurePath(table.file).stem)


def stem_of(name: str) -> str:
    """`customer` for `customer_id`."""
    return _KEY_ENDING.sub("", name)


def _singular(name: str) -> str:
    return inflection.singularize(name).replace("_", "")


def noun_of(subject: str) -> str:
    """`orderline` for a file or an entity of order lines."""
    return _singular(snake_case(subject[:200]))


def nouns_in(name: str) -> set[str]:
    """What a column of this name may point at."""
    words = stem_of(name).split("_")
    # `billing_customer_id` names a customer, but `sort_order` no order, and `users` may be a count.
    endings = range(len(words)) if name != stem_of(name) else ()
    return {_singular("_".join(words[start:])) for start in endings} | {name.removesuffix("id"), name.replace("_", "")}


def is_list_of(name: str, noun: str) -> bool:
    return _singular(name) == noun != name.replace("_", "")


def _names_in(text: str, *, is_list: bool) -> list[str]:
    return split_list(text) if is_list else titles if len(titles := page_titles(text)) == 1 else [text]


class KeyFinder:
    """Is shown every batch of every table, and then knows. Columns are (table, column) pairs of positions."""

    def __init__(self, tables: Sequence[Table], sets: KeySets) -> None:
        self._tables, self._sets = tables, sets
        self._nouns = [noun_of(subject_of(table)) for table in tables]
        self._names = [[snake_case(each[:200]) for each in table.headers if not table.declaration] for table in tables]
        self._keys = [list(self._key_candidates(at)) for at in range(len(tables))]
        #: The columns whose cells may each name several rows.
        self._lists: set[tuple[int, int]] = set()
        self._links = {
            (at, column): targets
            for at, names in enumerate(self._names)
            for column in range(len(names))
            if (targets := list(self._targets(at, column)))
        }
        own = {(at, column) for at, columns in enumerate(self._keys) for column in columns}
        self._unique = own.union(*self._links.values())

    def _key_candidates(self, at: int) -> Iterator[int]:
        for column, name in enumerate(self._names[at]):
            is_own = name != stem_of(name) and (column == 0 or _singular(stem_of(name)) == self._nouns[at])
            if is_own or name in ("id", "key", "code", "sku", "uuid") or name == f"{self._nouns[at]}id":
                yield column

    def _targets(self, at: int, column: int) -> Iterator[tuple[int, int]]:
        name = self._names[at][column]
        stems = nouns_in(name)
        for other, names in enumerate(self._names):
            is_named = self._nouns[other] in stems or (other == at and stem_of(name) in _SELF_STEMS)
            if other == at and column in self._keys[at]:
                continue
            for key in self._keys[other]:
                is_shared = other != at and names[key] == name != "id" and column not in self._keys[at]
                if is_named or is_shared:
                    yield other, key
            if is_named and other != at and name == stem_of(name):
                yield from ((other, key) for key, each in enumerate(names) if each in ("name", "email", name))
            elif other != at and is_list_of(name, self._nouns[other]):
                self._lists.add((at, column))
                yield from ((other, key) for key, each in enumerate(names) if each in ("name", "title"))

    def add(self, at: int, batch: Batch) -> None:
        for column in range(len(self._names[at])):
            place = at, column
            if place in self._unique or place in self._links:
                texts = key_texts(batch.columns, [column])
                if place not in self._unique:
                    texts = [name for text in set(texts) for name in _names_in(text, is_list=place in self._lists)]
                    self._sets.add(place, {text for text in set(texts) if text and text.lower() not in EMPTY_MARKS})
                elif self._sets.add(place, filter(None, texts)) < len(texts):
                    self._unique.remove(place)

    def key_of(self, at: int) -> int | None:
        return next((column for column in self._keys[at] if (at, column) in self._unique), None)

    def links_of(self, at: int, notes: Sequence[list[str]]) -> Iterator[LinkPlan]:
        """Adds to a column's `notes` if only some values keep it from being a reference."""
        for (owner, column), targets in self._links.items():
            if owner != at or (at, column) not in self._sets:
                continue
            usable = (each for each in targets if each in self._unique and each in self._sets)
            missing = {each: self._sets.count_missing((at, column), each) for each in usable}
            if missing and self._sets.count_missing((at, column), "nothing"):
                target = min(missing, key=missing.__getitem__)
                if not missing[target]:
                    yield LinkPlan(
                        columns=(column,),
                        target=target[0],
                        target_columns=(target[1],),
                        is_many=(at, column) in self._lists,
                    )
                    continue
                table = self._tables[target[0]]
                notes[column].append(
                    f"No reference, since {quote(table.headers[target[1]])} in {table.title} lacks "
                    f"{counted(missing[target], 'value')} of this column."
                )

"""What an import into an entity does to its records: all is counted, and the first rows are kept to be shown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from django.utils.text import Truncator, capfirst

from dynmodel.records.access import Access
from dynmodel.records.names import record_names
from dynmodel.records.wording.display import MAX_LINKS, link_names
from dynmodel.records.wording.values import format_value
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.loading.bad_rows import BadRows

Outcome = Literal["added", "updated", "unchanged"]
Values = Mapping[AttributeField, Any]

#: Of the first rows, and again of the first updates and of the first that empty a value.
SHOWN = 10
_MAX_LENGTH = 200


class Update(NamedTuple):
    row: int
    key: int
    #: Only what changes. The user may see these attributes, and a `many` has only the links that they see.
    before: Values
    after: Values


class ShownChange(NamedTuple):
    """One value of an update, in the user's words."""

    row: int
    record: str
    label: str
    before: str
    after: str


@dataclass
class Merged:
    #: The attributes that are written.
    fields: list[AttributeField]
    counts: Counter[Outcome] = field(default_factory=Counter)
    bad_rows: BadRows = field(default_factory=BadRows)
    #: How many stored values of each attribute become empty.
    emptied: Counter[AttributeField] = field(default_factory=Counter)
    updates: list[Update] = field(default_factory=list)
    #: These two are filled by `put_in_words`. The first rows have each one's number, outcome and values of `fields`.
    changes: list[ShownChange] = field(default_factory=list)
    first_rows: list[tuple[int, Outcome, list[str]]] = field(default_factory=list)
    _first_values: list[tuple[int, Outcome, Sequence[Any]]] = field(default_factory=list)
    _emptying_rows: int = 0

    @property
    def labels(self) -> list[str]:
        return list(map(label_of, self.fields))

    @property
    def emptied_count(self) -> int:
        return self.emptied.total()

    @property
    def emptied_by_label(self) -> list[tuple[str, int]]:
        return [(label_of(each), self.emptied[each]) for each in self.fields if each in self.emptied]

    @property
    def updates_not_shown(self) -> int:
        return self.counts["updated"] - len(self.updates)

    def count(self, row: int, outcome: Outcome, values: Sequence[Any]) -> None:
        """`values` are those of `fields`."""
        self.counts[outcome] += 1
        if len(self._first_values) < SHOWN:
            self._first_values.append((row, outcome, values))

    def note_update(self, update: Update) -> None:
        emptied = [each for each, value in update.after.items() if value is None]
        if emptied:
            self.emptied.update(emptied)
            self._emptying_rows += 1
        if len(self.updates) < SHOWN or (emptied and self._emptying_rows <= SHOWN):
            self.updates.append(update)

    def put_in_words(self, access: Access, entity_class: EntityClass) -> None:
        """In the import's transaction, since a link may lead to a record that only the import has."""
        names = record_names(access, entity_class, [update.key for update in self.updates])
        self.changes = [
            ShownChange(row, names[key], label_of(each), *(_words(access, each, it[each]) for it in (before, after)))
            for row, key, before, after in sorted(self.updates, key=lambda update: update.row)
            for each in after
        ]
        self.first_rows = [
            (row, outcome, [_words(access, each, value) for each, value in zip(self.fields, values, strict=True)])
            for row, outcome, values in self._first_values
        ]


def label_of(field: AttributeField) -> str:
    return str(capfirst(field.field.verbose_name))


def _words(access: Access, field: AttributeField, value: Any) -> str:
    if value is None or not field.attribute.to:
        return Truncator(format_value(field, value)).chars(_MAX_LENGTH)
    keys = value if field.is_many else [value]
    return ", ".join([*link_names(access, field, keys[:MAX_LINKS]).values(), *["…"] * (len(keys) > MAX_LINKS)])

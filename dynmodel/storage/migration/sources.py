"""The rows that a fill runs over, as they are before the publish: an entity's records, or the links of a `many`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dynmodel.schema.document import Attribute, Entity
from dynmodel.schema.formulas.checking import Checker, Context, Formula
from dynmodel.schema.formulas.syntax import NamePath, parse
from dynmodel.schema.formulas.tree import Node, Place
from dynmodel.schema.scope import Member
from dynmodel.storage.catalogue import SOURCE, TARGET, StoredAttribute, Table
from dynmodel.storage.layout import Layout
from dynmodel.storage.migration.sql import BATCH_SIZE
from dynmodel.storage.physical import field_name, link_columns, link_rows, stored_rows


@dataclass(frozen=True)
class Subset:
    """Some of a table's rows."""

    #: A table with a copy of each that exists.
    table: str
    #: SQL that holds for the `id` of each, whether or not it exists.
    condition: str


@dataclass(frozen=True)
class Source:
    """An entity's records."""

    layout: Layout
    entity: Entity
    #: If not all the rows count.
    subset: Subset | None = field(default=None, kw_only=True)

    @property
    def table(self) -> str:
        return self.subset.table if self.subset else self._whole_table

    @property
    def _whole_table(self) -> str:
        return self.layout.table(self.entity.name)[0]

    @property
    def prefix(self) -> str:
        """How the keys of its rows start. Stored provenance depends on their spelling."""
        return f"{self.entity.uid}/record/"

    def check(self, text: str, key: str = "fill", *, is_condition: bool = False) -> Formula:
        """Raises FormulaError."""
        checker, context = self._start(key)
        tree = checker.check(parse(text), context)
        return checker.finish(checker.calls.condition(tree, "The result") if is_condition else tree)

    def batches(self) -> Iterator[dict[int, str]]:
        """By the id of each row in `table`, in order: a key that stays the same through conversions and restores."""
        batch = self._keyed(self._rows().order_by("id")[:BATCH_SIZE])
        while batch:
            yield batch
            batch = self._keyed(self._rows().order_by("id").filter(id__gt=max(batch))[:BATCH_SIZE])

    def find(self, keys: Collection[str]) -> dict[int, str]:
        """Those of the rows with these keys that there are."""
        records = {int(key.removeprefix(self.prefix).partition("/")[0]) for key in keys}
        return {row: key for row, key in self._keyed(self._rows_of(sorted(records))).items() if key in keys}

    def has_rows(self) -> bool:
        return bool(self._rows().exists())

    def _start(self, key: str) -> tuple[Checker, Context]:
        return Checker(self.layout.scope, key), Context.of(self.entity)

    def _rows(self) -> Any:
        return stored_rows(self.table, ()).values_list("id")

    def _rows_of(self, records: Sequence[int]) -> Any:
        return self._rows().filter(id__in=records).order_by("id")

    def _keyed(self, rows: Any) -> dict[int, str]:
        return {row[0]: self.prefix + "/".join(map(str, row[1:] or row)) for row in rows}


@dataclass(frozen=True)
class PairSource(Source):
    """The links of a `many`. A formula is read on the record that has the link, and the `many` is its one target."""

    links: Attribute
    #: The link table as an entity with two references. No formula can name it.
    pair: Entity

    @classmethod
    def of(cls, layout: Layout, entity: Entity, links: Attribute) -> "PairSource":
        column = layout.catalogue.tables[entity.uid].attributes[links.uid].column
        ends = (
            Attribute(name="#owner", uid=SOURCE, type="reference", to=entity.name),
            Attribute(name=links.name, uid=TARGET, type="reference", to=links.to),
        )
        pair = Entity(name=f"{entity.name}#{links.name}", uid=f"#{links.uid}", attributes=ends)
        stored = {each.name: StoredAttribute(attribute=each.name, column=each) for each in link_columns("", column)}
        tables = layout.catalogue.tables | {pair.uid: Table(name=column.name, entity=pair.name, attributes=stored)}
        return cls(Layout(layout.scope, layout.catalogue.model_copy(update={"tables": tables})), entity, links, pair)

    @property
    def _whole_table(self) -> str:
        return self.layout.catalogue.tables[self.pair.uid].name

    @property
    def prefix(self) -> str:
        return f"{self.entity.uid}/{self.links.uid}/"

    def _start(self, key: str) -> tuple[Checker, Context]:
        owner = Place(via=(Member(self.pair, self.pair.attributes[0]),))
        return _PairChecker(self, key), Context(self.entity, owner, (self.entity, owner))

    def _rows(self) -> Any:
        column = self.layout.catalogue.tables[self.entity.uid].attributes[self.links.uid].column
        return link_rows(column.named(self.table)).values_list("id", field_name(SOURCE), field_name(TARGET))

    def _rows_of(self, records: Sequence[int]) -> Any:
        return self._rows().filter(**{f"{field_name(SOURCE)}__in": records}).order_by("id")


class _PairChecker(Checker):
    def __init__(self, source: PairSource, key: str) -> None:
        super().__init__(source.layout.scope, key)
        self._source = source

    def _path(self, path: NamePath, context: Context) -> Node:
        source, (first, *rest) = self._source, path.words
        name = self.scope.aliases.members.get((source.entity.name, first.text), first.text)
        if context.is_own_text and context.place == context.this[1] and name == source.links.name:
            path = replace(path, words=(replace(first, text=name), *rest))
            context = replace(context, entity=source.pair, place=Place())
        return super()._path(path, context)

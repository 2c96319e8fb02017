"""A board's columns, the first cards of each, and moving a card. No query's cost grows with a column's length."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from django.db.models import Count, Exists, F, OrderBy, OuterRef, Q, QuerySet, Value
from django.utils.translation import gettext as _

from dynmodel.errors import ConflictError, InvalidArgumentError, NotFoundError
from dynmodel.records.access import Access
from dynmodel.records.name_order import name_order
from dynmodel.records.names import record_names
from dynmodel.records.saving import RecordWriter
from dynmodel.records.transactions import WriteTransaction
from dynmodel.records.users import by_username, is_user_model, may_pick_users
from dynmodel.records.wording.display import link_names
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass, Record

MAX_COLUMNS = 20
NONE, HIDDEN = "none", "hidden"
_VALUE_MARK, _VALUE = "is-", "_board_value"


@dataclass(frozen=True)
class Column:
    #: `hidden` holds the cards that link to a record which the user may not see.
    kind: Literal["value", "none", "hidden"]
    #: Names it in an address. An enum value keeps its key when it is renamed.
    key: str
    label: str
    value: Any = None


@dataclass
class Stack:
    """The first cards of a column."""

    records: list[Record] = field(default_factory=list)
    has_more: bool = False


class Board:
    """One entity's records by an enum or a reference, which the user must be allowed to see.

    Its methods take the records to show: some of `Access.rows`, in order.
    """

    def __init__(self, access: Access, entity_class: EntityClass, by: AttributeField) -> None:
        self.access, self.entity_class, self.by = access, entity_class, by
        self._shape, self._name = by.layout.shape(by.attribute), by.field.attname
        self._codes = {name: code for code, name in self._shape.names_by_code.items()}

    @property
    def basis(self) -> str:
        """What its keys refer to. They keep their meaning for as long as this stays the same."""
        return f"{self.entity_class.entity.uid}:{self.by.attribute.uid}:{self._shape.target}"

    def key_of(self, value: Any) -> str:
        return NONE if value is None else f"{_VALUE_MARK}{self._codes.get(value, value)}"

    def key_of_card(self, record: Record) -> str:
        """For one of `stacks`."""
        return self.key_of(getattr(record, _VALUE))

    def columns(self, records: QuerySet[Any], page: int = 1) -> tuple[list[Column], bool]:
        """One page of them, and whether another follows. Those for no value and for hidden links are on each."""
        start = (page - 1) * MAX_COLUMNS
        values = list(self._values(records)[start : start + MAX_COLUMNS + 1])
        labels = self._labels(values[:MAX_COLUMNS])
        columns = [Column("value", self.key_of(value), label, value) for value, label in labels.items()]
        if not (self.by.attribute.required and self.by.is_column):
            columns.insert(0, Column("none", NONE, _("Not set")))
        if self.access.hides_links(self.by):
            columns.append(Column("hidden", HIDDEN, _("Other")))
        return columns, len(values) > MAX_COLUMNS

    def stacks(
        self, records: QuerySet[Any], limits: Mapping[Column, int], including: int | None = None
    ) -> dict[Column, Stack]:
        """So many cards of each column, and also the record `including`, however far down its column it is."""
        columns, stacks = list(limits), {each: Stack() for each in limits}
        if not columns:
            return stacks
        # SQLite allows no LIMIT on a part of a UNION, but it does in a subquery there.
        first, *others = (
            self.access.all_rows(self.entity_class)
            .filter(pk__in=self._cards(records, each).values("pk")[: limits[each] + 1])
            .order_by()
            .values_list("pk", Value(at))
            for at, each in enumerate(columns)
        )
        places = dict(first.union(*others, all=True) if others else first)
        by_value = {each.value: each for each in columns if each.kind != "hidden"}
        found = defaultdict[Column, list[Record]](list)
        for record in records.filter(pk__in=[*places, including]).annotate(**{_VALUE: F(self._name)}):
            # The value that has just been read decides, since the card may have moved between the two queries.
            column = by_value.get(getattr(record, _VALUE))
            if column is None and record.pk in places and columns[places[record.pk]].kind == "hidden":
                column = columns[places[record.pk]]
            if column is not None:
                found[column].append(record)
        for column, cards in found.items():
            shown = [each for at, each in enumerate(cards) if at < limits[column] or each.pk == including]
            stacks[column] = Stack(shown, has_more=len(cards) > limits[column])
        return stacks

    def counts(self, records: QuerySet[Any], columns: Sequence[Column]) -> dict[Column, int]:
        """Unlike the rest, this reads every record of those columns."""
        rows = records.order_by().prefetch_related(None)
        values = [each.value for each in columns if each.kind == "value"]
        groups = rows.filter(**{f"{self._name}__in": values}).values_list(self._name).annotate(Count("pk"))
        by_value = dict(groups)
        return {
            each: by_value.get(each.value, 0) if each.kind == "value" else rows.filter(self._condition(each)).count()
            for each in columns
        }

    def move(self, write: WriteTransaction, key: int | str, source: str, target: str) -> str:
        """Sets a record's value, as long as it is still in the column `source`. Returns a sentence that says so.

        The columns are given by their keys. Raises ConflictError, or as `RecordWriter` does.
        """
        self.access.require("change", self.entity_class.entity)
        value, writer = self._value_of(target), RecordWriter(write, self.entity_class)
        try:
            record = writer.lock(key)
        except NotFoundError:
            raise NotFoundError(_("The record has been deleted, or you may no longer see it.")) from None
        present = getattr(record, self._name)
        name = record_names(self.access, self.entity_class, [record.pk])[record.pk]
        if present == value:
            return _("“%(name)s” is in “%(column)s” already.") % {"name": name, "column": self._label(value)}
        if self.key_of(present) != source:
            raise ConflictError(_("Somebody else has moved it to “%s” meanwhile.") % self._label(present))
        writer.update(record, {self.by: value})
        return _("Moved “%(name)s” to “%(column)s”.") % {"name": name, "column": self._label(value)}

    def _value_of(self, key: str) -> Any:
        if key == NONE:
            return None
        text, gone = key.removeprefix(_VALUE_MARK), InvalidArgumentError(_("The board has no such column any more."))
        try:
            value = self.by.rules.parse(text) if self.by.attribute.to else self._shape.names_by_code.get(text)
        except ValueError:
            raise gone from None
        if value is None or text == key:
            raise gone
        return value

    def _label(self, value: Any) -> str:
        return _("Not set") if value is None else self._labels([value])[value]

    def _labels(self, values: list[Any]) -> dict[Any, str]:
        if self.by.attribute.to:
            return link_names(self.access, self.by, values)
        labels = dict(self.by.field.flatchoices)
        return {each: str(labels.get(each, each)) for each in values}

    def _values(self, records: QuerySet[Any]) -> Any:
        """In order. A linked record that has no card gets a column only if the user's form would offer it."""
        if not (target := self.by.attribute.to):
            return [name for name, _label in self.by.field.flatchoices]
        targets = self.access.link_targets(self.by)
        has_cards = Exists(records.filter(**{self._name: OuterRef("pk")}))
        order: list[Any] = []
        if is_user_model(target):
            order = [by_username()]
            is_offered = self.access.may_browse(target) or may_pick_users(self.access, self.by)
            if not is_offered:
                targets = targets.filter(has_cards)
            elif any(each.name == "is_active" for each in targets.model._meta.concrete_fields):
                targets = targets.filter(Q(is_active=True) | has_cards)
        elif not self.access.may_browse(target):
            targets = targets.filter(has_cards)
        elif target in self.access.state.classes:
            order = name_order(self.access, self.access.state.classes[target])
        else:
            order = list(targets.model._meta.ordering)
        keys = targets.values_list("pk", flat=True)
        # Where they do not all fit, a page of empty columns must not hide those that have cards.
        if len(keys.order_by()[: MAX_COLUMNS + 1]) > MAX_COLUMNS:
            order.insert(0, has_cards.desc())
        return keys.order_by(*order, "pk")

    def _cards(self, records: QuerySet[Any], column: Column) -> QuerySet[Any]:
        """In an order that also holds in a subquery."""
        cards, order = records.filter(self._condition(column)), list[Any]()
        if column.kind == "none" and self.by.is_column:
            # This changes no order, but PostgreSQL does not see that the index has the one for IS NULL without it.
            order.append(F(self._name).asc())
        for at, term in enumerate(records.query.order_by):
            if isinstance(term, OrderBy):
                # Django resolves an order too late to keep the aliases of its subqueries apart from those around it.
                cards = cards.alias(**{f"_order_{at}": term.expression})
                order.append(OrderBy(F(f"_order_{at}"), term.descending, term.nulls_first, term.nulls_last))
            else:
                order.append(term)
        return cards.order_by(*order)

    def _condition(self, column: Column) -> Q:
        if column.kind == "hidden":
            linked = self.access.all_rows(self.access.state.classes[str(self.by.attribute.to)])
            hidden = linked.exclude(pk__in=self.access.link_targets(self.by).values("pk"))
            return Q((f"{self._name}__in", hidden.values("pk")))
        return Q((f"{self._name}__isnull", True)) if column.kind == "none" else Q((self._name, column.value))

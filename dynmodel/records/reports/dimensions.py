"""What a report's groups differ by, as a reader sees it. `year(x)` and `month(x)` together are one dimension."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from django.utils.dates import MONTHS, MONTHS_3, WEEKDAYS
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from dynmodel.records.access import Access
from dynmodel.records.names import record_names
from dynmodel.records.reports.formula_words import formula_heading
from dynmodel.records.reports.wording import attribute_text, language, member_label
from dynmodel.records.tables import batched
from dynmodel.records.users import is_user_model, user_name
from dynmodel.records.wording.labels import in_sentence
from dynmodel.records.wording.values import plain_text
from dynmodel.schema.document import Entity
from dynmodel.schema.formulas.summaries import Column
from dynmodel.schema.formulas.tree import Call, Node, Read
from dynmodel.schema.hosts import host_models, is_host
from dynmodel.storage.text.sorting import sort_key

#: The results of a dimension's formulas for one group.
Key = tuple[Any, ...]

_DATE_PARTS = ("year", "month", "day", "weekday")
#: A longer period is drawn without its gaps, so that one mistyped year does not leave a chart empty.
_MAX_FILLED_DAYS, _MAX_FILLED_STEPS = 7500, 600


class Dimension:
    #: Whether its keys lie on a scale, as dates and numbers do.
    is_ordered = False

    def __init__(self, access: Access, entity: Entity, *columns: Column) -> None:
        self.access, self.entity, self.columns, self.column = access, entity, columns, columns[0]

    @property
    def heading(self) -> str:
        path = [member_label(each) for each in self.column.path[-2:]]
        return " ".join([path[0], *map(in_sentence, path[1:])]) if path else self._heading_of_formula()

    def label(self, key: Key) -> str:
        return _("Not set") if None in key else self._label(*key)

    def order(self, key: Key) -> tuple[Any, ...]:
        """For sorting, with the empty group last."""
        return (1,) if None in key else (0, self._order(*key))

    def load(self, keys: Collection[Key]) -> None:
        """Call it before `label` and `order`, with all the keys that they will get."""

    def without_gaps(self, keys: Sequence[Key]) -> list[Key]:
        """Keys that are in order, and those between them that no record has."""
        return list(keys)

    def _heading_of_formula(self) -> str:
        return formula_heading(self.access, self.entity, self.column.text)

    def _label(self, *values: Any) -> str:
        return attribute_text(self.access, self.column, values[0])

    def _order(self, *values: Any) -> Any:
        return sort_key(values[0]) if isinstance(values[0], str) else values


class Choices(Dimension):
    def __init__(self, access: Access, entity: Entity, column: Column) -> None:
        super().__init__(access, entity, column)
        enumeration = access.state.layout.scope.enumeration(str(column.type.target))
        self._values = {each.name: (at, each) for at, each in enumerate(enumeration.values if enumeration else ())}

    def _label(self, *values: Any) -> str:
        return self._values[values[0]][1].label_in(language())

    def _order(self, *values: Any) -> Any:
        return self._values[values[0]][0]


class Links(Dimension):
    """A record whose name the user may not see goes by its number."""

    def __init__(self, access: Access, entity: Entity, column: Column) -> None:
        super().__init__(access, entity, column)
        self._names: dict[Any, str] = {}

    def load(self, keys: Collection[Key]) -> None:
        ids, target = {key[0] for key in keys} - {None, *self._names}, str(self.column.type.target)
        if not is_host(target):
            self._names |= record_names(self.access, self.access.state.classes[target], ids)
            return
        model = host_models()[target]
        self._names |= {key: f"{capfirst(model._meta.verbose_name)} {key}" for key in ids}
        name: Callable[[Any], str] = user_name if is_user_model(target) else str
        for batch in batched(ids) if is_user_model(target) or self.access.may_browse(target) else ():
            found = model._base_manager.in_bulk(batch)
            self._names |= {key: name(found[own]) for key in batch if (own := model._meta.pk.to_python(key)) in found}

    def _label(self, *values: Any) -> str:
        return self._names[values[0]]

    def _order(self, *values: Any) -> Any:
        return sort_key(self._names[values[0]]), values[0]


class Scale(Dimension):
    is_ordered = True

    def without_gaps(self, keys: Sequence[Key]) -> list[Key]:
        filled = [key for key in keys if None not in key]
        steps, is_daily = filled[:1], self.column.type.kind == "date" or len(self.columns) == 3
        limit = _MAX_FILLED_DAYS if is_daily else _MAX_FILLED_STEPS
        while steps and steps[-1] != filled[-1]:
            if len(steps) >= limit or (following := self._after(*steps[-1])) is None:
                return list(keys)
            steps.append(following)
        return [*steps, *keys[len(filled) :]]

    def _after(self, *values: Any) -> Key | None:
        return (values[0] + timedelta(days=1),) if self.column.type.kind == "date" else None

    def _heading_of_formula(self) -> str:
        source = _without_date(self.column.tree)
        return member_label(source.member) if isinstance(source, Read) else super()._heading_of_formula()


class DateParts(Scale):
    """One part of a date, or its year and month, or those and its day."""

    def __init__(self, access: Access, entity: Entity, *columns: Column) -> None:
        super().__init__(access, entity, *columns)
        self._parts = tuple(_date_part(each)[0] for each in columns)

    def _heading_of_formula(self) -> str:
        part = {"year": _("Year"), "month": _("Month"), "day": _("Day"), "weekday": _("Weekday")}[self._parts[-1]]
        source = _date_part(self.column)[1]
        return f"{member_label(source.member)} ({in_sentence(part)})" if isinstance(source, Read) else part

    def _label(self, *values: Any) -> str:
        numbers = [int(each) for each in values]
        match self._parts:
            case ("year", "month", "day"):
                return plain_text(date(*numbers))
            case ("year", "month"):
                return f"{capfirst(MONTHS_3[numbers[1]])} {numbers[0]}"
            case ("month",):
                return str(MONTHS[numbers[0]])
            case ("weekday",):
                return str(WEEKDAYS[numbers[0] - 1])
        return str(numbers[0])

    def _after(self, *values: Any) -> Key | None:
        if len(values) == 3:
            return tuple(map(Decimal, (date(*map(int, values)) + timedelta(days=1)).timetuple()[:3]))
        if len(values) == 2 and values[1] == 12:
            return values[0] + 1, Decimal(1)
        return *values[:-1], values[-1] + 1


def dimensions_of(access: Access, entity: Entity, columns: Sequence[Column]) -> Iterator[Dimension]:
    """In the order of the columns, each of which is in exactly one."""
    rest = list(columns)
    while rest:
        dimension = _first_dimension(access, entity, rest)
        yield dimension
        del rest[: len(dimension.columns)]


def _first_dimension(access: Access, entity: Entity, columns: Sequence[Column]) -> Dimension:
    part, source = _date_part(column := columns[0])
    for size in (3, 2):
        if [_date_part(each) for each in columns[:size]] == [(name, source) for name in _DATE_PARTS[:size]]:
            return DateParts(access, entity, *columns[:size])
    if part:
        return DateParts(access, entity, column)
    if column.type.kind in ("number", "date", "datetime", "time"):
        return Scale(access, entity, column)
    kinds: dict[str, Callable[[Access, Entity, Column], Dimension]] = {"enum": Choices, "record": Links}
    return kinds.get(column.type.kind, Dimension)(access, entity, column)


def _date_part(column: Column) -> tuple[str, Node | None]:
    """Which part of what date the formula takes. A formula attribute has a label and a format of its own."""
    if isinstance(tree := column.tree, Call) and tree.operation in _DATE_PARTS and not column.path:
        return tree.operation, _without_date(tree.arguments[0])
    return "", None


def _without_date(node: Node) -> Node:
    return node.arguments[0] if isinstance(node, Call) and node.operation in ("date", "same") else node

"""Leaves to PostgreSQL the rows on which a review has nothing to say, such as "42" on its way to an integer.

`cells` defines what every value becomes. A condition here only picks rows for which SQL is sure to give the
same value and the same mark, so leaving a row out of it is always safe.
"""

from calendar import monthrange
from dataclasses import dataclass
from typing import Any

from django.db import connection

from dynmodel.schema.conversions import Shape
from dynmodel.schema.values import MAX_INDEXED_BYTES, ValueRules
from dynmodel.storage.catalogue import Column, Slot, StoredAttribute
from dynmodel.storage.migration.marks import mark_sql
from dynmodel.storage.migration.planning import AttributeMigration, fill_text
from dynmodel.storage.migration.sql import execute, quote
from dynmodel.storage.physical import db_type, stored_field

_NUMBERS = ("integer", "decimal")
#: Any number of so many digits fits in 64 bits.
_INTEGER_DIGITS = 18
#: The usual years, and the days that every year has. PostgreSQL finds a text in such lists in a quarter of the time
#: that a pattern takes. A cast of a day that does not exist would fail the whole statement.
_YEARS = ",".join(f"{year}-" for year in range(1850, 2150))
_DAYS = ",".join(f"{month:02}-{day + 1:02}" for month in range(1, 13) for day in range(monthrange(2031, month)[1]))
_DAY_LENGTH = len("2031-01-30")
#: PostgreSQL also has days that Python has not.
_KNOWN_DAYS = "BETWEEN '0001-01-01' AND '9999-12-31'"


@dataclass(frozen=True)
class PlainRows:
    """SQL on the table's columns as they are before the publish. `value` may fail where `condition` does not hold."""

    condition: str
    value: str
    #: The generation that the value counts as made from.
    origin: int = 0
    #: Where an original bears on the value: a join to it, and what else must hold of a row.
    join: str = ""
    agrees: str = ""

    @property
    def value_or_null(self) -> str:
        """Safe for every row, and right for the plain ones."""
        return f"CASE WHEN {self.condition} THEN {self.value} END"

    def rows(self, table: str, *, plain: bool) -> str:
        """The SQL from FROM to the end of WHERE that picks the plain rows, or all others."""
        condition = f"CASE WHEN {self.condition} THEN {self.agrees} END" if self.agrees else self.condition
        return f"FROM {quote(table)} {self.join} WHERE ({condition}) IS {'' if plain else 'NOT '}TRUE"

    def write_originals(self, table: str, old: Column, new: Column, slot: Slot) -> None:
        execute(
            f"INSERT INTO {quote(slot.table)} (slot, id, value, mark) SELECT {slot.number}, id, "
            f"{_spelled(old)}, {mark_sql(self.value, new.shape, self.origin)} {self.rows(table, plain=True)}"
        )


def _spelled(column: Column) -> str:
    """`originals.as_text` for a plain row."""
    name = quote(column.name)
    return f"({name} AT TIME ZONE 'UTC')::text || '+00:00'" if column.shape.type == "datetime" else f"{name}::text"


def plain_rows(change: AttributeMigration, default: Any) -> PlainRows | None:
    """None if every row must go through Python. `default` is what an empty record gets, as it is stored."""
    attribute, before, column = change.rules.attribute, change.before, change.after.column
    is_computed = change.computed_after is not None or fill_text(attribute)
    if not _is_supported() or is_computed or attribute.pattern is not None or column.is_table:
        return None
    if before is None:
        return None if default is None else PlainRows("true", _literal(default, column))
    if before.retired or before.column.shape.definition.is_opaque:
        return None
    source = quote(before.column.name)
    has_points = change.notation.decimal_mark == "point"
    conversion = (
        _conversion(source, before.column.shape, column.shape, has_points) if change.fresh else ("true", source)
    )
    if conversion is None:
        return None
    fits, value = conversion
    # Only CASE makes sure that the value is not computed where it does not fit.
    condition = (
        f"CASE WHEN {fits} THEN {_within_limits(value, change.rules, column)} END" if _has_limits(column) else fits
    )
    condition = (
        f"({source} IS NULL OR {condition})" if not column.required else f"({source} IS NOT NULL AND {condition})"
    )
    plain = PlainRows(condition, value, len(before.originals))
    return _minding_originals(plain, change, before) if change.fresh else plain


def _is_supported() -> bool:
    # With other settings the database would count a text's characters, or spell a date, differently.
    return (
        connection.vendor == "postgresql"
        and _setting("server_encoding") == "UTF8"
        and _setting("DateStyle").startswith("ISO")
    )


def _setting(name: str) -> Any:
    connection.ensure_connection()
    return connection.connection.info.parameter_status(name)


def _literal(value: Any, column: Column) -> str:
    operations: Any = connection.ops
    field = stored_field(column.shape)
    # With no precision, which would round a bound.
    kind = db_type(column.shape).partition("(")[0]
    return str(operations.compose_sql(f"(%s)::{kind}", [field.get_db_prep_save(value, connection)]))


def _conversion(name: str, source: Shape, target: Shape, has_points: bool) -> tuple[str, str] | None:
    """The condition under which a value converts exactly, and what it becomes.

    `has_points` says that a point in a text is known to be the decimal mark.
    """
    is_text = source.definition.is_text
    if {source.type, target.type} & {"date", "datetime"}:
        return _day_conversion(name, source, target)
    if target.definition.is_free_text and (is_text or source.type == "integer"):
        # A blank text becomes empty, and Python knows of more kinds of blank than SQL does.
        conditions = [f"{name} ~ '[!-~]'"] * is_text + [f"length({name}::text) <= {target.length}"] * bool(
            target.length
        )
        return " AND ".join(conditions) or "true", f"{name}::text"
    if target.type not in _NUMBERS:
        return None
    digits = _INTEGER_DIGITS if target.type == "integer" else target.digits - target.places
    value = f"{name}::{'bigint' if target.type == 'integer' else 'numeric'}"
    if source.type in _NUMBERS:
        return f"abs({name}::numeric) < 1e{digits} AND round({name}, {target.places}) = {name}", value
    if not is_text or not digits:
        return None
    fraction = f"([.][0-9]{{1,{target.places}}})?" if target.places and has_points else ""
    pattern = f"{name} ~ '^(0|-?[1-9][0-9]{{0,{digits - 1}}}){fraction}$'"
    # Most are positive whole numbers, which this finds in a third of the pattern's time.
    whole = f"ascii({name}) > 48 AND octet_length({name}) <= {digits} AND translate({name}, '0123456789', '') = ''"
    return f"({whole} OR {pattern})", value


def _day_conversion(name: str, source: Shape, target: Shape) -> tuple[str, str] | None:
    """For a whole day: a date, a text that spells one as the API does, or a moment at midnight in UTC."""
    # As a moment, a text is read in the installation's zone.
    if source.definition.is_text and target.type == "date":
        condition = f"left({name}, 5) = ANY('{{{_YEARS}}}') AND substr({name}, 6) = ANY('{{{_DAYS}}}')"
        day = f"{name}::date"
    elif source.type == "date":
        condition, day = f"{name} {_KNOWN_DAYS}", name
    elif source.type == "datetime":
        day = f"({name} AT TIME ZONE 'UTC')::date"
        condition = f"{day} {_KNOWN_DAYS} AND {day} = {name} AT TIME ZONE 'UTC'"
    else:
        return None
    if target.type == "date":
        return condition, day
    if target.type == "datetime":
        return condition, f"({day}::timestamp AT TIME ZONE 'UTC')"
    fits = source.type == "date" and target.definition.is_free_text and (target.length or _DAY_LENGTH) >= _DAY_LENGTH
    return (condition, f"{name}::text") if fits else None


def _has_limits(column: Column) -> bool:
    return column.bounds[:2] != (None, None) or (column.shape.definition.is_text and (column.unique or column.index))


def _within_limits(value: str, rules: ValueRules, column: Column) -> str:
    if column.shape.definition.is_text:
        return f"octet_length({value}) <= {MAX_INDEXED_BYTES}"
    bounds = ((">=", rules.minimum), ("<=", rules.maximum))
    return " AND ".join(f"{value} {sign} {_literal(bound, column)}" for sign, bound in bounds if bound is not None)


def _minding_originals(plain: PlainRows, change: AttributeMigration, before: StoredAttribute) -> PlainRows | None:
    """SQL may convert a row only if it is unedited since the last conversion and the result equals its original."""
    family = change.after.column.shape.family
    kin = [original for original in before.originals if original.column.shape.family == family]
    if change.generation == plain.origin or (change.generation is None and not kin):
        return plain
    if len(before.originals) > 1 or not kin:
        return None
    join, earlier, mark = "", quote(kin[0].column.name), quote(kin[0].marks)
    if slot := kin[0].slot:
        # No column of an entity has a space in its name.
        earlier, mark = f'"old value"::{db_type(kin[0].column.shape)}', '"old mark"'
        join = (
            f'LEFT JOIN (SELECT id, value "old value", mark "old mark" FROM {quote(slot.table)} '
            f"WHERE slot = {slot.number}) originals USING (id)"
        )
    unwritten = f"{mark} = {mark_sql(quote(before.column.name), before.column.shape, 0)}"
    return PlainRows(
        plain.condition, plain.value, 0, join, f"{unwritten} AND {earlier} IS NOT DISTINCT FROM {plain.value}"
    )

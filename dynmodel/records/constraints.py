"""The checks that need the stored record: rules, required links and unique values."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef
from django.utils.text import capfirst
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from dynmodel.errors import InvalidArgumentError
from dynmodel.records.access import Access
from dynmodel.records.tables import batched
from dynmodel.schema.formulas.checking import check_condition
from dynmodel.schema.formulas.tree import Node
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.storage.formulas import Givens, Program

#: The attribute at fault, or None for the record as a whole, and what is wrong.
Problem = tuple[AttributeField | None, str]
WHOLE_RECORD = "__all__"
_PROGRAM_LIMIT_EXCEEDED = "54000"


class Clash(str):
    """The message that a unique value is taken."""

    __slots__ = ("holder",)
    #: The id of the record that has the value. The user may not be allowed to see it.
    holder: int

    @classmethod
    def of(cls, message: str, holder: int) -> "Clash":
        clash = cls(message)
        clash.holder = holder
        return clash


class InvalidRecordError(InvalidArgumentError):
    """Its `fields` are by attribute name, with `__all__` for the record as a whole."""

    @classmethod
    def of(cls, problems: Iterable[Problem], access: Access) -> "InvalidRecordError":
        """Names no attribute that the user may not see."""
        fields: dict[str, list[str]] = {}
        for each, message in (masked(problem, access) for problem in problems):
            messages = fields.setdefault(each.attribute.name if each else WHOLE_RECORD, [])
            messages += [] if message in messages else [message]
        return cls.for_fields(fields)


def masked(problem: Problem, access: Access) -> Problem:
    if (each := problem[0]) and not access.may_see(each):
        return None, _("A value that you may not see is missing or not allowed. Ask an administrator.")
    return problem


def in_words(problem: Problem, access: Access) -> str:
    each, message = masked(problem, access)
    return f"{capfirst(each.field.verbose_name)}: {message}" if each else message


def is_too_large(error: Exception) -> bool:
    """Whether PostgreSQL has refused a row for its size."""
    return getattr(error.__cause__, "sqlstate", None) == _PROGRAM_LIMIT_EXCEEDED


def has_constraints(entity_class: EntityClass) -> bool:
    return bool(entity_class.entity.rules or _required_links(entity_class))


def violations(
    entity_class: EntityClass,
    records: Mapping[int, Givens],
    *,
    links: bool = True,
    applies: Callable[[int, Node], bool] = lambda key, rule: True,
) -> dict[int, list[Problem]]:
    """The rules that each record breaks, and with `links` each required `many` that is empty.

    `records` has what the rules are given for each id. `applies` is asked about each rule that is broken.
    """
    alike: dict[Givens, list[int]] = defaultdict(list)
    for key, givens in records.items():
        alike[givens].append(key)
    found = defaultdict(list)
    for givens, keys in alike.items():
        for key, problem, rule in _failed_checks(entity_class, keys, givens, links):
            if rule is None or applies(key, rule):
                found[key].append(problem)
    return dict(found)


def _failed_checks(
    entity_class: EntityClass, keys: list[int], givens: Givens, links: bool
) -> Iterator[tuple[int, Problem, Node | None]]:
    checks: list[tuple[Any, Problem, Node | None]] = [
        (
            Exists(each.field.remote_field.through.objects.filter(source=OuterRef("pk"))),
            (each, _("This is required.")),
            None,
        )
        for each in (_required_links(entity_class) if links else ())
    ]
    checks += [
        (program.value(models.BooleanField(), givens), (None, rule.message_in(get_language() or "en")), program.tree)
        for rule, program in entity_class.rule_programs
    ]
    for batch in batched(keys) if checks else ():
        rows = entity_class.model.objects.filter(pk__in=batch).values_list("pk", *(check[0] for check in checks))
        for key, *results in rows:
            for (_check, problem, rule), holds in zip(checks, results, strict=True):
                if holds is False:
                    yield key, problem, rule


def _required_links(entity_class: EntityClass) -> list[AttributeField]:
    return [each for each in entity_class.fields.values() if each.is_many and each.attribute.required]


def clashes(record: Any, access: Access, unchecked: Collection[AttributeField] = ()) -> list[Problem]:
    """Which `unique` the record would break. Those that involve one of `unchecked` are passed over."""
    entity_class: EntityClass = record._entity_class
    entity, layout, problems = entity_class.entity, entity_class.layout, list[Problem]()

    def find_twin(fields: list[AttributeField], where: str | None = None) -> int | None:
        if any(each in unchecked or each.is_empty_in(record) for each in fields):
            return None
        values = {each.field.attname: getattr(record, each.field.attname) for each in fields}
        others = entity_class.model.objects.exclude(pk=record.pk).filter(**values)
        if where:
            condition = Program(check_condition(layout.scope, entity, where).tree, layout)
            others = others.filter(condition.value(models.BooleanField()))
        return next(iter(others.values_list("pk", flat=True)[:1]), None)

    for each in entity_class.fields.values():
        if each.attribute.unique and (twin := find_twin([each])) is not None:
            problems.append((each, Clash.of(record.unique_error_message(type(record), (each.name,)).messages[0], twin)))
    for unique in entity.unique:
        fields = [entity_class.fields[name] for name in unique.attributes]
        if (twin := find_twin(fields, unique.where)) is None:
            continue
        if all(map(access.may_see, fields)):
            labels = ", ".join(str(each.field.verbose_name) for each in fields)
            message = _("Another record already has these values: %(labels)s.") % {"labels": labels}
            problems.append((None, Clash.of(message, twin)))
        else:
            problems.append((None, _("This record would be a duplicate of another.")))
    return problems

"""The one way that a record is saved with all its checks, for the admin, the REST API and host code alike.

Rules are checked on the stored record, since they may read formulas and links. So all of this belongs in a
transaction that a refusal undoes.
"""

from collections.abc import Collection, Iterable
from typing import Any

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import IntegrityError, OperationalError, models, transaction
from django.utils.translation import get_language, gettext_lazy
from django.utils.translation import gettext as _

from dynmodel.schema.formulas.checking import check_condition
from dynmodel.storage.entity_class import EntityClass
from dynmodel.storage.formulas import Program

_PROGRAM_LIMIT_EXCEEDED = "54000"
RACE = gettext_lazy("Another request has just taken a unique value or changed a linked record. Nothing was saved.")


def store(
    record: Any,
    *,
    given: Collection[str] = (),
    only: Iterable[str] | None = None,
    force_insert: bool = False,
    goes_on: bool = True,
) -> None:
    """Saves a record whose inputs have passed `clean_fields`. Raises ValidationError, keyed by Python name.

    `given` names the attributes that are to get no computed default, and `only` the fields that are to be written.
    `goes_on` is False if a refusal ends the caller's transaction, which can spare a savepoint.
    """
    entity_class: EntityClass = record._entity_class
    columns = [each for each in entity_class.fields.values() if each.is_column]
    if record._state.adding:
        computed = entity_class.apply_default_formulas(record, given)
        record._has_defaults = True
        if computed:
            record.clean_fields(exclude={each.name for each in columns if each not in computed})
    if empty := [each for each in columns if each.attribute.required and each.is_empty_in(record)]:
        raise ValidationError({each.name: _("This is required.") for each in empty})
    may_clash = bool(entity_class.entity.unique) or any(each.attribute.unique for each in columns)
    try:
        with transaction.atomic(savepoint=may_clash or goes_on):
            names = None if only is None else set(only) & {each.name for each in columns}
            record.save(update_fields=names, force_insert=force_insert)
    except IntegrityError:
        if not (may_clash or goes_on):
            raise
        record.validate_unique()
        raise ValidationError({NON_FIELD_ERRORS: clashes(entity_class, record) or [RACE]}) from None
    except OperationalError as error:
        if getattr(error.__cause__, "sqlstate", None) != _PROGRAM_LIMIT_EXCEEDED:
            raise
        message = _("The record is too large for PostgreSQL, so shorten some values: %(cause)s")
        raise ValidationError({NON_FIELD_ERRORS: message % {"cause": str(error).partition("\n")[0]}}) from None


def check_stored(record: Any) -> None:
    """Checks a record that is saved with its links and children. Raises ValidationError."""
    entity_class: EntityClass = record._entity_class
    problems: dict[str, Any] = {
        each.name: _("This is required.")
        for each in entity_class.fields.values()
        if each.is_many and each.attribute.required and not getattr(record, each.name).exists()
    }
    if rules := entity_class.rule_programs:
        checks = [program.value(models.BooleanField()) for rule, program in rules]
        results = entity_class.model.objects.values_list(*checks).get(pk=record.pk)
        broken = [rule for (rule, program), holds in zip(rules, results, strict=True) if holds is False]
        if broken:
            problems[NON_FIELD_ERRORS] = [rule.message_in(get_language() or "en") for rule in broken]
    if problems:
        raise ValidationError(problems)


def clashes(entity_class: EntityClass, record: Any) -> list[str]:
    """The database has refused the record. This says which `unique` that was for."""
    entity, layout, messages = entity_class.entity, entity_class.layout, []
    for unique in entity.unique:
        fields = [entity_class.fields[name] for name in unique.attributes]
        values = {each.field.attname: getattr(record, each.field.attname) for each in fields}
        others = entity_class.model.objects.exclude(pk=record.pk).filter(**values)
        if unique.where:
            where = Program(check_condition(layout.scope, entity, unique.where).tree, layout)
            others = others.filter(where.value(models.BooleanField()))
        if None not in values.values() and others.exists():
            labels = ", ".join(str(each.field.verbose_name) for each in fields)
            messages.append(_("Another record already has these values: %(labels)s.") % {"labels": labels})
    return messages

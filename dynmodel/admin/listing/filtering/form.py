"""What the filter form in the browser is given, and what it sends back."""

from typing import Any

from django.utils.timezone import get_current_timezone_name
from django.utils.translation import gettext as _
from pydantic import BaseModel, ValidationError

from dynmodel.admin.listing.filtering.conditions import Condition, Group, Joiner, formula_of, literals
from dynmodel.admin.listing.filtering.operators import OPERATORS
from dynmodel.admin.listing.filtering.paths import MAX_PATH_LINKS, Step, follow, reachable
from dynmodel.admin.listing.filtering.wording import FilterWords
from dynmodel.conf import installation_zone
from dynmodel.errors import InvalidArgumentError
from dynmodel.records.access import Access

Json = dict[str, Any]


class _SentCondition(BaseModel):
    path: list[str]
    operator: str
    values: list[str]


class _SentGroup(BaseModel):
    joiner: Joiner
    items: list["_SentCondition | _SentGroup | str"]


def describe_form(access: Access, entity: str, group: Group) -> Json:
    zone = str(installation_zone())
    return {
        "entity": entity,
        "steps": {owner: list(map(_step, steps.values())) for owner, steps in reachable(access, entity).items()},
        "maxLinks": MAX_PATH_LINKS,
        "operators": {
            kind: [{"name": each.name, "label": str(each.label), "takes": each.takes} for each in operators]
            for kind, operators in OPERATORS.items()
        },
        "dayNote": "" if zone == get_current_timezone_name() else _("Days are those of the time zone %s.") % zone,
        "filter": _item(group, FilterWords(access, group)),
    }


def sent_formula(access: Access, entity: str, text: str) -> str:
    """The formula for the form's JSON, still to be checked. Raises InvalidArgumentError."""
    try:
        sent = _SentGroup.model_validate_json(text)
    except ValidationError:
        raise InvalidArgumentError(_("The filter cannot be read. Reload the page.")) from None
    return formula_of(_group(access, entity, sent))


def _step(step: Step) -> Json:
    choices = step.field.field.flatchoices if step.field and step.kind == "enum" else ()
    return {
        "name": step.name,
        "label": step.label,
        "kind": step.kind,
        "leadsTo": step.leads_to,
        "choices": [{"value": name, "label": str(label)} for name, label in choices],
    }


def _item(item: Condition | Group | str, words: FilterWords) -> Json | str:
    if isinstance(item, str):
        return item
    if isinstance(item, Group):
        return {"joiner": item.joiner, "items": [_item(each, words) for each in item.items]}
    return {
        "path": [step.name for step in item.path],
        "operator": item.operator.name,
        "values": item.values,
        "labels": dict(zip(item.values, words.values(item), strict=True)),
    }


def _group(access: Access, entity: str, sent: _SentGroup) -> Group:
    def read(item: _SentCondition | _SentGroup | str) -> Condition | Group | str:
        if isinstance(item, _SentCondition):
            return _condition(access, entity, item)
        return item if isinstance(item, str) else _group(access, entity, item)

    return Group(sent.joiner, tuple(map(read, sent.items)))


def _condition(access: Access, entity: str, sent: _SentCondition) -> Condition:
    path = follow(access, entity, sent.path)
    operator = next((each for each in OPERATORS[path[-1].kind] if each.name == sent.operator), None) if path else None
    if path is None or operator is None:
        raise InvalidArgumentError(_("A condition no longer fits the list, whose model has changed. Reload the page."))
    condition = Condition(path, operator, tuple(sent.values))
    try:
        literals(condition)
    except ValueError as error:
        raise InvalidArgumentError(f"{path[-1].label}: {error}") from None
    return condition

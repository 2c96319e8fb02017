"""`where`, `expand`, `fields` and the summary, each under the name that reaches it on this entity."""

from dynmodel.api.openapi.actions import PAGING, Action, Parameter
from dynmodel.api.openapi.entities.description import TEXT, EntityDescription
from dynmodel.api.openapi.shapes import list_of
from dynmodel.records.querying.parameters import parameter_name
from dynmodel.schema.formulas.summaries import MAX_BY, MAX_VALUES
from dynmodel.schema.formulas.syntax import MAX_LENGTH

_FORMULA = {**TEXT, "maxLength": MAX_LENGTH}
_SHAPING = {
    "expand": "Links to give as records in place of ids, such as `customer` or `asset.branch`.",
    "fields": "The attributes to give beside `id`, such as `total` or `customer.name`.",
}


def where(entity: EntityDescription) -> Parameter:
    description = "A formula that must be true, such as `total > 100 or customer.country = 'PT'`."
    return Parameter(parameter_name(entity.entity_class, "where"), _FORMULA, description)


def shaping(entity: EntityDescription) -> list[Parameter]:
    return [
        Parameter(parameter_name(entity.entity_class, name), list_of(TEXT), text) for name, text in _SHAPING.items()
    ]


def summary(entity: EntityDescription, selecting: list[Parameter]) -> Action:
    def formulas(name: str, limit: int, description: str) -> Parameter:
        shape = list_of(_FORMULA) | {"maxItems": limit}
        return Parameter(parameter_name(entity.entity_class, name), shape, f"{description} Repeat the key for each.")

    parameters = [
        formulas("by", MAX_BY, "Formulas to group by, such as `year(placed)`."),
        formulas("value", MAX_VALUES, "Formulas of a group, such as `sum(total)`. The default is `count()`."),
        Parameter("ordering", TEXT, "`-0` sorts by the first value, downwards, and `by1` by the second `by`."),
        *PAGING,
        *(each for each in selecting if each.name != "ordering"),
    ]
    answers = {200: entity.ref("summary")}
    return entity.action("summary", "Count and total the records, in groups", answers, parameters=parameters)

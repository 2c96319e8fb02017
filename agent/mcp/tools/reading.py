"""The tools that read records."""

from typing import Annotated, Any

from pydantic import Field, StrictInt

from agent.mcp.answers import MAX_ANSWER_CHARACTERS, Json, as_text, fits, paged
from agent.mcp.tools.base import Caller, EntityName, PageNumber, Tool, advising, read_limit
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.paging import DEFAULT_SIZE, MAX_SIZE
from dynmodel.records import read_changes
from dynmodel.schema.document import Part
from dynmodel.schema.names import quote, suggest

_ADVICE = "describe_model shows the attributes, and with the topic `records` the formula language."

Where = Annotated[
    str, Field(description="A formula that a record must meet: `total > 100 and customer.city = 'Graz'`.")
]
Size = Annotated[StrictInt, Field(ge=1, le=MAX_SIZE, description=f"{DEFAULT_SIZE} by default, {MAX_SIZE} at most.")]


class Query(Part):
    """Which records, and what of them."""

    entity: EntityName
    where: Where = ""
    search: str = Field("", description="Words that must each occur in the record's text.")
    fields: list[str] = Field([], description="Only these attributes, beside `id`.")
    expand: list[str] = Field([], description="Links to give as records and not as ids: `customer`, `asset.branch`.")
    ordering: list[str] = Field([], description="Attributes to sort by. `-total` sorts downwards.")
    page: PageNumber = 1
    size: Size = DEFAULT_SIZE


def query_records(caller: Caller, arguments: Query) -> Json:
    """Finds records of one entity. Gives the `count` of all that match, and a page of them. For one record, use
    `where: "id = 7"`. For totals and counts by group, use summarise_records.
    """
    # With the underscore, an attribute of the same name cannot take the parameter for its filter.
    parameters: dict[str, Any] = {
        "_where": arguments.where,
        "_fields": ",".join(arguments.fields),
        "_expand": ",".join(arguments.expand),
        "search": arguments.search,
        "ordering": ",".join(arguments.ordering),
        "page": arguments.page,
        "size": arguments.size,
    }
    with read_limit(), advising(_ADVICE):
        page = caller.door(arguments.entity).query(**{key: value for key, value in parameters.items() if value})
    return paged(page, "read_value gives all of it.")


class Summary(Part):
    """What to work out, and for which groups."""

    entity: EntityName
    value: list[str] = Field(["count()"], description="Such as `count()`, `sum(total)`, `avg(price * quantity)`.")
    by: list[str] = Field([], description="Formulas to group by, such as `status`, `year(placed)`, `customer.name`.")
    where: Where = ""
    ordering: str = Field("", description="`-0` sorts by the first value, downwards. The default is by the groups.")
    page: PageNumber = 1
    size: Size = DEFAULT_SIZE


def summarise_records(caller: Caller, arguments: Summary) -> Json:
    """Counts, adds up or averages records in the database, or finds the least or greatest. Gives a page of
    `{by, values}`, one for each group, or a single one with no `by`.
    """
    with read_limit(), advising(_ADVICE):
        page = caller.door(arguments.entity).summarise(**arguments.model_dump(exclude={"entity"}))
    return paged(page, "Group by less of it, as with `left(notes, 100)`.")


class ValuePart(Part):
    """Which value, and from where."""

    entity: EntityName
    id: StrictInt
    attribute: str
    start: StrictInt = Field(0, ge=0, description="The number of characters to skip.")


def read_value(caller: Caller, arguments: ValuePart) -> Json:
    """Reads one long value that another answer has cut, a part at a time. What is not text comes as JSON text."""
    with read_limit():
        record = caller.door(arguments.entity).get(arguments.id)
    if (name := arguments.attribute) not in record:
        raise InvalidArgumentError(f"You can see no attribute named {quote(name)}.{suggest(name, record)}")
    whole = record[name] if isinstance(record[name], str) else as_text(record[name])
    text = whole[arguments.start : arguments.start + MAX_ANSWER_CHARACTERS]
    # As JSON, a character may take six.
    while not fits(text):
        text = text[: len(text) * 9 // 10]
    end = arguments.start + len(text)
    return {"text": text, "length": len(whole)} | ({"next": {"start": end}} if end < len(whole) else {})


class History(Part):
    """Whose changes."""

    entity: str | None = Field(None, description="Leave it out for the changes of all entities.")
    id: StrictInt | None = Field(None, description="One record of the entity, which may be a deleted one.")
    after: StrictInt = Field(0, ge=0, description="With no `id`: only changes with a higher `sequence`.")
    page: PageNumber = 1
    size: Size = DEFAULT_SIZE


def read_history(caller: Caller, arguments: History) -> Json:
    """Shows who changed what and when, with the values `before` and `after`, and the `change_set` that undo_changes
    takes. With an `id` it is that record's changes, newest first. With none it is all changes, oldest first, so that
    the latest are on the last page.
    """
    entity, paging = arguments.entity, {"page": arguments.page, "size": arguments.size}
    records = caller.door(entity) if entity else None
    with read_limit():
        if arguments.id is None:
            page = read_changes(caller.user, after=arguments.after, entity=entity, **paging)
        elif records and not arguments.after:
            page = records.history(arguments.id, **paging)
        else:
            raise InvalidArgumentError("With an `id`, give its `entity` and leave out `after`.")
    return paged(page, "A page of size 1 has more room for it.")


def _may_view(caller: Caller) -> bool:
    return caller.may_somewhere("view")


TOOLS = [
    Tool(function=query_records, title="Find records", is_for=_may_view, read_only=True),
    Tool(function=summarise_records, title="Summarise records", is_for=_may_view, read_only=True),
    Tool(function=read_value, title="Read a long value", is_for=_may_view, read_only=True),
    Tool(function=read_history, title="Read the history", is_for=_may_view, read_only=True),
]

"""The tool that shows the model and teaches the rest."""

from itertools import islice
from typing import Annotated

from pydantic import Field

from agent.mcp.answers import Json, in_batches
from agent.mcp.guide import Topic, guide
from agent.mcp.outline import Outline
from agent.mcp.tools.base import Caller, PageNumber, Tool
from dynmodel.errors import InvalidArgumentError
from dynmodel.http.paging import MAX_SIZE
from dynmodel.schema.document import Part


class Describe(Part):
    """What to show."""

    names: list[str] = Field([], max_length=MAX_SIZE, description="Entities or enumerations to show in full.")
    search: Annotated[
        str, Field(max_length=200, description="Only those with these words in a name, label or description.")
    ] = ""
    page: PageNumber = 1
    topic: Topic | None = Field(
        None,
        description="Gives a guide in place of the model. `records`: values, queries and the formula language. "
        "`modelling`: types, operations, formulas and permissions.",
    )


def describe_model(caller: Caller, arguments: Describe) -> Json:
    """Start here. Shows the published entities that you may use, with their attributes, links and enumerations, and
    what you may do with each. For a large model it gives the names alone; narrow it with `names` or `search`.
    Read the topic `records` before you write a formula, and `modelling` before you change the model.
    """
    if arguments.topic:
        return {"guide": guide(arguments.topic)}
    if arguments.names and arguments.search:
        raise InvalidArgumentError("Give either `names` or `search`.")
    outline = Outline(caller.access)
    answer: Json = {"version": caller.access.state.number, "entities": [], "enumerations": []}
    if arguments.names:
        pages = list(in_batches(outline.details([outline.named(name) for name in dict.fromkeys(arguments.names)])))
    else:
        elements = outline.matching(arguments.search)
        pages = list(islice(in_batches(outline.details(elements)), 2))
        if len(pages) > 1:
            pages = list(in_batches(outline.index(elements)))
            answer["cut"] = "There is room only for the names. Ask for some in `names`, or narrow with `search`."
    if arguments.page > len(pages):
        raise InvalidArgumentError.for_fields({"page": [f"The last page is {len(pages)}."]})
    for kind, piece in pages[arguments.page - 1]:
        answer[kind].append(piece)
    if arguments.page < len(pages):
        answer["next"] = {"page": arguments.page + 1}
    if not caller.access.state.number:
        answer["note"] = "Nothing is published yet."
    return answer


TOOLS = [Tool(function=describe_model, title="Describe the model", is_for=lambda caller: True, read_only=True)]

"""`sample ENTITY with ATTRIBUTE = VALUE, …`, which writes down one sample record."""

import re
from collections.abc import Sequence

from agent.builder.planners.commands.naming import find
from agent.builder.planners.commands.syntax import Command, Phrase
from agent.builder.planners.interface import PlannerError, PlanningRequest
from dynmodel.schema import Document
from dynmodel.schema.names import quote
from dynmodel.schema.sample_records.tables import SampleTable, follow_edits, replacing, uids_used

_PAIR = re.compile(r'(?:"[^"]*"|[^,])+')


def sample_tables(commands: Sequence[Command], request: PlanningRequest, document: Document) -> tuple[SampleTable, ...]:
    """`document` is as the message's other commands leave it. The records follow those that wait already."""
    new = [_table(document, *each.arguments) for each in commands]
    waiting = follow_edits(request.samples, uids_used(request.samples, request.document), document)
    return replacing((), [*(each for each in waiting if any(each.entity == own.entity for own in new)), *new])


def _table(document: Document, phrase: Phrase, text: str) -> SampleTable:
    entity, record = find(document.entities, phrase, "entity"), {}
    for pair in _PAIR.findall(text):
        name, equals, value = (each.strip() for each in pair.partition("="))
        if not equals:
            raise PlannerError(
                f"{quote(pair.strip())} should be like name = value. A value with a comma needs double quotes."
            )
        attribute = find(entity.all_attributes, Phrase(name.strip('"')), f"attribute of {entity.name}")
        record[attribute.name] = value[1:-1] if re.fullmatch('".*"', value) else value
    return SampleTable(entity=entity.name, records=(record,))

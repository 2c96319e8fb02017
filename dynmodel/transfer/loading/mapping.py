"""Which column of a file goes into which attribute of an entity that exists already."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from dynmodel.records.access import Access
from dynmodel.schema.names import loose_key
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.exporting.readable import ID_LABEL
from dynmodel.transfer.inference.survey import survey_tables
from dynmodel.transfer.inference.types import KEPT_AS_TEXT, OFFER, READ_AS_EMPTY
from dynmodel.transfer.loading.links import BY_ID, likely_match
from dynmodel.transfer.options import Notation
from dynmodel.transfer.plan import ColumnPlan, Question
from dynmodel.transfer.progress import Report
from dynmodel.transfer.sources.table import Table


class Sheet(BaseModel):
    """What reading all of a table has shown."""

    title: str
    rows: int
    notes: list[str]
    columns: list[ColumnPlan]
    #: By the position of their column.
    questions: dict[int, Question]


class Target(NamedTuple):
    #: An attribute's name, or `id`.
    attribute: str
    #: For a link: what the cells hold of the linked records.
    match: str = BY_ID


def describe_sheets(tables: Sequence[Table], notation: Notation, report: Report) -> list[Sheet]:
    return [
        Sheet(
            title=survey.table.title,
            rows=survey.rows,
            notes=survey.table.notes,
            # Here the attribute decides the type.
            columns=[
                each.model_copy(update={"notes": [_for_live_entity(note) for note in each.notes if OFFER not in note]})
                for each in survey.column_plans()
            ],
            questions={
                at: question
                for at, each in enumerate(survey.readings)
                if (question := each.question or each.offered_question)
            },
        )
        for survey in survey_tables(tables, notation, report, notations_only=True)
    ]


def _for_live_entity(note: str) -> str:
    return note.removeprefix(KEPT_AS_TEXT) + " It never erases a stored value." * (READ_AS_EMPTY in note)


def writable(entity_class: EntityClass, access: Access) -> list[AttributeField]:
    return [each for each in entity_class.fields.values() if access.may_edit(each) and each.attribute.type != "file"]


def open_questions(sheet: Sheet, targets: dict[int, Target], entity_class: EntityClass) -> list[Question]:
    """What goes into a text is taken as it is written."""
    texts = {name for name, each in entity_class.fields.items() if each.attribute.definition.is_text}
    return [each for at, each in sheet.questions.items() if at in targets and targets[at].attribute not in texts]


def likely_targets(sheet: Sheet, fields: Iterable[AttributeField], access: Access) -> dict[int, Target]:
    """By column position. A header goes by an attribute's name, and else by its label."""
    free, headers = list(fields), {column.position: loose_key(column.header) for column in sheet.columns}
    found: dict[int, AttributeField] = {}
    spellings: tuple[Callable[[AttributeField], str], ...] = (
        lambda each: each.attribute.name,
        lambda each: str(each.field.verbose_name),
        lambda each: f"{each.attribute.name}id" if each.attribute.to else each.attribute.name,
    )
    for spell in spellings:
        for position, header in headers.items():
            if position not in found and (each := next((e for e in free if loose_key(spell(e)) == header), None)):
                found[position] = each
                free.remove(each)
    # An `id` that no attribute claims marks one of our own exports, whose links are ids too.
    ids = [position for position, header in headers.items() if header == "id" and position not in found][:1]
    is_readable = any(column.header == ID_LABEL for column in sheet.columns[:1])
    targets = dict.fromkeys(ids, Target(BY_ID))
    for column in sheet.columns:
        if each := found.get(column.position):
            is_id = ids and column.header == each.attribute.name and column.type in ("integer", "json")
            is_guessed = each.attribute.to and column.samples and not is_id
            match = likely_match(each, access, column.samples, is_readable=is_readable) if is_guessed else BY_ID
            targets[column.position] = Target(each.attribute.name, match)
    return targets


def likely_key(sheet: Sheet, targets: dict[int, Target], entity_class: EntityClass, access: Access) -> str | None:
    """The attribute, or `id`, by which the rows could find records that the user may change."""
    if not (access.may("change", entity_class.entity) and access.rows(entity_class).exists()):
        return None
    filled = [targets[each.position].attribute for each in sheet.columns if each.position in targets and each.samples]
    unique = [each.attribute for name in filled if (each := entity_class.fields.get(name)) and each.attribute.unique]
    # Another system's ids would find the wrong records, so the file must have no column that an export could not.
    known = {"id"} | {
        loose_key(str(spelling))
        for name, each in access.visible(entity_class).items()
        for spelling in (name, each.field.verbose_name)
    }
    is_export = BY_ID in filled and all(loose_key(each.header) in known for each in sheet.columns)
    keys = [each.name for each in unique if each.required] + [BY_ID] * is_export + [each.name for each in unique]
    return next(iter(keys), None)

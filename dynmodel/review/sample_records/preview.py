"""Sample records in a person's words. Their entities may not be published, so this goes by the document alone."""

import json
from uuid import UUID

from django.utils.translation import get_language
from django.utils.translation import gettext as _
from pydantic import BaseModel, ConfigDict

from dynmodel.records.users import is_user_model
from dynmodel.records.wording.values import plain_text
from dynmodel.schema.document import Attribute, Document, named
from dynmodel.schema.record_naming import record_naming
from dynmodel.schema.sample_records.reading import Sample, Samples
from dynmodel.schema.values import ValueRules


class SamplePreview(BaseModel):
    """One entity's sample records."""

    model_config = ConfigDict(frozen=True)

    entity: str
    label: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


class AddedSamples(BaseModel):
    model_config = ConfigDict(frozen=True)

    #: Undoing it removes them all.
    change_set: UUID
    count: int


class SamplesReview(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: UUID
    #: How many records a publish would add.
    count: int = 0
    tables: tuple[SamplePreview, ...] = ()
    #: Set if a publish has added them already.
    added: AddedSamples | None = None


def preview(samples: Samples, document: Document) -> tuple[SamplePreview, ...]:
    language, tables = get_language() or "en", []
    for entity in document.entities:
        if own := sorted((each for each in samples.records if each.entity is entity), key=lambda each: each.number):
            typed = (each for each in entity.all_attributes if not (each.formula or each.on_save))
            shown = [each for each in typed if any(sample.texts.get(each.name) for sample in own)]
            tables.append(
                SamplePreview(
                    entity=entity.name,
                    label=entity.plural_in(language),
                    columns=tuple(each.label_in(language) for each in shown),
                    rows=tuple(tuple(_cell(sample, each, document, language) for each in shown) for sample in own),
                )
            )
    return tuple(tables)


def _cell(sample: Sample, attribute: Attribute, document: Document, language: str) -> str:
    if targets := sample.links.get(attribute.name):
        other = _("Whoever publishes") if is_user_model(attribute.to) else _("An existing record")
        return ", ".join(_name(each, language) if each else other for each in targets)
    if (value := sample.values.get(attribute.name)) is None:
        return sample.texts.get(attribute.name, "")
    rules = ValueRules.of(attribute, document)
    if choice := attribute.type == "enum" and named(rules.choices, value):
        return choice.label_in(language)
    if attribute.type == "json":
        return json.dumps(value, ensure_ascii=False, default=str)
    if attribute.definition.is_number:
        return f"{rules.dump(value)} {attribute.unit or ''}".strip()
    return plain_text(value)


def _name(sample: Sample, language: str) -> str:
    naming = record_naming(sample.entity)
    name = " ".join(filter(None, (sample.texts.get(each.name) for each in naming.attributes)))
    return name if name and not naming.is_number else f"{sample.entity.label_in(language)} {name or sample.number}"

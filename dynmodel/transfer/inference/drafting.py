"""Turns surveys into operations on the model, and into the plan for loading each column."""

from collections.abc import Sequence
from typing import Any

import inflection

from dynmodel.schema import Attribute, Document, EnumValue, Operation
from dynmodel.schema.names import header_label, humanise, pascal_case, quote, snake_case
from dynmodel.schema.operations import AddAttribute, AddUnique, CreateEntity, CreateEnumeration
from dynmodel.schema.values import MAX_INDEXED_BYTES
from dynmodel.transfer.inference import declared
from dynmodel.transfer.inference.examples import examples_of
from dynmodel.transfer.inference.keys import stem_of, subject_of
from dynmodel.transfer.inference.naming import Names, entity_name
from dynmodel.transfer.inference.survey import Survey
from dynmodel.transfer.options import Options
from dynmodel.transfer.plan import ColumnPlan, EnumText, LinkPlan, SourcePlan


class Draft:
    def __init__(self, surveys: Sequence[Survey], document: Document, options: Options, omissions: list[str]) -> None:
        self.operations: list[Operation] = []
        self._surveys, self._options, self._omissions = surveys, options, omissions
        self._on_delete = declared.resolve_foreign_keys(surveys, omissions)
        for survey in surveys:
            survey.drop_links_with_chosen_types()
        self._enumerations = Names(each.name for each in document.enumerations)
        self._attributes = [Names() for _ in surveys]
        links, entities = declared.link_tables(surveys), Names(each.name for each in document.entities)
        self._entities = {
            at: entities.entity(subject_of(survey.table)) for at, survey in enumerate(surveys) if at not in links
        }
        plans = {at: self._entity(at) for at in self._entities} | {at: self._many(at) for at in sorted(links)}
        self.sources = [plans[at] for at in range(len(surveys))]
        for source, survey in zip(self.sources, surveys, strict=True):
            for column in source.columns:
                cells = [*survey.first_cells.get(column.position, ()), survey.readings[column.position].misfit]
                column.examples = examples_of(column, list(filter(None, dict.fromkeys(cells))))

    def _source(self, at: int, entity: str) -> SourcePlan:
        survey, table = self._surveys[at], self._surveys[at].table
        return SourcePlan(
            file=table.file,
            sheet=table.sheet,
            layout=table.layout,
            entity=entity,
            rows=survey.rows,
            notes=table.notes,
            columns=survey.column_plans(),
            key=survey.key,
            links=survey.links,
        )

    def _entity(self, at: int) -> SourcePlan:
        survey, source = self._surveys[at], self._source(at, self._entities[at])
        if source.entity != (wanted := entity_name(subject_of(survey.table))):
            source.notes.append(f"The name {wanted} is taken, so this becomes {source.entity}.")
        attributes = {column.position: self._attribute(at, source.entity, column) for column in source.columns}
        extra = []
        for link in source.links:
            if len(link.columns) == 1:
                link.attribute = attributes[link.columns[0]].name
            else:
                link.attribute = self._attributes[at].attribute(self._entities[link.target])
                extra.append(Attribute(name=link.attribute, **self._link_keys(at, link)))
        # The name of a file is as a rule a plural already, which must not be made one again.
        label = None if subject_of(survey.table).isascii() else subject_of(survey.table)
        long_texts = (each for each in attributes.values() if each.type == "text")
        is_plural = inflection.singularize(source.entity) != source.entity
        self.operations.append(
            CreateEntity(
                entity=source.entity,
                label=label,
                display=next((each.name for each in long_texts if each.name in ("name", "title")), None),
                plural=humanise(source.entity) if is_plural and not label else None,
                attributes=(*attributes.values(), *extra),
            )
        )
        for names in declared.composite_keys(survey, attributes, self._omissions):
            self.operations.append(AddUnique(entity=source.entity, attributes=tuple(names)))
        return source

    def _attribute(self, at: int, entity: str, column: ColumnPlan) -> Attribute:
        survey, position = self._surveys[at], column.position
        reading, declaration = survey.readings[position], survey.table.declaration
        link = next((each for each in survey.links if each.columns == (position,)), None)
        live = survey.live_links.get(position)
        is_link = bool(link or live)
        phrase = stem_of(snake_case(column.header[:500])) if is_link else column.header
        if link and phrase == "id":
            phrase = self._entities[link.target]
        name = self._attributes[at].attribute(phrase, position)
        keys, values = self._link_keys(at, link) if link else dict(reading.keys), []
        if live:
            keys, column.match = {"type": "many" if live.is_many else "reference", "to": live.to}, live.match
        chosen = survey.table.types.get(position)
        is_allowed = self._options.enums and f"{entity}.{name}" not in self._options.declined_enums
        is_wanted = chosen == "enum" if chosen else is_allowed
        listed = declaration.columns[position].choices if declaration else ()
        choices = [[text] for text in listed] or reading.choices
        if choices and is_wanted and not is_link:
            names = Names()
            column.enum_values = [EnumText(text=text, name=names.value(text), also=also) for text, *also in choices]
            column.notes += [
                f"{', '.join(map(quote, each.also))} is read as {quote(each.text)}."
                for each in column.enum_values
                if each.also
            ]
            values = [EnumValue(name=each.name, label=each.text or None) for each in column.enum_values]
            keys = {"type": "enum", "enumeration": self._enumerations.entity(entity + pascal_case(name))}
            self.operations.append(CreateEnumeration(enumeration=keys["enumeration"], values=tuple(values)))
        attribute = Attribute(name=name, label=header_label(column.header, is_link=is_link) or None, **keys)
        if declaration:
            attribute = attribute.replace(
                **declared.declared_keys(survey, position, attribute, values, self._omissions)
            )
        elif position == survey.key and keys["type"] in ("integer", "string", "uuid", "email"):
            attribute = attribute.replace(unique=survey.profiles[position].longest * 4 <= MAX_INDEXED_BYTES)
        if attribute.required and attribute.on_delete == "set_null":
            attribute = attribute.replace(on_delete="protect")
        column.attribute, column.type, column.to = name, attribute.type, attribute.to
        return attribute

    def _link_keys(self, at: int, link: LinkPlan) -> dict[str, Any]:
        if link.is_many:
            return {"type": "many", "to": self._entities[link.target]}
        on_delete = self._on_delete.get((at, link.columns))
        return {"type": "reference", "to": self._entities[link.target], "on_delete": on_delete}

    def _many(self, at: int) -> SourcePlan:
        owner, target = self._surveys[at].links = sorted(self._surveys[at].links, key=lambda link: link.columns)
        source, to = self._source(at, self._entities[owner.target]), self._entities[target.target]
        phrase = subject_of(self._surveys[at].table) if owner.target == target.target else inflection.pluralize(to)
        source.many = self._attributes[owner.target].attribute(phrase)
        attribute = Attribute(name=source.many, type="many", to=to)
        self.operations.append(AddAttribute(entity=source.entity, attribute=attribute))
        for column in source.columns:
            column.type, column.to = "reference", source.entity if column.position in owner.columns else to
        return source

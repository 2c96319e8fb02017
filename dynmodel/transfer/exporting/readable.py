"""An export for people: labels and display values in place of names and ids, wherever an import can tell them apart."""

import re
from collections import Counter
from typing import Any

from django.utils.text import capfirst

from dynmodel.records.access import Access
from dynmodel.records.link_names import link_texts
from dynmodel.schema.names import loose_key
from dynmodel.schema.types.definition import ExportFormat, as_json_text
from dynmodel.storage.classes.entity_class import AttributeField, EntityClass
from dynmodel.transfer.cells import guarded

ID_LABEL = "ID"
_NEEDS_BRACKETS = re.compile(r"^\[|[,;\n]")


def _listed(names: list[str]) -> str:
    return as_json_text(names) if any(map(_NEEDS_BRACKETS.search, names)) else ", ".join(names)


_NAMES = ExportFormat(csv=lambda names: guarded(_listed(names)), xlsx=lambda names: _listed(names) or None)


class Readable:
    """Turns what `RecordReader` gives for these attributes into records whose keys are `headers`."""

    def __init__(self, entity_class: EntityClass, access: Access, fields: dict[str, AttributeField]) -> None:
        self._access, self._fields = access, fields
        self.headers = _headers(access.visible(entity_class))
        self._labels = {name: _enum_labels(each) for name, each in fields.items() if each.attribute.type == "enum"}

    def formats(self, plain: dict[str, ExportFormat]) -> dict[str, ExportFormat]:
        links = {name: each for name, each in self._fields.items() if each.attribute.to}
        formats = plain | {name: _NAMES if each.is_many else ExportFormat() for name, each in links.items()}
        return {self.headers[name]: each for name, each in formats.items()}

    def convert(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        texts: dict[str, dict[Any, str]] = dict(self._labels)
        for name, each in self._fields.items():
            if each.attribute.to:
                keys = {key for record in records for key in (record[name] if each.is_many else [record[name]])}
                # The API spells some ids as text.
                parsed = {key: each.rules.parse_key(key) for key in keys - {None}}
                found = link_texts(self._access, each, set(parsed.values()))
                texts[name] = {key: found[value] for key, value in parsed.items()}

        def shown(name: str, value: Any) -> Any:
            if name not in texts or value is None:
                return value
            return [texts[name][key] for key in value] if isinstance(value, list) else texts[name].get(value, value)

        return [{self.headers[name]: shown(name, value) for name, value in record.items()} for record in records]


def _headers(fields: dict[str, AttributeField]) -> dict[str, str]:
    """An attribute keeps its name if its label could mean another, or would have to be guarded in a spreadsheet."""
    labels = {"id": ID_LABEL} | {name: str(capfirst(each.field.verbose_name)) for name, each in fields.items()}
    uses = Counter(key for name, label in labels.items() for key in {loose_key(name), loose_key(label)})
    return {
        name: label if uses[loose_key(label)] == 1 and guarded(label) == label else name
        for name, label in labels.items()
    }


def _enum_labels(field: AttributeField) -> dict[Any, str]:
    shape, labels = field.layout.shape(field.attribute), {name: str(label) for name, label in field.field.flatchoices}
    return {name: text for name, text in labels.items() if shape.names_by_code.get(shape.code_for(text) or "") == name}

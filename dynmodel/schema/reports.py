"""A document's `reports`: figures about the records of one entity."""

from typing import Any, Literal

from pydantic import model_validator

from dynmodel.schema.names import humanise
from dynmodel.schema.parts import Label, Part, Text, translated
from dynmodel.schema.views import OptionalText

Chart = Literal["bar", "line", "number", "table"]


class Report(Part):
    """The `values`, such as `sum(total)`, over the records `of` an entity, for each group that `by` makes."""

    name: Text
    label: Label | None = None
    of: Text
    where: OptionalText = None
    by: tuple[Text, ...] = ()
    values: tuple[Text, ...]
    chart: Chart

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        """These two are always spelt out, so that no reader has to know the defaults."""
        if not isinstance(data, dict):
            return data
        defaults = {"values": ["count()"], "chart": "table" if data.get("by") else "number"}
        return {**data, **{key: value for key, value in defaults.items() if data.get(key) is None}}

    def label_in(self, language: str = "en") -> str:
        return translated(self.label, language) if self.label else humanise(self.name)

    @property
    def uid(self) -> str:
        """Stands for it in changes and findings. Nothing is stored under a report, so its name is identity enough."""
        return f"report:{self.name}"

"""What every part of a document is made of: texts, labels and the frozen base class."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from dynmodel.schema.parsing import parse_text, storable


def _check_label(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, dict) and value and all(isinstance(text, str) for text in value.values()):
        return {parse_text(language): storable(value[language]) for language in sorted(value)}
    raise ValueError("Expected text, or a map from language to text.")


Text = Annotated[str, AfterValidator(storable)]
Label = Annotated[str | dict[str, str], BeforeValidator(_check_label)]
#: Where something stands in the document, such as `("entities", 0, "attributes", 2, "to")`.
Path = tuple[str | int, ...]


def translated(label: str | dict[str, str], language: str) -> str:
    return label if isinstance(label, str) else label[best_language(label, language)]


def best_language(offered: Iterable[str], language: str) -> str:
    """Which of a label's languages a reader of `language` is shown."""
    keys = {key.lower().replace("_", "-"): key for key in offered}
    general = language.lower().partition("-")[0]
    regional = (key for key in keys if key.startswith(f"{general}-"))
    return next(keys[key] for key in (language.lower(), general, *regional, "en", *keys) if key in keys)


class Part(BaseModel):
    """Base of everything in a document or an operation. A key that is null counts as left out."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}

    def replace(self, **changes: Any) -> Self:
        return type(self).model_validate({**dict(self), **changes})

    def as_json(self) -> dict[str, Any]:
        """The keys that differ from their defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)

"""An entity's `fill`: the records that it starts with. Its names are those of the model before the publish."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from dynmodel.schema.automations.parts import Assignments
from dynmodel.schema.parts import Part, Path, Text


class EntityFill(Part):
    """One record for each record of an entity, or for each link of a `many`, as in `from: Playlist.tracks`."""

    model_config = ConfigDict(serialize_by_alias=True)

    from_: Text = Field(alias="from")
    where: Annotated[Text | None, BeforeValidator(lambda text: None if text == "" else text)] = None
    with_: Assignments = Field(default={}, alias="with")

    @property
    def source(self) -> tuple[str, str]:
        """The entity's name, and that of its `many` or else an empty text."""
        entity, _, links = self.from_.partition(".")
        return entity, links

    def formulas(self) -> Iterator[tuple[Path, str]]:
        """Each with its place in the fill."""
        if self.where is not None:
            yield ("where",), self.where
        yield from ((("with", name), text) for name, text in self.with_.items())

    def without(self, attribute: str | None) -> "EntityFill":
        return self.model_copy(update={"with_": {name: text for name, text in self.with_.items() if name != attribute}})

    def describe(self) -> str:
        given = " and ".join(f"{name} = {text}" for name, text in sorted(self.with_.items()))
        words = (
            f"one record for each {'link in ' * bool(self.source[1])}{self.from_}",
            f"where {self.where}" * (self.where is not None),
            f"with {given}" * bool(given),
        )
        return " ".join(filter(None, words))

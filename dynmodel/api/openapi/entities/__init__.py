"""The `data/` routes of one entity and the schemas of its records, as far as one caller may use them."""

from dynmodel.api.openapi.actions import Action
from dynmodel.api.openapi.entities.description import EntityDescription
from dynmodel.api.openapi.entities.reads import read_actions
from dynmodel.api.openapi.entities.writes import write_actions

__all__ = ["EntityDescription", "entity_actions"]


def entity_actions(description: EntityDescription) -> dict[str, Action]:
    """By the name of the viewset's method. A route that the caller may not use has none."""
    return read_actions(description) | write_actions(description)

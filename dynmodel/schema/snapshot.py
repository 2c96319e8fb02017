from uuid import UUID

from pydantic import BaseModel, ConfigDict, field_validator

from dynmodel.schema.yaml_tree import check_size


class Snapshot(BaseModel):
    """An editor's whole text, and the version that it was started from (None before the first publish)."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    baseline_version_id: UUID | None = None
    candidate_yaml: str

    @field_validator("candidate_yaml")
    @classmethod
    def _within_limit(cls, text: str) -> str:
        check_size(text)
        return text

"""The `[learner]` section: history, refits and warm starts."""

from pydantic import BaseModel, ConfigDict, Field


class LearnerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    refit: bool = Field(True, description="Whether the learner changes models in any way.")
    warm_start: bool = Field(True, description="Whether new series borrow from their siblings.")
    history_bytes: int = Field(
        10 * 2**30, ge=2**20, description="Disk for history; past it, the oldest is thinned."
    )

"""The `[learner]` section: history, refits and warm starts."""

from pydantic import BaseModel, ByteSize, ConfigDict, Field


class LearnerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    refit: bool = Field(True, description="Whether the learner changes models in any way.")
    warm_start: bool = Field(True, description="Whether new series borrow from their siblings.")
    # The online model learns days and weeks by itself and keeps them fresh, so a lead seldom lasts.
    calendar_gain_min: float = Field(
        0.5,
        gt=0,
        le=1,
        description="The share by which a daily or weekly model must cut the error.",
    )
    history_bytes: ByteSize = Field(
        ByteSize(10 * 2**30), ge=2**20, description="Past it, old history is thinned or dropped."
    )
    cpu_share: float = Field(
        0.1, gt=0, le=1, description="About how much of a core a live replica spends on refits."
    )

"""The `[coalitions]` section: series of one room that predict one another."""

from typing import Literal, TypeAlias

from pydantic import Field

from collective_ai.runtime.settings.deployment import Section

ValueName: TypeAlias = Literal["gain", "coverage", "diversity"]
PolicyName: TypeAlias = Literal["prune", "threshold", "magnitude", "active_inference"]


class CoalitionSettings(Section):
    enabled: bool = Field(True, description="Whether the learner looks for coalitions.")
    pages: bool = Field(False, description="Whether a broken relation alone can page, if it lasts.")
    value: ValueName = Field("gain", description="What the search for coalitions maximises.")
    policy: PolicyName = Field("prune", description="What decides who joins and who leaves.")
    feedback: bool = Field(True, description="Whether operators' feedback weighs on the value.")
    search_work: int = Field(
        20, ge=1, le=10_000, description="Candidate divisions that a search tries for each series."
    )

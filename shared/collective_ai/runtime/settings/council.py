"""Settings of the council: its language model, if any, and further personas."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, Secret, SecretStr, model_validator

from collective_ai.runtime.settings.deployment import Section

PERSONAS_MAX = 10
DEADLINE_SECONDS_MAX = 120.0

PersonaName = Annotated[str, Field(max_length=40, pattern=r"^[\w-]+$")]
Brief = Annotated[str, Field(min_length=1, max_length=2000)]


class CouncilSettings(Section):
    """The `[council]` section."""

    endpoint: Secret[HttpUrl] | None = None
    """An OpenAI-compatible API, such as `http://localhost:11434/v1`. Unset, nothing is sent."""
    model: str | None = None
    api_key: SecretStr | None = None
    deadline_seconds: float = Field(default=30.0, gt=0, le=DEADLINE_SECONDS_MAX)
    """For all the answers of one round."""
    answer_tokens_max: int = Field(default=300, ge=1, le=4000)
    personas: dict[PersonaName, Brief] = Field(default={}, max_length=PERSONAS_MAX)
    """What each further persona looks for. One with a built-in name replaces that one's brief."""

    @model_validator(mode="after")
    def _names_its_model(self) -> Self:
        if self.endpoint and not self.model:
            raise ValueError("an endpoint needs a `model`")
        return self

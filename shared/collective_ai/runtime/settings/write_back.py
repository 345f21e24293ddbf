"""Where forecasts are written back to, and the names that they have there."""

import re

from pydantic import Field, FilePath, HttpUrl, Secret, SecretStr

from collective_ai.runtime.settings.deployment import Section, secret_of

#: Each reading gives the series `collective:<metric>:<field>` for these fields.
WRITTEN_FIELDS = ("actual", "expected", "lower", "upper", "score")
_WRITTEN_NAME = re.compile(rf"collective:.+:({'|'.join(WRITTEN_FIELDS)})")
_NOT_IN_A_METRIC = re.compile(r"[^a-zA-Z0-9_:]")


class WriteBackSettings(Section):
    """The `[write_back]` section."""

    url: Secret[HttpUrl] | None = None
    token: SecretStr | None = None
    token_file: FilePath | None = None
    tenant: str | None = Field(None, pattern=r"^[!-~]+$")  # for Mimir, Cortex and the like

    def secret_token(self) -> str | None:
        return secret_of(self.token, self.token_file)


def written_name(event_type: str, field: str) -> str:
    return f"collective:{_NOT_IN_A_METRIC.sub('_', event_type)}:{field}"


def is_written_back(metric: str) -> bool:
    """Such a series is our own output. Reading it again would feed forecasts of forecasts."""
    return bool(_WRITTEN_NAME.fullmatch(metric))

"""Settings of the sensor, and of the sources that it watches."""

from hashlib import blake2b
from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

Format = Literal["json", "line", "telegraf_json", "senml"]


def _checked_template(template: str) -> str:
    for _, field, spec, conversion in Formatter().parse(template):
        if field == "" or spec or conversion:
            raise ValueError("between braces goes the name of a label or a subject token's number")
    return template


Template = Annotated[str, AfterValidator(_checked_template)]


class NamingSettings(BaseModel):
    """How a source's series are named, and which of them are wanted."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    room: Template | None = None
    """A path in which `{site}` stands for a tag or label and `{2}` for a subject token."""
    include: tuple[str, ...] = ()
    """Shell patterns over `room/event_type`. If there are any, a series must match one."""
    exclude: tuple[str, ...] = ()
    counters: tuple[str, ...] = ()
    """Patterns of the series that are counters, for formats that do not say."""
    drop_labels: tuple[str, ...] = ()
    """Labels that do not tell series apart, such as the replica label of a Prometheus pair."""
    fold_pods: bool = False
    """Name a pod's series after its workload, so that a rollout does not restart learning."""


class SourceSettings(NamingSettings):
    """An existing subject, or an existing JetStream stream, which is read and never changed."""

    subject: str | None = Field(default=None, pattern=r"^([^\s.>]+\.)*([^\s.>]+|>)$")
    """The subjects to watch, wildcards allowed. Beside `stream`, it filters that stream."""
    stream: str | None = Field(default=None, pattern=r"^[^\s.*>/\\]+$")
    format: Format = "json"
    start: Literal["all", "new"] = "all"
    """Whether the first read of `stream` takes the history that it already holds."""

    @property
    def key(self) -> str:
        """A subject token for this source that outlasts changes to its other settings."""
        return blake2b(f"{self.stream} {self.subject}".encode(), digest_size=4).hexdigest()

    @model_validator(mode="after")
    def _names_something_to_watch(self) -> Self:
        if self.subject is None and self.stream is None:
            raise ValueError("a source needs a subject, a stream, or both")
        return self


def _distinct(sources: list[SourceSettings]) -> list[SourceSettings]:
    if len({source.key for source in sources}) < len(sources):
        raise ValueError("two sources have the same subject and stream: make them one")
    return sources


Sources = Annotated[list[SourceSettings], AfterValidator(_distinct)]


class SensorSettings(BaseModel):
    """How input is read."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    lanes: int = Field(default=1, ge=1)
    """Into how many parts, by first room segment, sensor replicas split the input."""
    mqtt_port: int | None = Field(default=None, ge=1, le=65535)
    """Makes the server that `collective up` runs listen for MQTT devices on this port."""
    prometheus: NamingSettings = NamingSettings()
    otlp: NamingSettings = NamingSettings()

"""Settings of the sensor, and of the sources that it watches."""

from hashlib import blake2b
from string import Formatter
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from collective_ai.runtime.settings.rooms import as_list

Gateway = Literal["kepware", "opcua", "ignition", "node_red"]
Format = Literal["json", "line", "telegraf_json", "senml", "sparkplug", Gateway]
QualityCodes = Literal["auto", "da", "ua"]

#: The first token of a Sparkplug B subject: nats-server writes the dot of `spBv1.0` as `//`.
SPARKPLUG_ROOT = "spBv1//0"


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


#: Keys joined by dots, such as `data.value`. `|` separates paths to try in turn.
FieldPath = Annotated[str, Field(pattern=r"^[^.|]+([.|][^.|]+)*$")]


class FieldPaths(BaseModel):
    """Where a gateway's JSON holds each part of a reading. docs/sources/gateways.md explains."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    items: FieldPath | None = None
    device: Annotated[tuple[FieldPath, ...], BeforeValidator(as_list)] = ()
    id: FieldPath | None = None
    value: FieldPath = "value"
    time: FieldPath | None = None
    quality: FieldPath | None = None
    unit: FieldPath | None = None
    quality_codes: QualityCodes = "auto"


class SourceSettings(NamingSettings):
    """An existing subject, or an existing JetStream stream, which is read and never changed."""

    subject: str | None = Field(default=None, pattern=r"^([^\s.>]+\.)*([^\s.>]+|>)$")
    """The subjects to watch, wildcards allowed. Beside `stream`, it filters that stream."""
    stream: str | None = Field(default=None, pattern=r"^[^\s.*>/\\]+$")
    format: Format = "json"
    fields: FieldPaths | None = None
    """Makes `json` a gateway's own shape, or changes a gateway's preset."""
    request_rebirth: bool = True
    """Whether a Sparkplug node is asked for its birth when that, or a message, was missed."""
    start: Literal["all", "new"] = "all"
    """Whether the first read of `stream` takes the history that it already holds."""

    @property
    def key(self) -> str:
        """A subject token for this source that outlasts changes to its other settings."""
        return blake2b(f"{self.stream} {self.subject}".encode(), digest_size=4).hexdigest()

    @model_validator(mode="before")
    @classmethod
    def _sparkplug_has_its_own_subject(cls, given: Any) -> Any:
        is_sparkplug = isinstance(given, dict) and given.get("format") == "sparkplug"
        return {"subject": f"{SPARKPLUG_ROOT}.>", **given} if is_sparkplug else given

    @model_validator(mode="after")
    def _fits_its_format(self) -> Self:
        if self.fields and self.format not in ("json", *get_args(Gateway)):
            raise ValueError(f"`fields` is for a gateway's JSON, and not for {self.format}")
        if (self.subject or "").startswith("spBv1.0"):
            raise ValueError(f"the topics spBv1.0/# are the subject {SPARKPLUG_ROOT}.>")
        return self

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
    """Makes the server that `collective up` runs listen for MQTT, and the sensor read Sparkplug."""
    prometheus: NamingSettings = NamingSettings()
    otlp: NamingSettings = NamingSettings()

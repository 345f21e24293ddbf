"""Settings: one TOML file, overridden by `COLLECTIVE_*` variables, then by flags."""

import datetime as dt
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, PrivateAttr, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource

from collective_ai.runtime.settings.coalitions import CoalitionSettings, Groups
from collective_ai.runtime.settings.council import CouncilSettings
from collective_ai.runtime.settings.deployment import (
    LOG_BYTES_MIN,
    HttpSettings,
    LimitSettings,
    NatsSettings,
    Section,
    StorageSettings,
)
from collective_ai.runtime.settings.focus import FocusSettings
from collective_ai.runtime.settings.learner import LearnerSettings
from collective_ai.runtime.settings.peers import PeerSettings
from collective_ai.runtime.settings.receivers import Receivers
from collective_ai.runtime.settings.reports import ReportSettings
from collective_ai.runtime.settings.rooms import RoomRules, RoomSettings, matchable_labels, resolve
from collective_ai.runtime.settings.sources import SensorSettings, Sources
from collective_ai.runtime.settings.users import Users
from collective_ai.runtime.settings.write_back import WriteBackSettings
from collective_ai.runtime.subjects import Subjects


class SettingsError(ValueError):
    """The settings cannot be used; the message names the setting and the cause."""


@dataclass(frozen=True)
class SettingsOrigin:
    """Where and when settings were read. Equal settings are equal, whatever this says."""

    file: Path | None = field(default=None, compare=False)
    read_at: float = field(default=0.0, compare=False)
    values: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)  # the file's


class Settings(Section):
    prefix: str = Field("", pattern=r"^([\w-]+(\.[\w-]+)*)?$")
    partitions: int = Field(4, ge=1, le=1024)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    nats: NatsSettings = NatsSettings()
    http: HttpSettings = HttpSettings()
    users: Users = Field(default_factory=list)
    storage: StorageSettings = StorageSettings()
    limits: LimitSettings = LimitSettings()
    rooms: RoomRules = Field(default_factory=dict)
    sources: Sources = Field(default_factory=list)
    sensor: SensorSettings = SensorSettings()
    learner: LearnerSettings = LearnerSettings()
    coalitions: CoalitionSettings = CoalitionSettings()
    focus: FocusSettings = FocusSettings()
    receivers: Receivers = Field(default_factory=list)
    reports: list[ReportSettings] = Field(default_factory=list)
    write_back: WriteBackSettings = WriteBackSettings()
    council: CouncilSettings = CouncilSettings()
    peers: PeerSettings = PeerSettings()
    _origin: SettingsOrigin = PrivateAttr(default_factory=SettingsOrigin)

    @model_validator(mode="after")
    def _logs_hold_their_frames(self) -> Self:
        if self.storage.log_bytes < (needed := self.partitions * LOG_BYTES_MIN):
            raise ValueError(
                f"storage.log_bytes must be at least {needed // 2**20} MiB with partitions = "
                f"{self.partitions}, so that each partition's log can hold two frames"
            )
        return self

    @model_validator(mode="after")
    def _reports_have_receivers(self) -> Self:
        for report in self.reports:
            if all(each.name != report.receiver for each in self.receivers):
                raise ValueError(f"reports: no [[receivers]] entry is named {report.receiver!r}")
        if len({report.key for report in self.reports}) < len(self.reports):
            raise ValueError("reports: two entries have the same receiver, room and time")
        return self

    @classmethod
    def load(cls, config: Path | None = None, **flags: Any) -> Self:
        """Flags are named like variables (`http__port`); one that is None was not given."""
        path = config or os.environ.get("COLLECTIVE_CONFIG")
        read_at = dt.datetime.now(dt.UTC).timestamp()
        try:
            values = tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
        except (OSError, ValueError) as error:
            raise SettingsError(f"cannot read the settings in {path}: {error}") from error
        origin = SettingsOrigin(Path(path) if path else None, read_at, values)
        values = _merged(_merged(_defaults(), values), _variables())
        for name, value in flags.items():
            if value is not None:
                for part in reversed(name.split("__")):
                    value = {part: value}
                values = _merged(values, value)
        try:
            settings = cls.model_validate(values)
        except ValidationError as error:
            problems = (
                _describe_error(each["loc"], each["type"], each["msg"]) for each in error.errors()
            )
            raise SettingsError("bad settings: " + "; ".join(problems)) from None
        settings._origin = origin
        return settings

    @property
    def origin(self) -> SettingsOrigin:
        return self._origin

    @property
    def subjects(self) -> Subjects:
        return Subjects(self.prefix)

    def rooms_for(self, room: str, event_type: str = "", label_text: str = "") -> RoomSettings:
        return resolve(self.rooms, room, event_type, label_text)

    def groups_in(self, room: str) -> Groups:
        """The event types that are declared to belong together."""
        groups = self.rooms_for(room).together
        return tuple(tuple(each.replace("%2F", "/") for each in group) for group in groups)

    def relation_pages(self, room: str, event_type: str) -> bool:
        """Whether a series can page by a broken relation alone."""
        return self.coalitions.pages or any(event_type in group for group in self.groups_in(room))

    def labels_for(self, room: str, event_type: str, label_text: str) -> dict[str, str]:
        """What the matchers of a silence or a receiver see: also the labels that rules add."""
        added = self.rooms_for(room, event_type, label_text).labels
        name = {"room": room, "event_type": event_type}
        return matchable_labels(room, event_type, label_text) | added | name


def _describe_error(location: tuple[int | str, ...], kind: str, message: str) -> str:
    cause = "there is no such setting" if kind == "extra_forbidden" else message
    setting = ".".join(map(str, location))
    return (setting and f"{setting}: ") + cause.removeprefix("Value error, ")


def _defaults() -> dict[str, Any]:
    """What a deployment's own files, such as the chart, suggest. The user's file wins."""
    try:
        return tomllib.loads(os.environ.get("COLLECTIVE_DEFAULTS", ""))
    except ValueError as error:
        raise SettingsError(f"COLLECTIVE_DEFAULTS is not TOML: {error}") from None


class _FromEnvironment(BaseSettings, Settings):  # type: ignore[misc]
    pass


def _variables() -> dict[str, Any]:
    try:
        return EnvSettingsSource(
            _FromEnvironment, env_prefix="COLLECTIVE_", env_nested_delimiter="__"
        )()
    except ValueError as error:
        raise SettingsError(
            f"a COLLECTIVE_* variable for a list or a whole section must be JSON: {error}"
        ) from None


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {
        key: _merged(under[key], value)
        for key, value in over.items()
        if isinstance(value, dict) and isinstance(under.get(key), dict)
    }
    return under | over | both

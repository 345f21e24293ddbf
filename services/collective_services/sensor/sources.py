"""A source: someone else's subjects, read in the format that the settings name."""

from functools import cached_property
from typing import TYPE_CHECKING, assert_never

from collective_ai.runtime.names import from_token
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import SourceSettings
from collective_services.sensor.formats.gateways.presets import PRESETS
from collective_services.sensor.formats.gateways.reader import GatewayReader
from collective_services.sensor.formats.line import LineReader
from collective_services.sensor.formats.native.readings import read_readings
from collective_services.sensor.formats.senml import read_senml
from collective_services.sensor.formats.sparkplug.sessions import Sessions
from collective_services.sensor.formats.telegraf import (
    Measurements,
    SubjectTokens,
    read_telegraf_json,
)
from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.rooms import SubjectPath
from collective_services.sensor.rows import RebirthRequest, RowCollector

if TYPE_CHECKING:
    from collective_services.sensor.formats.sparkplug.reader import SparkplugReader

# On a relayed message that had to wait: when the sensor received it, in epoch seconds.
RECEIVED_HEADER = "Collective-Received"


def relayed_sources(settings: Settings) -> list[SourceSettings]:
    """The sources that are subjects. Collective's own MQTT listener takes Sparkplug unasked."""
    sources = [source for source in settings.sources if not source.stream]
    sparkplug = SourceSettings(format="sparkplug")
    is_set = any(
        each.format == "sparkplug" or each.key == sparkplug.key for each in settings.sources
    )
    return [*sources, sparkplug] if settings.sensor.mqtt_port and not is_set else sources


class Source:
    def __init__(self, settings: SourceSettings, sessions: Sessions) -> None:
        self.settings, self._sessions = settings, sessions
        self._namer = RoomNamer(settings)
        self._pattern = (settings.subject or ">").split(".")
        self._lines = LineReader(Measurements(self._namer))
        self._tokens = cached_names(self._split)
        self.path = cached_names(self._mapped_path)

    @property
    def is_native(self) -> bool:
        """Whether its messages mean just what they would if they were published to `path`."""
        is_changed = self.settings.fields or self._namer.has_patterns
        return self.settings.format == "json" and not is_changed

    @property
    def is_unmapped(self) -> bool:
        """Whether it is native, and its subjects spell their own rooms."""
        return self.is_native and not self.settings.room

    def read(self, rows: RowCollector, subject: str, payload: bytes) -> None:
        rows.namer = self._namer if self._namer.has_patterns else None
        match self.settings.format:
            case "json" if not self.settings.fields:
                read_readings(rows, self.path(subject), payload)
            case "json" | "kepware" | "opcua" | "ignition" | "node_red":
                self._gateway.read(rows, self.path(subject), payload)
            case "sparkplug":
                self._sparkplug.read(rows, subject, payload)
            case "senml":
                read_senml(rows, self.path(subject).room, payload)
            case "line":
                self._lines.read(rows, self._tokens(subject), payload)
            case "telegraf_json":
                read_telegraf_json(rows, self._lines.measurements, self._tokens(subject), payload)
            case unknown:
                assert_never(unknown)

    def probes(self, now: float) -> list[RebirthRequest]:
        return self._sparkplug.probes(now) if self.settings.format == "sparkplug" else []

    @cached_property
    def _gateway(self) -> GatewayReader:
        return GatewayReader(PRESETS[self.settings.format], self.settings.fields)

    @cached_property
    def _sparkplug(self) -> "SparkplugReader":
        """Protobuf is loaded when it is first needed."""
        from collective_services.sensor.formats.sparkplug.reader import SparkplugReader

        return SparkplugReader(self.settings, self._namer, self._sessions)

    def _split(self, subject: str) -> SubjectTokens:
        fixed: list[tuple[str, str]] = []
        varying: list[tuple[str, str]] = []
        for index, token in enumerate(subject.split(".")):
            wild = self._pattern[min(index, len(self._pattern) - 1)] in ("*", ">")
            (varying if wild else fixed).append((str(index + 1), from_token(token)))
        return SubjectTokens(tuple(fixed), tuple(varying))

    def _mapped_path(self, subject: str) -> SubjectPath:
        """As if the message had been published to the room that its subject maps to."""
        if not self.settings.room:
            return SubjectPath.of(subject.split("."))
        fixed, varying = self._tokens(subject)
        room = self._namer.room({}, "", dict(varying), dict(fixed))
        parent, _, last = room.rpartition("/")
        return SubjectPath(room, parent, last)

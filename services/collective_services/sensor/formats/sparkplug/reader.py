"""Turns births, data and deaths into readings.

A node reports by exception, so its metrics are never missed. What can be missed is one more series
of each node and device, its session: a birth is a reading of it, and a death makes it silent.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from collective_ai.runtime.frames.frame import UNIT_CHARS_MAX, Origin, RowKind
from collective_ai.runtime.names import from_token, room_segment
from collective_ai.runtime.protocol.commands import ReportOffline
from collective_ai.runtime.settings.sources import SPARKPLUG_ROOT, SourceSettings
from collective_services.sensor.formats.quality import is_good
from collective_services.sensor.formats.sparkplug import payload as payloads
from collective_services.sensor.formats.sparkplug.sessions import Birth, Node, Sessions
from collective_services.sensor.formats.times import epoch_seconds
from collective_services.sensor.formats.values import invalid_value, typed_value
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.mqtt import respell_dots
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.naming.tags import metric_name
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RebirthRequest, RowCollector

SESSION = "sparkplug_session"
#: A device that was online is missed if it is not born this soon after its node.
DEVICE_BIRTH_SECONDS = 60.0
BD_SEQ = "bdSeq"
_NOT_MEASUREMENTS = ("Node Control/", "Device Control/")
_MESSAGE_TYPES = ("BIRTH", "DATA", "DEATH", "CMD")


class _Topic(NamedTuple):
    message_type: str  # without its N or D
    device: str  # empty for the node's own
    node_room: str
    command_subject: str  # the node's NCMD, which also identifies it

    def room_of(self, device: str) -> str:
        return f"{self.node_room}/{room_segment(device)}" if device else self.node_room


class _Message(NamedTuple):
    room: str
    birth: Birth
    is_birth: bool
    ts: float


class SparkplugReader:
    def __init__(self, source: SourceSettings, namer: RoomNamer, sessions: Sessions) -> None:
        self._namer, self._sessions, self._key = namer, sessions, source.key
        self._asks = source.request_rebirth and not source.stream
        self._topic = lru_cache(maxsize=65_536)(self._parse_topic)
        self._needs_birth = False  # found in the message that is being read

    def read(self, rows: RowCollector, subject: str, encoded: bytes) -> None:
        topic = self._topic(subject)
        if topic is None or topic.message_type == "CMD":
            rows.skipped["host_message"] += 1
            return
        payload, key = payloads.parse(encoded), f"{self._key} {topic.command_subject}"
        node, self._needs_birth = self._sessions.node(key, rows.arrival), False
        is_resized = topic.message_type != "DATA" or topic.device not in node.births
        try:
            self._read_message(rows, topic, node, payload)
        finally:
            rows.skipped["node_forgotten"] += self._sessions.trim(key, is_resized)
        if self._needs_birth and self._asks and node.may_ask(rows.arrival):
            request = payloads.rebirth_request(rows.arrival)
            rows.rebirth_requests.append(
                RebirthRequest(topic.command_subject, request, rows.arrival)
            )

    def _parse_topic(self, subject: str) -> _Topic | None:
        """None for a host's STATE. A bridge may have put tokens before the namespace."""
        prefix, root, rest = subject.replace("%2E", "//").partition(f"{SPARKPLUG_ROOT}.")
        tokens = rest.split(".")
        if len(tokens) == 2 and tokens[0] == "STATE":
            return None
        group, verb, node, *device = tokens if len(tokens) >= 3 else ["", "", ""]
        if verb[1:] not in _MESSAGE_TYPES or len(device) != {"N": 0, "D": 1}.get(verb[0]):
            raise Refusal("bad_name", "the topic is not spBv1.0/<group>/<type>/<node>[/<device>]")
        names = [from_token(respell_dots(token)) for token in (group, node, "".join(device))]
        room = self._namer.room({"group": names[0], "node": names[1]}, "{group}/{node}")
        return _Topic(verb[1:], names[2], room, f"{prefix}{root}{group}.NCMD.{node}")

    def _read_message(self, rows: RowCollector, topic: _Topic, node: Node, payload: Any) -> None:
        is_birth, device = topic.message_type == "BIRTH", topic.device
        if topic.message_type == "DEATH" and not device:
            if node.is_of_earlier_session(_bd_seq(payload)):
                rows.skipped["earlier_session"] += 1
            else:
                self._die(rows, topic, node)
            return
        if is_birth and not device:
            self._begin_session(rows, topic, node, payload)
        if payload.HasField("seq") and not node.follows(payload.seq):
            rows.skipped["sequence_gap"] += 1
            self._needs_birth = True
        if topic.message_type == "DEATH":
            self._die(rows, topic, node)
            return
        if is_birth or not all(metric.is_historical for metric in payload.metrics):
            for each in ("", device) if device else ("",):
                self._hear(rows, topic, node, each, is_birth and each == device)
        ts = epoch_seconds(float(payload.ts_ms)) or rows.arrival
        message = _Message(topic.room_of(device), node.births.get(device) or Birth(), is_birth, ts)
        self._read_metrics(rows, message, payload.metrics, "")

    def _begin_session(self, rows: RowCollector, topic: _Topic, node: Node, payload: Any) -> None:
        """A node's birth voids its devices' births, and their aliases with them."""
        node.begin_session(_bd_seq(payload))
        for device, birth in node.births.items():
            if device and birth.is_online:
                self._report_offline(rows, topic.room_of(device), DEVICE_BIRTH_SECONDS)
        node.births.clear()

    def _hear(
        self, rows: RowCollector, topic: _Topic, node: Node, device: str, is_birth: bool
    ) -> None:
        """Whatever sends a present value is online, even if its birth was missed."""
        known = node.births.get(device)
        if is_birth or not known or not known.is_online:
            self._needs_birth |= not is_birth
            birth = node.births[device] = known if known and not is_birth else Birth()
            birth.is_online = True
            self._add_session_row(rows, topic.room_of(device), "online", RowKind.STATE)

    def _die(self, rows: RowCollector, topic: _Topic, node: Node) -> None:
        """A node's death stands for its devices' too."""
        room = topic.room_of(topic.device)
        if topic.device not in node.births:  # A series must exist to be missed.
            self._add_session_row(rows, room, "online", RowKind.STATE)
        if not topic.device:  # If its next birth is missed, these aliases would name wrongly.
            node.births = {name: Birth(is_online=b.is_online) for name, b in node.births.items()}
        node.births.setdefault(topic.device, Birth()).is_online = False
        self._report_offline(rows, room, 0.0)

    def _report_offline(self, rows: RowCollector, room: str, within_seconds: float) -> None:
        command: ReportOffline = {"command": "report_offline", "within_seconds": within_seconds}
        self._add_session_row(rows, room, command, RowKind.COMMAND)

    def _add_session_row(self, rows: RowCollector, room: str, value: Any, kind: RowKind) -> None:
        """A source's `include` chooses among metrics, and must not hide their sender's death."""
        name, namer = checked_name(room, SESSION), rows.namer
        if not self._namer.excludes(name):
            rows.namer, rows.origin = None, Origin.CURRENT
            rows.add(name, rows.arrival, value, kind)
            rows.namer = namer

    def _read_metrics(
        self, rows: RowCollector, message: _Message, metrics: Iterable[Any], folder: str
    ) -> None:
        for metric in metrics:
            name = folder + own if (own := metric.name) else message.birth.names.get(metric.alias)
            try:
                self._read_metric(rows, message, metric, name)
            except Refusal as refusal:
                self._needs_birth |= refusal.reason == "no_birth"
                rows.refuse(refusal, f"metric {short_repr(name or metric.alias)}")

    def _read_metric(
        self, rows: RowCollector, message: _Message, metric: Any, name: str | None
    ) -> None:
        if name is None:
            raise Refusal("no_birth", "no birth that was heard gives this alias a name")
        birth, field = message.birth, metric.WhichOneof("value")
        series = metric_name(message.room, name)
        has_properties = metric.HasField("properties")
        unit, quality = payloads.unit_and_quality(metric) if has_properties else (None, None)
        if message.is_birth:
            _declare(birth, metric, name, unit)
        if name == BD_SEQ or name.startswith(_NOT_MEASUREMENTS):
            return
        ts = epoch_seconds(float(metric.ts_ms)) or message.ts
        if field == "template":
            if not metric.template.is_definition:
                members = metric.template.metrics
                self._read_metrics(rows, message._replace(ts=ts), members, f"{name}/")
            return
        datatype = metric.datatype or birth.datatypes.get(name, payloads.UNKNOWN)
        if datatype == payloads.UNKNOWN and field in ("int", "long"):
            raise Refusal("no_birth", "no birth that was heard says if this integer has a sign")
        is_null = field is None or metric.is_null
        given = None if is_null else payloads.value_of(metric, field, datatype)
        good = quality is None or is_good(quality, "da")
        if given is None and (good or not is_null):
            rows.skipped["no_value" if is_null else "unsupported_type"] += 1
            return
        value, row_kind = typed_value(given) if good else invalid_value(given)
        rows.origin = Origin.ORDINARY if metric.is_historical else Origin.CURRENT
        rows.add(series, ts, value, row_kind, unit or birth.units.get(name))


def _declare(birth: Birth, metric: Any, name: str, unit: str | None) -> None:
    birth.datatypes[name] = metric.datatype or birth.datatypes.get(name, payloads.UNKNOWN)
    if metric.HasField("alias"):
        birth.names[metric.alias] = name
    if unit:
        birth.units[name] = unit[:UNIT_CHARS_MAX]


def _bd_seq(payload: Any) -> int | None:
    return next((each.long or each.int for each in payload.metrics if each.name == BD_SEQ), None)

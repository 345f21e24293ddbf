"""Turns births, data and deaths into readings.

A node reports by exception, so its metrics are never missed.
The node itself can be: see `presence`.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from collective_ai.runtime.frames.frame import UNIT_CHARS_MAX, Origin
from collective_ai.runtime.names import from_token, room_segment
from collective_ai.runtime.settings.sources import SPARKPLUG_ROOT, SourceSettings
from collective_services.sensor.formats.quality import is_good
from collective_services.sensor.formats.sparkplug import payload as payloads
from collective_services.sensor.formats.sparkplug.presence import Presence
from collective_services.sensor.formats.sparkplug.sessions import BRIDGE, Birth, Node, Sessions
from collective_services.sensor.formats.times import epoch_seconds
from collective_services.sensor.formats.values import invalid_value, typed_value
from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.mqtt import respell_dots
from collective_services.sensor.naming.tags import metric_name
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RebirthRequest, RowCollector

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
        self._topic = cached_names(self._parse_topic)
        self._presence = Presence(namer)
        self._needs_birth = False  # found in the message that is being read

    def read(self, rows: RowCollector, subject: str, encoded: bytes) -> None:
        if subject == BRIDGE:
            self._read_bridge(rows, is_connected=encoded == b"1")
            return
        topic = self._topic(subject)
        if topic is None or topic.message_type == "CMD":
            rows.skipped["host_message"] += 1
            return
        payload, key = payloads.parse(encoded), f"{self._key} {topic.command_subject}"
        node, self._needs_birth = self._sessions.node(key), False
        is_resized = topic.message_type != "DATA" or topic.device not in node.births
        try:
            self._read_message(rows, topic, node, payload)
        finally:
            rows.skipped["node_forgotten"] += self._sessions.trim(key, is_resized)
        if self._needs_birth and self._asks and node.may_ask(rows.arrival):
            rows.rebirth_requests.append(_rebirth_request(topic, rows.arrival))

    def probes(self, now: float) -> list[RebirthRequest]:
        """Requests for quiet nodes, whose answer shows that they only had nothing to report."""
        nodes = self._online_nodes() if self._asks else ()
        return [_rebirth_request(topic, now) for topic, node in nodes if node.may_probe(now)]

    def _online_nodes(self) -> Iterator[tuple[_Topic, Node]]:
        for subject, node in self._sessions.nodes_under(f"{self._key} "):
            if node.is_online and (topic := self._topic(subject)):
                yield topic, node

    def _read_bridge(self, rows: RowCollector, is_connected: bool) -> None:
        for topic, node in self._online_nodes():
            if is_connected:
                self._presence.bridge_back(rows, node)
            else:
                self._presence.bridge_lost(rows, topic.node_room, node)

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
                node.hear(rows.arrival, is_unbroken=False)
                self._die(rows, topic, node)
            return
        is_unbroken = node.is_online and not node.is_cut_off
        if is_birth and not device:
            is_unbroken &= _bd_seq(payload) == node.bd_seq
            self._begin_session(rows, topic, node, payload)
        if payload.HasField("seq") and not node.follows(payload.seq):
            rows.skipped["sequence_gap"] += 1
            self._needs_birth, is_unbroken = True, False
        node.hear(rows.arrival, is_unbroken)
        is_death = topic.message_type == "DEATH"
        is_history = all(metric.is_historical for metric in payload.metrics)
        is_present = is_birth or not (is_death or is_history)
        has_reading = is_present and self._hear(rows, topic, node, "", is_birth and not device)
        if node.is_online:
            self._presence.renew(rows, topic.node_room, node, has_reading)
        if is_death:
            self._die(rows, topic, node)
            return
        if is_present and device:
            self._hear(rows, topic, node, device, is_birth)
        ts = epoch_seconds(float(payload.ts_ms)) or rows.arrival
        message = _Message(topic.room_of(device), node.births.get(device) or Birth(), is_birth, ts)
        self._read_metrics(rows, message, payload.metrics, "")

    def _begin_session(self, rows: RowCollector, topic: _Topic, node: Node, payload: Any) -> None:
        """A node's birth voids its devices' births, and their aliases with them."""
        node.begin_session(_bd_seq(payload))
        for device, birth in node.births.items():
            if device and birth.is_online:
                self._presence.offline(rows, topic.room_of(device), DEVICE_BIRTH_SECONDS)
        node.births.clear()

    def _hear(
        self, rows: RowCollector, topic: _Topic, node: Node, device: str, is_birth: bool
    ) -> bool:
        """Whatever sends a present value is online, even if its birth was missed. True if news."""
        known = node.births.get(device)
        if known and known.is_online and not is_birth:
            return False
        self._needs_birth |= not is_birth
        birth = node.births[device] = known if known and not is_birth else Birth()
        birth.is_online = True
        self._presence.online(rows, topic.room_of(device))
        return True

    def _die(self, rows: RowCollector, topic: _Topic, node: Node) -> None:
        """A node's death stands for its devices' too."""
        room, known = topic.room_of(topic.device), node.births.get(topic.device)
        # A series must exist to be missed, and one that was born weeks ago is forgotten.
        if not known or (known.is_online and not node.is_missed(rows.arrival)):
            self._presence.online(rows, room)
        if not topic.device:  # If its next birth is missed, these aliases would name wrongly.
            node.births = {name: Birth(is_online=b.is_online) for name, b in node.births.items()}
        node.births.setdefault(topic.device, Birth()).is_online = False
        self._presence.offline(rows, room)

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
        series = metric_name((message.room, name))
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


def _rebirth_request(topic: _Topic, now: float) -> RebirthRequest:
    return RebirthRequest(topic.command_subject, payloads.rebirth_request(now), now)


def _declare(birth: Birth, metric: Any, name: str, unit: str | None) -> None:
    birth.datatypes[name] = metric.datatype or birth.datatypes.get(name, payloads.UNKNOWN)
    if metric.HasField("alias"):
        birth.names[metric.alias] = name
    if unit:
        birth.units[name] = unit[:UNIT_CHARS_MAX]


def _bd_seq(payload: Any) -> int | None:
    return next((each.long or each.int for each in payload.metrics if each.name == BD_SEQ), None)

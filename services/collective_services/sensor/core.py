"""The sensor's core: messages in, one frame out. `signals`, `siblings` and Sparkplug have state."""

from collections import Counter
from dataclasses import replace

from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import SourceSettings
from collective_services.sensor.batch_order import in_time_order
from collective_services.sensor.formats.native.commands import read_command
from collective_services.sensor.formats.native.packed import read_packed
from collective_services.sensor.formats.native.predictions import read_predictions
from collective_services.sensor.formats.native.readings import read_readings
from collective_services.sensor.formats.scanner.core import Scanner
from collective_services.sensor.formats.scanner.subjects import SubjectRooms
from collective_services.sensor.formats.sparkplug.sessions import Sessions
from collective_services.sensor.formats.values import parse_number
from collective_services.sensor.limits import MESSAGE_BYTES_MAX
from collective_services.sensor.naming.mqtt import with_mqtt_dots
from collective_services.sensor.naming.rooms import SubjectPath
from collective_services.sensor.origins import mark_origins
from collective_services.sensor.refusals import Refusal
from collective_services.sensor.rows import Decoded, RebirthRequest, RowCollector
from collective_services.sensor.siblings.core import Siblings
from collective_services.sensor.signals.core import Deriver
from collective_services.sensor.sources import RECEIVED_HEADER, Source, relayed_sources

__all__ = ["Decoded", "Sensor"]


class Sensor:
    """Decodes the input stream or, given a `source`, the stream that the source names."""

    def __init__(
        self,
        settings: Settings,
        source: SourceSettings | None = None,
        history_until: float = 0.0,
        state: State | None = None,
    ) -> None:
        """What the stream stored before `history_until` is backfill."""
        self._settings, self.history_until = settings, history_until
        self._subjects = settings.subjects
        self._deriver, self._siblings = Deriver(state), Siblings(state)
        sessions = self._sessions = Sessions(state)
        self._stream_source = Source(source, sessions) if source else None
        self._relayed = {each.key: Source(each, sessions) for each in relayed_sources(settings)}
        self.rebirth_requests: list[RebirthRequest] = []  # from the latest call of `decode`
        root = self._subjects.readings + "." if not source else None
        root = "" if self._stream_source and self._stream_source.is_unmapped else root
        self._scanner = Scanner(settings, SubjectRooms(root, self._native_path))

    def decode(self, messages: Messages) -> Decoded:
        """A row's position is its message's sequence, then its place in time in that message."""
        messages, self.rebirth_requests = with_mqtt_dots(messages), []
        # What waited in the relay has two times of arrival, and the scanner knows one.
        waited = [index for index, each in messages.headers.items() if RECEIVED_HEADER in each]
        parts, is_plain = self._scanner.scan(_without_payloads(messages, waited))
        if not is_plain.all() or not parts:
            rest = messages.select((~is_plain).nonzero()[0]) if is_plain.any() else messages
            parts.append(self._read_all(rest))
        skipped = sum((part.skipped for part in parts), Counter[str]())
        decoded = Decoded(_merged([part.frame for part in parts]), parts[-1].rejects, skipped)
        for index, headers in messages.headers.items():
            if trace := headers.get("traceparent"):
                decoded.frame.traces[int(messages.sequences[index]) << ROW_BITS] = trace[:128]
        return self._finished(decoded, messages)

    def decode_in_full(self, messages: Messages) -> Decoded:
        """The same result as `decode`, without the scanner's fast path."""
        return self._finished(self._read_all(messages), messages)

    def probes(self, now: float) -> list[RebirthRequest]:
        """Requests to the Sparkplug nodes that are quiet, now that all before `now` is decoded."""
        return [each for source in self._relayed.values() for each in source.probes(now)]

    def save(self) -> State:
        return self._deriver.save() | self._sessions.save() | self._siblings.save()

    def _finished(self, decoded: Decoded, messages: Messages) -> Decoded:
        mark_origins(decoded.frame, messages, self.history_until)
        frame, skipped = self._deriver.step(in_time_order(decoded.frame))
        frame, uncompared = self._siblings.step(frame)
        return Decoded(frame, decoded.rejects, decoded.skipped + skipped + uncompared)

    def _read_all(self, messages: Messages) -> Decoded:
        rows, packed = RowCollector(self._settings), []
        columns = (messages.sequences.tolist(), messages.payloads, messages.arrivals.tolist())
        received = _received(messages)
        for subject, sequence, payload, arrival in zip(messages.subjects, *columns, strict=True):
            if subject == self._subjects.filler:
                continue
            source, subject = self._source_of(subject)
            rows.begin(subject, sequence, payload, arrival)
            if source and sequence in received:
                rows.arrival = min(arrival, received[sequence])
            try:
                if len(payload) > MESSAGE_BYTES_MAX:
                    raise Refusal("too_large", f"a message is at most {MESSAGE_BYTES_MAX} bytes")
                if source:
                    source.read(rows, subject, payload)
                elif subject.startswith(self._subjects.packed):
                    packed.append(read_packed(payload, sequence, arrival))
                else:
                    self._read(rows, subject, payload)
            except Refusal as refusal:
                rows.refuse(refusal)
            rows.end()
        decoded, self.rebirth_requests = rows.decoded(), rows.rebirth_requests
        return decoded._replace(frame=_merged([decoded.frame, *packed]))

    def _native_path(self, subject: str) -> SubjectPath | None:
        """None unless the subject's messages are readings in the native format."""
        source, subject = self._source_of(subject)
        if source:
            return source.path(subject) if source.is_native else None
        root, tokens = self._root_and_tokens(subject)
        return SubjectPath.of(tokens) if root == self._subjects.readings else None

    def _root_and_tokens(self, subject: str) -> tuple[str, list[str]]:
        root, *tokens = subject.removeprefix(self._subjects.prefix).split(".")
        return self._subjects.prefix + root, tokens

    def _source_of(self, subject: str) -> tuple[Source | None, str]:
        """The source that a message came from, if any, and the subject that its sender used."""
        if self._stream_source or not subject.startswith(self._subjects.relayed):
            return self._stream_source, subject
        key, _, original = subject[len(self._subjects.relayed) + 1 :].partition(".")
        return (self._relayed[key], original) if key in self._relayed else (None, subject)

    def _read(self, rows: RowCollector, subject: str, payload: bytes) -> None:
        root, tokens = self._root_and_tokens(subject)
        if root == self._subjects.readings:
            read_readings(rows, SubjectPath.of(tokens), payload)
        elif root == self._subjects.predictions:
            read_predictions(rows, SubjectPath.of(tokens), payload)
        elif subject == self._subjects.commands:
            read_command(rows, payload)
        else:
            raise Refusal("unknown_subject", "no source in the settings watches this subject")


def _without_payloads(messages: Messages, indexes: list[int]) -> Messages:
    payloads = messages.payloads.copy() if indexes else messages.payloads
    for index in indexes:
        payloads[index] = b""
    return replace(messages, payloads=payloads)


def _received(messages: Messages) -> dict[int, float]:
    """By sequence, when the relay received each message that it had to queue."""
    return {
        int(messages.sequences[index]): moment
        for index, headers in messages.headers.items()
        if (moment := parse_number(headers.get(RECEIVED_HEADER, "")))
    }


def _merged(frames: list[Frame]) -> Frame:
    """The frames' rows in order of position."""
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    merged = Frame.concat(filled)
    if (merged.position[:-1] < merged.position[1:]).all():
        return merged
    return merged.select(merged.position.argsort(kind="stable"))

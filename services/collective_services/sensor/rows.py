"""What the readers of formats write to: a message's rows, and what was refused of it."""

from collections import Counter
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from collective_ai.frames import ROW_BITS, Form, Frame, FrameBuilder
from collective_ai.labels import Namer
from collective_ai.names import split_name
from collective_ai.settings import Settings
from collective_services.sensor.limits import ROWS_MAX, UNIT_CHARS_MAX
from collective_services.sensor.refusals import PAYLOAD_START_BYTES, Reason, Refusal, Reject
from collective_services.sensor.times import check_time


class Decoded(NamedTuple):
    frame: Frame
    rejects: list[Reject]
    skipped: Counter[str]  # what was understood and not used, by reason


class Rows:
    """Collects messages one at a time, each between `begin` and `end`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.arrival = 0.0
        self.namer: Namer | None = None  # of the message's source, if that filters or types series
        self.rejects: list[Reject] = []
        self.skipped: Counter[str] = Counter()
        self._builder = FrameBuilder()
        self._has_control_fields = any(room.control_fields for room in settings.rooms.values())
        self._pending: list[tuple[str, float, Any, Form]] = []
        self._refused: dict[Reason, Reject] = {}
        self._message = ("", 0, b"")

    def begin(self, subject: str, sequence: int, payload: bytes, arrival: float) -> None:
        self._message, self.arrival, self.namer = (subject, sequence, payload), arrival, None

    def add(self, name: str, ts: float, value: Any, form: Form, unit: object = None) -> None:
        """`name` has been checked. For a form that has a literal, `value` is that literal."""
        if namer := self.namer:
            if not namer.wants(name):
                self.skipped["excluded"] += 1
                return
            if form is Form.NUMBER and namer.is_counter(name):
                form = Form.COUNTER
        check_time(ts, self.arrival)
        if len(self._pending) == ROWS_MAX:
            raise Refusal("too_large", f"a message holds at most {ROWS_MAX} readings")
        self._pending.append((name, ts, value, form))
        if unit and isinstance(unit, str):
            self._builder.units[name] = unit[:UNIT_CHARS_MAX]

    def refuse(self, refusal: Refusal, where: str = "") -> None:
        if reject := self._refused.get(refusal.reason):
            reject.count += 1
            return
        subject, sequence, payload = self._message
        detail = f"{where}: {refusal}" if where else str(refusal)
        reject = Reject(refusal.reason, detail, subject, sequence, payload[:PAYLOAD_START_BYTES])
        self._refused[refusal.reason] = reject
        self.rejects.append(reject)

    def end(self) -> None:
        rows = self._controls_first() if self._has_control_fields else self._pending
        add, arrival = self._builder.add, self.arrival
        for position, (name, ts, value, form) in enumerate(rows, self._message[1] << ROW_BITS):
            add(name, ts, value, form, arrival, position)
        self._pending.clear()
        self._refused.clear()

    def decoded(self) -> Decoded:
        return Decoded(self._builder.build(), self.rejects, self.skipped)

    def _controls_first(self) -> list[tuple[str, float, Any, Form]]:
        """A machine's mode must be known before the readings that were taken with it."""

        def is_ordinary(row: tuple[str, float, Any, Form]) -> bool:
            room, event_type = split_name(row[0])
            return event_type not in self.settings.rooms_for(room).control_fields

        moments = groupby(self._pending, key=itemgetter(1))
        return [row for _, moment in moments for row in sorted(moment, key=is_ordinary)]

"""Adds to a frame what follows from like series: zeros before a new label, and siblings' gaps."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from collective_ai.runtime.arrays import Ints, Records, Rows, State
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.margins import delta_at
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import Command, ReportSibling, SiblingStep
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.sensor.limits import ROWS_MAX
from collective_services.sensor.naming.instances import counts_failures, kinship_of
from collective_services.sensor.siblings.members import MEMBER, ZEROS_MAX, take_readings
from collective_services.sensor.siblings.review import FINDING, REVIEW_SECONDS, Step, review

STATE_PREFIX = "siblings/"
#: In one lane. A review of so many takes about a tenth of a second.
SERIES_MAX = 500_000
#: An instance that has sent nothing for this long has no say.
LIVE_SECONDS = 600.0
#: At a sweep, a series is forgotten after a day or, if the table is full, once it has no say.
SWEEP_SECONDS = 3600.0
_STEPS: dict[int, SiblingStep] = {
    Step.UNLIKE: "unlike",
    Step.ONGOING: "ongoing",
    Step.ALIKE: "alike",
    Step.SETTLED: "settled",
    Step.RETURNED: "returned",
}


class Siblings:
    """Output depends on the rows and their order, if no message is split between frames."""

    def __init__(self, state: State | None = None) -> None:
        own = {
            key.removeprefix(STATE_PREFIX): part
            for key, part in (state or {}).items()
            if key.startswith(STATE_PREFIX)
        }
        self._table = SeriesTable({"member": MEMBER}, series_max=SERIES_MAX, state=own)
        self._index_counters()

    def step(self, frame: Frame) -> tuple[Frame, Counter[str]]:
        """Also counts the readings for which there was no room."""
        if frame.label_code is None and not self._table.size:
            return frame, Counter()
        is_labelled = False if frame.label_code is None else frame.label_code != 0
        is_reading = is_labelled & (frame.row_kind <= RowKind.COUNTER)
        rest = frame.select(is_reading | (frame.row_kind == RowKind.STALE))
        added, refused = _Added(), 0
        while len(rest):
            due = self._table.marks.get("reviewed", -np.inf) + REVIEW_SECONDS
            is_due = (rest.arrival >= due) & (rest.row_kind != RowKind.STALE)
            if is_due[0]:
                self._review(rest, added)
                continue
            end = int(is_due.argmax()) or len(rest)
            refused += self._take(rest.select(slice(end)), added)
            rest = rest.select(slice(end, None))
        return added.merged_into(frame), +Counter(siblings_full=refused)

    def save(self) -> State:
        saved = self._table.save() if self._table.marks else {}
        return {STATE_PREFIX + key: part for key, part in saved.items()}

    @property
    def _members(self) -> Records:
        return self._table.columns["member"][: self._table.size]

    def _take(self, part: Frame, added: "_Added") -> int:
        is_stale = part.row_kind == RowKind.STALE
        rows = np.empty(len(part), np.int32)
        rows[~is_stale] = self._table.rows_for(part.select(~is_stale))
        rows[is_stale] = self._table.find(part.names, part.series[is_stale])
        known = ((rows >= 0) & ~is_stale).nonzero()[0]
        new = known[self._members["serial"][rows[known]] == 0]
        firsts = np.sort(new[np.unique(rows[new], return_index=True)[1]]) if len(new) else new
        elders = self._enrol(part, rows, firsts)
        take_readings(self._members, rows, elders, (part.row_kind, part.ts, part.value))
        for at in firsts[self._members["zeros"][rows[firsts]] > 0].tolist():
            added.zeros_before(part, at, self._members[rows[at]])
        return int((~is_stale).sum()) - len(known)

    def _enrol(self, part: Frame, rows: Rows, firsts: Ints) -> Ints:
        """Returns the `elders` of `take_readings`."""
        elders, marks, members = np.full(len(part), -1), self._table.marks, self._members
        for at in firsts.tolist():
            row, member = int(rows[at]), members[rows[at]]
            member["serial"] = marks["serial"] = marks.get("serial", 0) + 1
            if kinship := kinship_of(*split_name(part.name(at)), part.label_text(at)):
                member["group"], member["is_replica"] = kinship.group, kinship.is_replica
            if kinship and part.row_kind[at] == RowKind.COUNTER:
                member["counter"], elders[at] = kinship.metric, self._latest.get(kinship.metric, -1)
                self._latest[kinship.metric] = row
        return elders

    def _index_counters(self) -> None:
        """For each counter of an instance, the row of its latest label."""
        rows = self._members["serial"].argsort()
        counters = self._members["counter"][rows].tolist()
        self._latest = {key: row for key, row in zip(counters, rows.tolist(), strict=True) if key}

    def _review(self, cause: Frame, added: "_Added") -> None:
        table, now = self._table, float(cause.arrival[0])
        # Time for which nothing arrived at all is not idle time.
        heard = min(now, table.marks.get("reviewed", now) + REVIEW_SECONDS)
        table.marks["reviewed"] = now
        if now - table.marks.get("swept", -np.inf) >= SWEEP_SECONDS:
            table.marks["swept"] = now
            self._forget(heard - (DAY_SECONDS if table.size < SERIES_MAX else LIVE_SECONDS))
        members, arrivals = self._members, table.columns["life"]["last_arrival"][: table.size]
        rows = members["group"].nonzero()[0]
        rows = rows[members["group"][rows].argsort(kind="stable")]
        found = np.empty(len(rows), FINDING)
        count = review(members, rows, arrivals >= heard - LIVE_SECONDS, found)
        for row, step, margins, median in found[:count].tolist():
            ts = min(float(members["ts"][row]), now)
            for command in _commands(members[row], _STEPS[step], ts, margins, median):
                added.command(cause, 0, table.names[row], ts, command)

    def _forget(self, before_arrival: float) -> None:
        is_idle = self._table.columns["life"]["last_arrival"][: self._table.size] < before_arrival
        if is_idle.any():
            self._table.drop(is_idle)
            self._index_counters()


def _commands(
    member: np.void, step: SiblingStep, ts: float, margins: float, median: float
) -> Iterator[Command]:
    report: ReportSibling = {
        "command": "report_sibling",
        "step": step,
        "delta": delta_at(max(margins, 1.0)),
        "actual": float(f"{member['level']:.6g}"),
        "expected": float(f"{median:.6g}"),
        "is_rate": bool(member["is_counter"]),
        "may_page": bool(member["may_page"]),
    }
    yield report
    if step in ("alike", "returned") and member["may_page"] and not member["was_alike"]:
        # The detector has known it only off, and takes its recovery for a departure.
        yield {"command": "accept_level", "until": ts}
        yield report | {"step": "returned"}


class _Added:
    """Rows that each go just before one of a frame's own."""

    def __init__(self) -> None:
        self._rows = FrameBuilder()
        self._zeros: Counter[int] = Counter()  # by message, whose positions must not run out

    def command(self, frame: Frame, at: int, name: str, ts: float, command: Command) -> None:
        self._rows.add(name, ts, command, RowKind.COMMAND, frame.arrival[at], frame.position[at])

    def zeros_before(self, frame: Frame, at: int, member: np.void) -> None:
        """A new route or device is no emergency, so only a count of failures pages by this."""
        name, ts, position = frame.name(at), float(frame.ts[at]), int(frame.position[at])
        count = int(member["zeros"]) if self._zeros[position >> ROW_BITS] < ROWS_MAX else 1
        self._zeros[position >> ROW_BITS] += count
        rest = (RowKind.COUNTER, frame.arrival[at], position, frame.unit(at), frame.label_text(at))
        cadence = float(member["first_cadence"])
        for scrapes in range(count, 0, -1):
            self._rows.add(name, ts - scrapes * cadence, 0.0, *rest)
        if count > 1 and not counts_failures(*split_name(name), frame.label_text(at)):
            until = ts + ZEROS_MAX * cadence
            self.command(
                frame, at, name, ts, {"command": "explain", "until": until, "is_new": True}
            )

    def merged_into(self, frame: Frame) -> Frame:
        """The rows of each message that gains some are numbered again."""
        if not len(self._rows):
            return frame
        added = self._rows.build()
        if frame.origin is not None:
            added.origin = frame.origin[np.searchsorted(frame.position, added.position)]
        merged = Frame.concat([added, frame])
        merged = merged.select(merged.position.argsort(kind="stable"))
        messages = merged.position >> ROW_BITS
        places = np.arange(len(merged)) - np.searchsorted(messages, messages)
        has_gained = np.isin(messages, added.position >> ROW_BITS)
        merged.position = np.where(has_gained, (messages << ROW_BITS) + places, merged.position)
        return merged

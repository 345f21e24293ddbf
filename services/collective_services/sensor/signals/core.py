"""Replaces a frame's SAMPLE rows with the readings and commands that follow from them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import cast

import numpy as np
from pydantic import TypeAdapter

from collective_ai.runtime.arrays import Floats, State
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.state.strict import load_json
from collective_ai.runtime.times import DAY_SECONDS, ZONE_SECONDS
from collective_services.sensor.limits import DRIFT_SECONDS_MAX
from collective_services.sensor.naming.samples import Feed, Sample
from collective_services.sensor.signals.family import Family
from collective_services.sensor.signals.increments import Increments
from collective_services.sensor.signals.meanings import Meaning, Meanings
from collective_services.sensor.signals.output import Output
from collective_services.sensor.signals.scrapes import Instance

STATE_KEY = "signals"
#: Counters and buckets that feed golden signals, in the whole deployment.
FEEDS_MAX = 500_000
#: What has sent nothing for this long is forgotten, at a sweep.
IDLE_SECONDS, SWEEP_SECONDS = DAY_SECONDS, 600.0
#: A failed scrape's `up` and its stale markers have one timestamp, but may come in either order.
DOWN_SECONDS = 300.0
#: A sample this far behind its workload is history, which must not count in the present round.
HISTORY_SECONDS = 600.0
#: A message of history holds many scrapes. Past so many they are closed before its end.
OPEN_MAX = 2
_ROW_MASK = (1 << ROW_BITS) - 1


@dataclass(slots=True)
class Workload:
    families: dict[str, Family] = field(default_factory=dict)  # by metric
    down_ts: float = 0.0  # of the latest failed scrape of any instance


@dataclass(slots=True)
class DeriverState:
    increments: Increments = field(default_factory=Increments)
    workloads: dict[str, Workload] = field(default_factory=dict)  # by room
    feeds: int = 0  # counted exactly at each sweep; in between it only grows
    swept: float = 0.0


_STATE = TypeAdapter(DeriverState)


class Deriver:
    """Output depends on the messages and their order, never on how they were batched."""

    def __init__(self, state: State | None = None) -> None:
        stored = cast(bytes | None, (state or {}).get(STATE_KEY))
        self._state = load_json(_STATE, stored, STATE_KEY) if stored else DeriverState()
        self._meanings = Meanings(FEEDS_MAX)
        self._found: dict[str, Instance] = {}  # by place, until a round or an instance's end
        self._touched: dict[int, tuple[Family, Instance]] = {}  # by this message
        self._skipped: Counter[str] = Counter()

    def step(self, frame: Frame) -> tuple[Frame, Counter[str]]:
        """Also counts the samples that were not used. A message's new rows follow its own."""
        if not len(frame) or frame.row_kind.max() < RowKind.SAMPLE:
            return frame, Counter()
        is_sample = frame.row_kind >= RowKind.SAMPLE
        derived, others = self._derive(frame, frame.select(is_sample)), frame.select(~is_sample)
        if frame.origin is not None:
            derived.origin = frame.origin[np.searchsorted(frame.position, derived.position) - 1]
        others.names, others.series = others.names.picked(others.series)  # Samples' names are long.
        merged = Frame.concat([others, derived])
        skipped, self._skipped = self._skipped, Counter()
        return merged.select(merged.position.argsort(kind="stable")), skipped

    def save(self) -> State:
        return {STATE_KEY: _STATE.dump_json(self._state)} if self._state.swept else {}

    def _derive(self, frame: Frame, samples: Frame) -> Frame:
        samples = samples.select(np.lexsort((samples.ts, samples.position >> ROW_BITS)))
        values: list[float | None] = samples.value.tolist()
        for row in (samples.row_kind == RowKind.STALE_SAMPLE).nonzero()[0].tolist():
            values[row] = None
        meanings = self._meanings.of(samples.names, samples.series)
        rows = zip(meanings, _on_server_clock(samples).tolist(), values, strict=True)
        starts = np.flatnonzero(np.diff(samples.position >> ROW_BITS, prepend=-1))
        lasts = np.searchsorted(frame.position, samples.position[starts] | _ROW_MASK, "right") - 1
        messages = zip(frame.arrival[lasts].tolist(), frame.position[lasts].tolist(), strict=True)
        out = Output()
        for count in np.diff(starts, append=len(samples)).tolist():
            out.begin(*next(messages))
            self._sweep(out.arrival)
            self._take_all(islice(rows, count), out)
            self._finish_message(out)
        return out.rows.build()

    def _take_all(self, rows: Iterable[tuple[Meaning, float, float | None]], out: Output) -> None:
        """One message's samples, in time order. Most are one more bucket of a known instance."""
        found, arrival = self._found, out.arrival
        for (sample, feed, key, place, is_only_feed), ts, value in rows:
            if not is_only_feed:
                self._take(sample, ts, value, out)
            if not (sample and feed):
                continue
            if value is None:
                self._end_feed(feed, key, ts, out)
            elif 0 <= value < math.inf:
                instance = found.get(place)
                if not instance or key not in instance.totals or len(instance.open) > OPEN_MAX:
                    instance = self._instance_for(sample, feed, key, place, ts, out)
                if instance:
                    instance.add(key, feed, ts, value, arrival)

    def _take(self, sample: Sample | None, ts: float, value: float | None, out: Output) -> None:
        """All but what a sample adds to golden signals."""
        increments = self._state.increments
        if sample is None:
            self._skipped["bad_sample"] += 1
        elif sample.role == "counter_type":
            increments.declare_counter(sample.origin)
        elif sample.role != "down":
            out.label_text = sample.label_text
            if value is None:
                increments.end(sample, ts, out)
            elif not increments.add(sample, ts, value, out):
                self._skipped["signals_full"] += 1
        elif sample.feed:
            self._note_down(sample.feed, ts, out)

    def _instance_for(
        self, sample: Sample, feed: Feed, key: str, place: str, ts: float, out: Output
    ) -> Instance | None:
        """Makes it ready for the sample. None if the sample is history, or there is no room."""
        family = self._family(feed)
        if family and ts < family.golden.ts - HISTORY_SECONDS:
            return None
        instance = family.instances.get(feed.instance) if family else None
        if not family or not instance or key not in instance.totals:
            if self._state.feeds >= FEEDS_MAX:
                self._skipped["signals_full"] += 1
                return None
            self._state.feeds += 1
            family = family or self._new_family(feed)
            family.unit = family.unit or sample.unit
            family.label_text = family.label_text or feed.label_text
            instance = instance or family.join(feed, ts, out)
            if feed.explains:
                out.explain_series(feed.explains, ts)
        family.arrival, self._found[place] = out.arrival, instance
        self._touched[id(instance)] = family, instance
        if len(instance.open) > OPEN_MAX and instance.close_scrapes(out.arrival):
            family.take_rounds(out)
            self._found.clear()
        return instance

    def _end_feed(self, feed: Feed, key: str, ts: float, out: Output) -> None:
        family = self._family(feed)
        instance = family.instances.get(feed.instance) if family else None
        if family and instance:
            if instance.end(key):
                family.leave(feed.instance, ts, out)
                self._found.clear()
                self._retire_if_down(self._state.workloads[feed.workload], ts, out)
            self._touched[id(instance)] = family, instance

    def _note_down(self, feed: Feed, ts: float, out: Output) -> None:
        if workload := self._state.workloads.get(feed.workload):
            workload.down_ts = max(workload.down_ts, ts)
            self._retire_if_down(workload, ts, out)

    def _retire_if_down(self, workload: Workload, ts: float, out: Output) -> None:
        if ts - workload.down_ts < DOWN_SECONDS:
            for family in workload.families.values():
                if not family.instances:
                    family.retire(ts, out)

    def _finish_message(self, out: Output) -> None:
        families = {}
        for family, instance in self._touched.values():
            instance.close_scrapes(out.arrival)
            families[family.room] = family
        for family in families.values():
            family.take_rounds(out)
        self._touched.clear()
        self._found.clear()

    def _family(self, feed: Feed) -> Family | None:
        workload = self._state.workloads.get(feed.workload)
        return workload.families.get(feed.metric) if workload else None

    def _new_family(self, feed: Feed) -> Family:
        families = self._state.workloads.setdefault(feed.workload, Workload()).families
        return families.setdefault(feed.metric, Family(f"{feed.workload}/{feed.metric}", ""))

    def _sweep(self, arrival: float) -> None:
        state = self._state
        if arrival - state.swept < SWEEP_SECONDS:
            return
        # Time for which nothing arrived at all is not idle time.
        oldest, state.swept = min(arrival, state.swept + SWEEP_SECONDS) - IDLE_SECONDS, arrival
        state.increments.forget_before(oldest)
        for workload in state.workloads.values():
            workload.families = {m: f for m, f in workload.families.items() if f.arrival >= oldest}
        state.workloads = {room: each for room, each in state.workloads.items() if each.families}
        families = [each for w in state.workloads.values() for each in w.families.values()]
        instances = [each for family in families for each in family.instances.values()]
        for instance in instances:
            instance.forget_idle(IDLE_SECONDS)
        state.feeds = len(families) + sum(len(each.totals) for each in instances)


def _on_server_clock(samples: Frame) -> Floats:
    """One clock far ahead would make history of all other instances' samples.

    Its times are moved by whole steps, so that the samples of one scrape keep one time.
    """
    lead = samples.ts - samples.arrival
    steps = np.where(lead > DRIFT_SECONDS_MAX, np.rint(lead / ZONE_SECONDS), 0)
    return samples.ts - steps * ZONE_SECONDS

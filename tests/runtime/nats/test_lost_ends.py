"""After a power cut, a writer uses again the positions of the input that was lost."""

import time

import numpy as np
import pytest

from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.nats.frame_log import unseen_entries, write_frame
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.public_writer import PublicWriter
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.nats.results_log import Result, unseen_results, write_events
from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.telemetry.tracing import Tracer
from tests.runtime.nats.reading import payloads, read

# Each write is pairs of a position and an arrival. Positions 2 and 3 are lost, and used again. The
# last write is from one more restart.
WRITES = [
    [(0, 10), (1, 11), (2, 12), (3, 13)],
    [(0, 10), (1, 11), (2, 20)],
    [(3, 20)],
    [(1, 11), (2, 20), (3, 20), (4, 21)],
]
EACH_ONCE = [10, 11, 12, 13, 20, 20, 21]


async def all_of(bus, stream):
    return await read(Reader(bus, Shard("test", "0", stream), Position()), len(WRITES))


@pytest.mark.parametrize("forecast", [None, FORECAST])
async def test_later_rows_are_not_taken_for_repeats(bus, forecast):
    for rows in WRITES:
        positions, arrivals = zip(*rows, strict=True)
        frame = Frame.of(["a\x1fb"], 0, arrivals, arrivals, position=positions)
        frame.forecasts = np.zeros(len(frame), forecast) if forecast else None
        await write_frame(bus, "collective.frames.0", frame, "0", 0)
    marks, steps = HighWaterMarks(None), await all_of(bus, "FRAMES_0")
    entries = [entry for step in steps for entry in unseen_entries(step, marks, forecast)]
    assert [value for entry in entries for value in entry.frame.value] == EACH_ONCE


async def test_later_events_are_not_taken_for_repeats(bus):
    for rows in WRITES:
        events = [{"type": "gap", "position": at, "arrival": arrival} for at, arrival in rows]
        await write_events(bus, 0, 0, events, {})
    marks, steps = HighWaterMarks(None), await all_of(bus, "RESULTS")
    results = [result for step in steps for result in unseen_results(step, marks, 1)]
    assert [result.event["arrival"] for result in results] == EACH_ONCE


async def test_later_publications_are_not_taken_for_repeats(bus):
    now = time.time()
    for rows in WRITES[:2] + WRITES[3:]:
        results = [Result({}, at, 0, None, now + 60 * (arrival >= 20)) for at, arrival in rows]
        gaps = [Publication("GAPS", "gaps.a.b", b"%d" % row[1], n) for n, row in enumerate(rows)]
        if rows is WRITES[3]:  # in truth, the gap at position 2 was stored after its cause
            results[1] = results[1]._replace(stored_at=now)
        await PublicWriter(bus, Tracer("focus")).write(gaps, results, 0, 0)
    stored = await payloads(Reader(bus, Shard("test", "0", "GAPS"), Position()), len(EACH_ONCE))
    assert list(map(int, stored)) == EACH_ONCE

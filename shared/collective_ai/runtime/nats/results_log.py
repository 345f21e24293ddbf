"""The log that focus reads: every partition's events, and operators' actions, in one order."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.high_water import NOTHING_SEEN, HighWaterMarks
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.protocol.screen import Part, Screen
from collective_ai.runtime.state.migrations import STATE_FORMAT, check_format, migrate

ENTRY_BYTES_MAX = 900 * 1024


class Result(NamedTuple):
    event: dict[str, Any]
    sequence: int
    index: int  # type: ignore[assignment]
    trace: str | None
    stored_at: float = 0.0


def results_entry(events: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Format 1 named no format, and had "events" in place of "results".

    So a release that knows only format 1 stalls at a newer entry instead of misreading it.
    """
    return {"format": STATE_FORMAT, "results": events}


async def write_events(
    bus: Bus,
    partition: int,
    epoch: int,
    events: Sequence[Mapping[str, Any]],
    traces: dict[int, str],
) -> None:
    """Events must be in row order, with all of a row's events in one call.

    An event's place is its row's position and its number within that row. The reader drops what a
    restarted comparator repeats by these places.
    """
    places, previous = [], (-1, 0)
    for event in events:
        row = event["position"]
        places.append(previous := (row, previous[1] + 1 if row == previous[0] else 0))

    def entries(start: int, end: int) -> Iterator[bytes]:
        entry = {"partition": partition, "epoch": epoch, "places": places[start:end]}
        followed = [traces.get(row) for row, _ in places[start:end]] if traces else None
        encoded = orjson.dumps(entry | results_entry(events[start:end]) | {"traces": followed})
        if len(encoded) <= ENTRY_BYTES_MAX or end - start == 1:
            yield encoded
        else:
            step = max(1, (end - start) * ENTRY_BYTES_MAX // (2 * len(encoded)))
            for first in range(start, end, step):
                yield from entries(first, min(first + step, end))

    for entry in entries(0, len(events)) if events else ():
        await bus.append(f"{bus.subjects.results}.comparator", entry)


def unseen_results(messages: Messages, marks: HighWaterMarks, partitions: int) -> list[Result]:
    """The events that were not seen before. Progress events gain their partition's number."""
    results = []
    columns = messages.payloads, messages.sequences.tolist(), messages.arrivals.tolist()
    for payload, sequence, stored_at in zip(*columns, strict=True):
        entry = orjson.loads(payload)
        source, traces = str(entry.get("partition")), entry.get("traces")
        for index, event in enumerate(_events_of(entry)):
            if "places" in entry:
                mark = (entry["epoch"], *entry["places"][index])
                seen, arrival = marks.get(source, NOTHING_SEEN), event.get("arrival", 0.0)
                if mark <= seen and (mark[0] < seen[0] or arrival <= marks.latest_arrival(source)):
                    continue
                marks[source] = mark
                marks.note_arrival(source, arrival)
                if event["type"] == "progress":
                    event |= {"partition": entry["partition"], "partitions": partitions}
            trace = traces[index] if traces else None
            results.append(Result(event, sequence, index, trace, stored_at))
    return results


def in_steps(results: list[Result], count: int, screen: Screen | None) -> Iterator[list[Result]]:
    """The results, less any that are set aside, in steps of up to `count`."""
    if screen is None:
        yield from (results[start : start + count] for start in range(0, len(results), count))
        return
    for result in results:
        if screen.admits(Part(result.index, result.event.get("type", ""))):
            yield [result]


def _events_of(entry: dict[str, Any]) -> list[dict[str, Any]]:
    stored_format = entry.get("format", 1)
    check_format(stored_format, "an entry of RESULTS")
    events: list[dict[str, Any]] = entry["events" if stored_format == 1 else "results"]
    if stored_format == STATE_FORMAT:
        return events
    return [migrate("events", event, stored_format) for event in events]

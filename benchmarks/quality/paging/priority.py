"""Whether series marked `high` in a healthy fleet are watched as closely as each is alone.

python -m benchmarks.quality.paging.priority FOLDER [--series 2000] [--days 28]

FOLDER is a labelled set of one-column files. Each is moved by whole weeks to the fleet's start.
"""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.quality.labelled import labelled_rows
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings import Settings
from collective_services.focus.incidents.incident import Incident
from collective_services.tools.replay.files.reader import FileReader
from collective_services.tools.replay.labels import read_labels
from collective_services.tools.replay.loop import Loop
from collective_services.tools.replay.options import FileOptions
from tests.harness.simulations import healthy_fleet
from tests.harness.simulations.healthy_fleet import DAY, START, WEEK

SETTINGS = Settings(rooms={"marked": {"priority": "high"}}, focus={"closed_incidents_max": 10**6})


def moved(path: Path, days: float) -> tuple[Frame, float]:
    """A file's readings within the fleet's days, and by how many seconds they were moved."""
    with FileReader(SETTINGS, FileOptions()) as reader:
        frame = Frame.concat(list(reader.read(path, f"marked/{path.stem}").frames))
    offset = -((frame.ts[0] - START) // WEEK) * WEEK
    frame = replace(frame, ts=frame.ts + offset, arrival=frame.ts + offset)
    return frame.select(frame.ts < START + days * DAY), offset


def mixed(fleet: Iterable[Frame], marked: Frame) -> Iterator[Frame]:
    start = -np.inf
    for frame in fleet:
        both = Frame.concat(
            [frame, marked.select((marked.ts > start) & (marked.ts <= frame.ts[-1]))]
        )
        yield both.select(np.argsort(both.ts, kind="stable"))
        start = frame.ts[-1]


def pages_of(frames: Iterable[Frame], settings: Settings) -> list[Incident]:
    loop = Loop(settings)
    for frame in frames:
        for _ in loop.feed(frame):
            pass
    incidents = (*loop.focus.store.closed.values(), *loop.focus.store.open.values())
    return [each for each in incidents if each.paged is not None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--series", type=int, default=2000)
    parser.add_argument("--days", type=float, default=28)
    options = parser.parse_args()
    labels = read_labels(options.folder / "labels.json", "UTC")
    files = {stem: moved(options.folder / f"{stem}.csv", options.days) for stem in labels}
    fleet = healthy_fleet.frames(options.series, options.days, every=60, seed=0)
    together = pages_of(
        mixed(fleet, Frame.concat([frame for frame, _ in files.values()])), SETTINGS
    )

    totals = {"alone": Counter[str](), "in the fleet": Counter[str]()}
    for stem, (frame, offset) in files.items():
        rows = labelled_rows(options.folder / f"{stem}.csv", labels[stem])
        for counts, pages in zip(
            totals.values(), (pages_of([frame], Settings()), together), strict=True
        ):
            own = (
                each.paged - offset
                for each in pages
                if each.paged <= frame.ts[-1]  # Later, it is silent because its file has ended.
                and any(member.room == f"marked/{stem}" for member in each.members.values())
            )
            counts.update(rows.count_events(rows.scored_rows(list(own))))
    for name, counts in totals.items():
        print(f"{name}: {counts['caught']} faults caught, {counts['false']} false pages")
    weeks = Counter(
        1 + int((each.paged - START) // WEEK) for each in together if each.room.startswith("plant")
    )
    print("pages of the healthy series, by week:", dict(sorted(weeks.items())))


if __name__ == "__main__":
    main()

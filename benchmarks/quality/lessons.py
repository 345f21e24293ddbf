"""What a new machine's first days gain from the verdicts on other machines of its kind.

python -m benchmarks.quality.lessons FOLDER...    labelled sets whose files have equal columns

Each file in turn is new: it starts cold where its labels begin. The others run whole, and each of
their pages gets the verdict that the labels give. The constants were chosen on the later periods.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.quality.labelled import labelled_rows
from benchmarks.quality.paging.sets import page_times
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.focus.core import Focus
from collective_services.peers.sharing.lessons import OFFERED_LESSONS_MAX
from collective_services.tools.replay.files.reader import FileReader
from collective_services.tools.replay.labels import read_labels
from collective_services.tools.replay.loop import Loop
from collective_services.tools.replay.options import FileOptions
from tests.harness.peers.world import settings_of

PERIOD_SECONDS, PERIODS = 3 * DAY_SECONDS, 5
TAKING = settings_of("new", ["old"], rooms={"replay": {"lessons": "hold"}})


def events_of(frame):
    return [event for step in Loop(Settings()).feed(frame) for event in step.events]


def lessons_from(frame, rows):
    focus = Focus(Settings())
    focus.step(events_of(frame))
    for incident in [*focus.store.closed.values(), *focus.store.open.values()]:
        if incident.paged is not None and len(row := rows.scored_rows([incident.paged])):
            verdict = "real" if rows.fault_at(row)[0] >= 0 else "noise"
            name, time = incident.incident_id, incident.last_time
            action = {"type": "action", "action": "verdict", "action_id": name, "time": time}
            focus.step([action | {"incident_id": name, "verdict": verdict}])
    return [each | {"peer": "old"} for each in focus.pager.lessons.listing()["newest"]]


def measure(folder):
    machines = {}
    with FileReader(Settings(), FileOptions()) as reader:
        for stem, labels in read_labels(folder / "labels.json", "UTC").items():
            path = folder / f"{stem}.csv"
            frame = Frame.concat(list(reader.read(path, f"replay/{stem}").frames))
            machines[stem] = frame, labelled_rows(path, labels)
    taught = {stem: lessons_from(*machine) for stem, machine in machines.items()}
    totals = defaultdict(Counter)
    for stem, (frame, rows) in machines.items():
        lessons = [each for other in taught if other != stem for each in taught[other]]
        for period in range(PERIODS):
            start = rows.times[rows.first] + period * PERIOD_SECONDS
            events = events_of(
                frame.select((start <= frame.ts) & (frame.ts < start + PERIOD_SECONDS))
            )
            for arm, lent in (("alone", []), ("with lessons", lessons[-OFFERED_LESSONS_MAX:])):
                focus = Focus(TAKING)
                focus.step([{"type": "lessons", "lessons": lent}, *events])
                counts = rows.count_events(rows.scored_rows(page_times(focus)))
                totals["later periods" if period else "first period", arm].update(counts)
    for (period, arm), counts in totals.items():
        print(f"{folder.name}, {period}, {arm}: {counts['false']} false, {counts['caught']} caught")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    for each in parser.parse_args().folders:
        measure(each)

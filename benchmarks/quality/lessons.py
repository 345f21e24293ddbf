"""What a new machine's first days gain from the verdicts on other machines of its kind.

python -m benchmarks.quality.lessons FOLDER...    labelled sets whose files have equal columns

Each file in turn is new: it starts cold where its labels begin. The others run whole, and each of
their pages gets the verdict that the labels give. The constants were chosen on the later periods.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.quality.paging.sets import page_times, record, record_cold
from collective_ai.runtime.settings import Settings
from collective_services.focus.core import Focus
from collective_services.peers.sharing.lessons import OFFERED_LESSONS_MAX
from tests.harness.peers.world import settings_of

PERIODS = 5
TAKING = settings_of("new", ["old"], rooms={"replay": {"lessons": "hold"}})


def lessons_from(file):
    focus, rows = Focus(Settings()), file.labels
    focus.step(file.events)
    for incident in [*focus.store.closed.values(), *focus.store.open.values()]:
        if incident.paged is not None and len(row := rows.scored_rows([incident.paged])):
            verdict = "real" if rows.fault_at(row)[0] >= 0 else "noise"
            name, time = incident.incident_id, incident.last_time
            action = {"type": "action", "action": "verdict", "action_id": name, "time": time}
            focus.step([action | {"incident_id": name, "verdict": verdict}])
    return [each | {"peer": "old"} for each in focus.pager.lessons.listing()["newest"]]


def measure(folder):
    taught, totals = [lessons_from(file) for file in record(folder)], defaultdict(Counter)
    for at, file in enumerate(record_cold(folder, range(PERIODS))):
        machine, period = divmod(at, PERIODS)
        lessons = [each for other in taught[:machine] + taught[machine + 1 :] for each in other]
        for arm, lent in (("alone", []), ("with lessons", lessons[-OFFERED_LESSONS_MAX:])):
            focus = Focus(TAKING)
            focus.step([{"type": "lessons", "lessons": lent}, *file.events])
            counts = file.labels.count_events(file.labels.scored_rows(page_times(focus)))
            totals["later periods" if period else "first period", arm].update(counts)
    for (period, arm), counts in totals.items():
        print(f"{folder.name}, {period}, {arm}: {counts['false']} false, {counts['caught']} caught")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    for each in parser.parse_args().folders:
        measure(each)

"""How soon paged incidents close once their series has come back.

python -m benchmarks.quality.detector.closing FOLDER...

Folders are as for `benchmarks.quality.accuracy`. An incident is back when all its series are, and
that is found without the detector. A series' return is the first reading, after the incident's
worst gap and any labelled period around it, from which nine tenths of the next fifty are usual:
within the unlabelled readings that came at the same hour, give or take one, in the two weeks before
the incident. One that was stuck must also have moved again.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.quality.labelled import LabelledRows, labelled_rows
from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.tools.replay.files.reader import FileReader
from collective_services.tools.replay.labels import read_labels
from collective_services.tools.replay.loop import Loop
from collective_services.tools.replay.options import FileOptions

READINGS, USUAL_SHARE = 50, 0.9


def return_row(
    labels: LabelledRows, values: Floats, opened: float, worst_gap: float, was_stuck: bool
) -> int | None:
    times, rows = labels.times, np.arange(len(values))
    hours = (times // 3600 % 24).astype(int)
    is_before = (times < opened) & (times > opened - 2 * WEEK_SECONDS) & (labels.fault_at(rows) < 0)
    is_usual = np.zeros(len(values), bool)
    for hour in range(24):
        known = values[is_before & ((hours - hour + 1) % 24 <= 2)]
        if len(known):
            is_usual |= (hours == hour) & (values >= known.min()) & (values <= known.max())
    first = int(times.searchsorted(worst_gap)) + 1
    first = max([first, *(end + 1 for start, end in labels.periods if start <= first <= end)])
    if was_stuck:
        first += int(np.argmax(np.r_[values[first:] != values[first - 1], True]))
    shares = np.convolve(is_usual, np.ones(READINGS), "valid") / READINGS
    found = np.flatnonzero(is_usual[first : len(shares)] & (shares[first:] >= USUAL_SHARE))
    return first + int(found[0]) if len(found) else None


def delays(path: Path, labels: LabelledRows, reader: FileReader) -> list[float]:
    """For each paged incident whose series came back, the readings from then until it closed."""
    loop = Loop(Settings())
    for frame in reader.read(path, "replay/file").frames:
        list(loop.feed(frame))
    values = np.genfromtxt(path, delimiter=",", names=True, deletechars="")
    found = []
    for incident in (*loop.focus.store.closed.values(), *loop.focus.store.open.values()):
        if incident.paged is None or incident.family != "value":
            continue
        worst_gap = max(member.worst_time for member in incident.members.values())
        span = incident.opened, max(worst_gap, incident.paged)
        backs = [
            return_row(labels, values[each.event_type], *span, "stuck" in each.kinds)
            for each in incident.members.values()
        ]
        if None not in backs:
            closed = (
                np.inf if incident.closed is None else labels.times.searchsorted(incident.closed)
            )
            found.append(float(closed - max(backs)))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    for folder in parser.parse_args().folders:
        found: list[float] = []
        with FileReader(Settings(), FileOptions()) as reader:
            for stem, labels in read_labels(folder / "labels.json", "UTC").items():
                path = folder / f"{stem}.csv"
                found += delays(path, labelled_rows(path, labels), reader)
        prompt, never = sum(each <= READINGS for each in found), found.count(np.inf)
        print(f"{folder.name}: {prompt} of {len(found)} within {READINGS} readings, {never} never")


if __name__ == "__main__":
    main()

"""How well `collective replay` finds labelled faults, with default settings.

python -m benchmarks.quality.accuracy FOLDER... [--no-refit]

A folder holds CSV files, whose first column is an ISO 8601 time, and `labels.json` in the form that
`collective replay --labels` takes. A set of one-column files is judged by its gaps, a
wider one by its pages.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.quality.labelled import Period, labelled_rows
from collective_ai.runtime.arrays import Floats, Ints
from collective_services.sensor.formats.times import parse_time
from collective_services.tools.replay.labels import Labels, read_labels
from tests.harness.system import COLLECTIVE

#: In NAB's standard profile, a false alert costs this share of a miss.
FALSE_ALERT_COST = 0.11
#: No set labels holes in its data.
UNSCORED_KINDS = {"silent", "invalid"}


def replay(files: list[Path], labels: Path, options: list[str]) -> tuple[dict, dict[str, list]]:
    """The report, and the times of the alerts by file."""
    is_wide = files[0].read_text().partition("\n")[0].count(",") > 1
    alerts = defaultdict(list)
    with tempfile.NamedTemporaryFile("r") as out:
        command = [*COLLECTIVE, "replay", *files, *options]
        command += ["--labels", labels, "--json", "--incidents" if is_wide else "--gaps", out.name]
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        for alert in map(json.loads, Path(out.name).read_text().splitlines()):
            time = alert["paged" if is_wide else "ts"]
            if time and alert.get("kind") not in UNSCORED_KINDS:
                alerts[alert["room"].split("/")[1]].append(parse_time(time, "UTC"))
    return report, alerts


def tally(file: Path, labels: Labels, alert_times: list[float]) -> dict[str, float]:
    """One file's counts, which add up over files."""
    rows = labelled_rows(file, labels)
    alerts = rows.scored_rows(alert_times)
    return rows.count_events(alerts) | count_nab(rows.periods, alerts, rows.first)


def count_nab(periods: list[Period], alerts: Ints, first: int) -> dict[str, float]:
    """The standard profile of Lavin and Ahmad (2015), as points above a detector that is silent."""
    points, worths = 0.0, np.full(len(alerts), -FALSE_ALERT_COST)
    for start, end in periods:
        after, inside = alerts > end, (alerts >= start) & (alerts <= end)
        worths[after] = FALSE_ALERT_COST * _worth((alerts[after] - end) / max(end - start, 1))
        worths[inside] = 0
        if inside.any():
            earliness = (end + 1 - alerts[inside][0]) / (end + 1 - start)
            points += 1 + _worth(-earliness) / _worth(-1)
    possible = sum(2 if end >= first else 1 for _, end in periods)
    return {"nab_points": points + worths.sum(), "nab_possible": possible}


def _worth(periods_late: Floats | float) -> Floats:
    return np.where(periods_late > 3, -1, -np.tanh(2.5 * periods_late))


def row(name: str, counts: Counter, report: dict) -> str:
    caught, events, false = (counts[key] for key in ("caught", "events", "false"))
    cells = [name, f"{2 * caught / (caught + false + events):.3f}", f"{caught}/{events}"]
    cells += [str(false), f"{100 * counts['nab_points'] / counts['nab_possible']:.1f}"]
    cells += [f"{report['band_coverage']:.2%}", f"{report['error_vs_best_naive']:.3f}"]
    return "".join(f"{cell:>11}" for cell in cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    arguments, options = parser.parse_known_args()
    titles = ("set", "event F1", "caught", "false", "NAB score", "in band", "error")
    print("".join(f"{title:>11}" for title in titles))
    for folder in arguments.folders:
        labels = read_labels(folder / "labels.json", "UTC")
        files = [folder / f"{stem}.csv" for stem in sorted(labels)]
        report, alerts = replay(files, folder / "labels.json", options)
        counts = Counter[str]()
        for file in files:
            counts.update(tally(file, labels[file.stem], alerts[file.stem]))
        print(row(folder.name, counts, report), flush=True)


if __name__ == "__main__":
    main()

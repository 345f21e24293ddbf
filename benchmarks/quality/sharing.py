"""What a new peer gains from an old one, on the real cores of both.

python -m benchmarks.quality.sharing fleets [--seeds 30]
python -m benchmarks.quality.sharing servers FOLDER    a CSV file per server, with equal columns
python -m benchmarks.quality.sharing votes [--seeds 30]
"""

import argparse
import csv
from pathlib import Path

import numpy as np

from tests.harness.peers import experiments
from tests.harness.peers.fleets import HOUR, WEEK
from tests.harness.timeline import START

FIRST_SEED = 300  # Lower ones were used to choose thresholds.


def fleets(seeds):
    results = [experiments.on_a_fleet(FIRST_SEED + seed) for seed in range(seeds)]
    found = experiments.FleetResult(*map(np.array, zip(*results, strict=True)))
    print(f"days until the error of two weeks alone is reached, on {seeds} fleets")
    for arm, days in (("sharing", found.days), ("alone", found.days_alone)):
        print(f"  {arm}: median {np.median(days):.2f}, {(days <= 3.5).sum()} within 3.5")
    for what, ratios in {
        "the same week, at 3.5 days sharing / at 14 days alone": found.veteran_ratio,
        "the first week, sharing / alone": found.first_week_ratio,
        "three weeks, with an unrelated peer / alone": found.unrelated_ratio,
    }.items():
        print(f"error of {what}: mean {ratios.mean():.3f}, worst {ratios.max():.3f}", end="")
        print(f", {(ratios > 1).sum()} over 1, {(ratios > 1.02).sum()} over 1.02")
    print(f"good offers admitted: {found.admitted.sum()} of {found.offers.sum()}")
    print(f"missing peak caught: {found.caught.sum()} sharing, {found.caught_alone.sum()} alone")
    print(f"gaps in those hours when the peak does come: {found.false_gap.sum()}")


def servers(folder):
    """Each server in turn is new, and the others are one old peer that has run for two weeks."""
    tables = {path.stem: _columns(path) for path in sorted(folder.glob("*.csv"))}
    days = min(len(column) for table in tables.values() for column in table.values()) // 1440
    days = min(days, 21)
    rows = [row for new in tables for row in _as_the_new_one(tables, new, days)]
    borrowed, first_week, whole, days_shared, days_alone = map(np.array, zip(*rows, strict=True))
    print(f"{len(rows)} series that vary, over {days} days; {borrowed.sum()} borrowed")
    print(f"first week's error, sharing / alone: mean {first_week.mean():.4f}")
    if borrowed.any():
        low, middle, high = np.quantile(first_week[borrowed], [0, 0.5, 1])
        print(f"  of those that borrowed: median {middle:.3f}, best {low:.3f}, worst {high:.3f}")
    print(f"whole run: mean {whole.mean():.4f}, worst {whole.max():.3f}")
    print(
        f"within a quarter of the readings: {(days_shared <= 3.5).sum()} sharing, "
        f"{(days_alone <= 3.5).sum()} alone"
    )


def _as_the_new_one(tables, new, days):
    old = {p: v[: 14 * 1440] for name in tables if name != new for p, v in tables[name].items()}
    old_times = START + 60 * np.arange(14 * 1440.0) - 2 * WEEK
    times = START + 60 * np.arange(days * 1440.0)
    columns = {path: values[: len(times)] for path, values in tables[new].items()}
    alone = experiments.new_peer(times, columns)
    shared = experiments.new_peer(times, columns, (old_times, old))
    print(f"{new}: trust in the old peer ends at {shared.local.trust_in('old'):.2f}", flush=True)
    models = shared.published("MODELS")
    borrowers = {f"{m['room']}/{m['event_type']}" for m in models if m["details"].get("origin")}
    week = (times > START + HOUR) & (times < START + WEEK)
    for path, values in columns.items():
        own, errors = experiments.errors_of(alone, path), experiments.errors_of(shared, path)
        if values.std() and own[times >= START + 2 * WEEK].any():
            ratio = errors[week].mean() / own[week].mean() if own[week].any() else 1.0
            reached = (
                experiments.days_to_reach(times, each, own, days - 14) for each in (errors, own)
            )
            yield path in borrowers, ratio, errors.mean() / own.mean(), *reached


def votes(seeds):
    for accuracy in (0.7, 0.8, 0.9):
        weighted, heads = np.mean(
            [experiments.with_a_liar(s, accuracy) for s in range(seeds)], axis=0
        )
        print(f"honest peers right {accuracy:.0%}: by weight {weighted:.1%}, by heads {heads:.1%}")


def _columns(path):
    with path.open() as file:
        header, *rows = csv.reader(file)
    values = np.array([row[1:] for row in rows], float)
    return {f"plant/{path.stem}/{name}": values[:, n] for n, name in enumerate(header[1:])}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["fleets", "servers", "votes"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    if options.what == "servers":
        servers(options.folder or parser.error("servers needs a folder"))
    else:
        {"fleets": fleets, "votes": votes}[options.what](options.seeds)

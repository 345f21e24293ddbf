"""Pages on seeded fleets over a week, beside the best tuning of three hand-written rule sets.

    python -m benchmarks.quality.on_call.fleets [FIRST_SEED [FLEETS]]

A fleet is two services, scraped each minute. Every fault strikes once, after the first day, among
rollouts, scaling, blips, promotions and a nightly job. A fault is caught if its service pages while
it lasts, and late if that takes over five minutes. Any other page is false. The rules need the
first day to be set, so theirs count only after it; ours count from the start. The rules are tuned
on the seeds that are scored. Collective was developed on others.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from benchmarks.quality.on_call.rules import RULE_SETS, page_times
from tests.harness.simulations.scraping import pages_of, scrape
from tests.harness.simulations.services import DAY, FAULTS, Event, Service

WEEK, SCRAPE_SECONDS = 7 * DAY, 60.0
LATE_SECONDS = 300.0
NAMES = ("checkout", "search")
#: Each harmless event: how many a service has in a week, and its least and greatest seconds.
HARMLESS = {
    "error_blip": (3, 10, 50),
    "latency_blip": (3, 10, 50),
    "failed_scrape": (4, 30, 70),
    "promotion": (1, 900, 3600),
}


def service(name, rng):
    made = Service(
        name,
        rng,
        rate=np.exp(rng.uniform(np.log(15), np.log(500))),
        median_seconds=np.exp(rng.uniform(np.log(0.015), np.log(0.3))),
        spread=rng.uniform(0.4, 0.7),
        error_ratio=rng.choice([0, 0.0005, 0.003]),
        daily_swing=rng.uniform(0.3, 0.8),
        nightly_slowdown=rng.choice([1, 1, 1.3]),
    )
    made.scale_to(5, -3600.0)
    for number, time in enumerate(
        np.sort(rng.choice(np.arange(2, 166), 7, replace=False)) * 3600.0
    ):
        if number % 3 == 1:
            made.scale_to(8 if number == 1 else 5, time)
        else:
            made.roll_out(time)
    for kind, (count, *lengths) in HARMLESS.items():
        for start in rng.uniform(0, WEEK, rng.poisson(count)):
            add_event(
                made, kind, start, rng.uniform(*lengths), kind in ("error_blip", "failed_scrape")
            )
    return made


def add_event(service, kind, start, seconds, is_of_one_pod):
    lasting = [pod for pod in service.running(start) if pod.end > start + seconds]
    pod = (lasting or service.running(start))[-1].name if is_of_one_pod else ""
    service.events.append(Event(kind, start, start + seconds, pod))


def fleet(seed):
    rng = np.random.default_rng(seed)
    services = [service(name, rng) for name in NAMES]
    slots = rng.choice(np.arange(6, 41), len(FAULTS), replace=False) * 4 * 3600.0
    for kind, slot in zip(FAULTS, slots, strict=True):
        seconds = rng.uniform(3600, 7200) if kind == "disk" else rng.uniform(900, 1800)
        start = slot + rng.uniform(600, 1700)
        add_event(
            services[rng.integers(len(services))],
            kind,
            start,
            seconds,
            kind in ("slow_pod", "down"),
        )
    return services


@dataclass
class Score:
    missed: Counter = field(default_factory=Counter)
    delays: list = field(default_factory=list)  # of all faults but the disk's
    false_pages: int = 0

    def add(self, service, times):
        """Returns the places of the false pages, and of the page for each fault."""
        left, caught = dict(enumerate(times)), {}
        for fault in (each for each in service.events if each.kind in FAULTS):
            place = next((n for n, time in left.items() if fault.start <= time <= fault.end), None)
            if place is None:
                self.missed[fault.kind] += 1
                continue
            caught[fault], delay = place, left.pop(place) - fault.start
            self.delays += [delay] if fault.kind != "disk" else []
        self.false_pages += len(left)
        return list(left), caught

    @property
    def errors(self):
        return self.missed.total() + self.false_pages

    @property
    def errors_with_late(self):
        return self.errors + sum(delay > LATE_SECONDS for delay in self.delays)

    def row(self, name):
        delays = (f"{delay:.0f} s" for delay in np.percentile(self.delays or [np.nan], [50, 90]))
        counts = self.missed.total(), self.false_pages, self.errors, self.errors_with_late
        return " | ".join(map(str, [name, *counts, *delays, dict(self.missed)]))


def print_table(fleets, ours, theirs, notes):
    print(
        f"{fleets * len(FAULTS)} faults | Missed | False | Errors | With late | Median delay | 90%"
    )
    print(ours.row("Collective"))
    for rule_set in RULE_SETS:
        tunings = {": ".join(key): score for key, score in theirs.items() if key[0] == rule_set}
        fewest = min(tunings, key=lambda key: (tunings[key].errors, tunings[key].errors_with_late))
        soonest = min(tunings, key=lambda key: tunings[key].errors_with_late)
        for key in dict.fromkeys([fewest, soonest]):
            print(tunings[key].row(key))
    print(f"Of our pages for faults, {notes['named']} named the signal,")
    print(f"and {notes['resolved']} resolved within 15 minutes of the end.")


def main(first_seed=200, fleets=30):
    ours, theirs, notes = Score(), defaultdict(Score), Counter()
    for seed in range(first_seed, first_seed + fleets):
        scraped = [(each, scrape(each, WEEK, SCRAPE_SECONDS, each.rng)) for each in fleet(seed)]
        pages = pages_of([series for _, own in scraped for series in own])
        for each, own in scraped:
            for tuning, times in page_times(own, WEEK).items():
                theirs[tuning].add(each, times[times >= DAY])
            # A page of several services counts for the first that it names.
            mine = [page for page in pages if each.name in page.text or each is scraped[-1][0]]
            pages = [page for page in pages if page not in mine]
            false, caught = ours.add(each, [page.time for page in mine])
            for place in false:
                print(f"seed {seed}: false: {mine[place]}", file=sys.stderr)
            for fault, place in caught.items():
                page = mine[place]
                notes["named"] += any(words in page.text for words in FAULTS[fault.kind])
                notes["resolved"] += fault.end - 60 <= (page.closed or np.inf) <= fault.end + 900
        print_table(seed - first_seed + 1, ours, theirs, notes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The alerting invariants over fresh seeds, for a given time.

python -m benchmarks.resilience.invariants [--minutes 60] [--first-seed N]
python -m benchmarks.resilience.invariants --show SEED
"""

import argparse
import itertools
import random
import sys
import time
from collections import Counter

from tests.harness.invariants.scenario import Scenario


def soak(minutes, first_seed):
    """Returns the number of seeds that failed."""
    deadline, seen, failed = time.monotonic() + 60 * minutes, Counter(), 0
    for count, seed in enumerate(itertools.count(first_seed), 1):
        try:
            seen += Scenario(seed).run()
        except Exception as error:
            failed += 1
            print(f"seed {seed}: {error!r}", flush=True)
        is_over = time.monotonic() > deadline
        if is_over or count % 50 == 0:
            print(f"{count} seeds from {first_seed}, {failed} failed", flush=True)
        if is_over:
            break
    print("checked:", dict(seen))
    return failed


def show(seed):
    scenario = Scenario(seed)
    try:
        scenario.run()
    finally:
        print(*scenario.moves, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--first-seed", type=int, default=random.randrange(10**9))
    parser.add_argument("--show", type=int, metavar="SEED", help="run one seed and list its moves")
    options = parser.parse_args()
    if options.show is None:
        sys.exit(soak(options.minutes, options.first_seed) > 0)
    show(options.show)

"""The long fault run: kills, pauses and rescaling, compared with a calm run of the same input.

python -m benchmarks.resilience.faults [--refit] [--cluster PATH_OF_NATS_SERVER] [--faults 200]
"""

import argparse
import tempfile
from pathlib import Path

from tests.harness import faults as seeded
from tests.harness.deployment import Deployment

OUTAGE_SECONDS = 130  # the server's duplicate window is 120


def main(options, folder):
    pending = list(seeded.messages(options.readings // seeded.SERIES, options.seed))
    settings = {"learner__refit": options.refit, **seeded.SMALL_LOGS}
    settings |= {"sensor__lanes": 2} if options.cluster else {}
    with Deployment(folder / "faults", options.cluster, **settings) as deployment:
        deployment.start()
        if options.cluster:
            deployment.add("sensor")
        faults = seeded.Faults(deployment, options.seed)
        plan = faults.plan(options.faults)
        if options.outage:
            plan.insert(len(plan) // 2, (faults.outage, OUTAGE_SECONDS))
        seeded.run_with_faults(deployment, pending, faults, plan, options.seconds_between)
        print("faults:", dict(faults.done), flush=True)
        print("each once:", seeded.check_promises(deployment, options.readings), flush=True)
        gaps = seeded.judged_gaps(deployment)
    if not options.refit:
        with Deployment(folder / "calm", learner__refit=False) as calm:
            seeded.publish_surely(calm.start().nats_url, pending)
            calm.wait_for_readings(options.readings)
            assert seeded.judged_gaps(calm) == gaps
        print(f"all {len(gaps)} gaps equal the calm run's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--readings", type=int, default=1_000_000)
    parser.add_argument("--seconds-between", type=float, default=3)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--refit", action="store_true")
    parser.add_argument("--outage", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--cluster", help="run three nodes of this nats-server, and two sensors")
    parser.add_argument("--keep", type=Path, help="leave the data and logs in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments, arguments.keep or Path(scratch))

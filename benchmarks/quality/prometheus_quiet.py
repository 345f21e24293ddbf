"""Does a quiet machine stay quiet, and does a loaded core show?

Prometheus scrapes this machine's node exporter and writes to `collective up`, all with default
settings. After the quiet minutes one core is kept busy. Run it on an otherwise idle machine:
`python -m benchmarks.quality.prometheus_quiet [QUIET_MINUTES]`.
"""

import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from tests.harness.senders import NodeExporter, Prometheus
from tests.harness.system import System

LOAD_SECONDS = 90


def describe(label, gaps):
    print(f"{label}: {len(gaps)} gaps {dict(Counter(gap['kind'] for gap in gaps))}")
    for event_type, count in Counter(gap["event_type"] for gap in gaps).most_common(15):
        print(f"  {count:3} {event_type}")


def main(quiet_minutes=10.0):
    with (
        tempfile.TemporaryDirectory() as name,
        System(folder := Path(name)) as system,
        NodeExporter(folder) as exporter,
        Prometheus(folder, exporter.address, system.sensor_url),
    ):
        time.sleep(60 * quiet_minutes)
        status = system.get("/status")
        print(f"{status['readings']} readings; refused: {status.get('rejected') or 'none'}")
        describe("quiet", system.stored("GAPS"))
        paged = {each["incident_id"]: each for each in system.stored("INCIDENTS") if each["paged"]}
        print(f"quiet: {len(paged)} pages", *(each["story"] for each in paged.values()), sep="\n  ")

        loaded_at = time.time()
        while time.time() < loaded_at + LOAD_SECONDS:
            pass
        gaps = system.stored("GAPS")
        after = [gap for gap in gaps if datetime.fromisoformat(gap["ts"]).timestamp() > loaded_at]
        describe("loaded", after)
        print(
            "rooms with a CPU gap:", sorted({g["room"] for g in after if "cpu" in g["event_type"]})
        )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

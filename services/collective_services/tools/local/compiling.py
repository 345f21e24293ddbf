"""Fills the cache of compiled kernels."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from collective_ai.runtime.nats.layout import SERVICES
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.tools.local.serving import service_class


def compile_all() -> None:
    with ProcessPoolExecutor(min(len(SERVICES), os.cpu_count() or 1)) as pool:
        list(pool.map(_warm_up, SERVICES))
    _replay_a_sample()


def _warm_up(name: str) -> None:
    service_class(name)(Runtime(Settings(), name)).warm_up()


def _replay_a_sample() -> None:
    """Replay has a few kernels that the services lack."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = (f"{1_700_000_000 + 60 * minute},1\n" for minute in range(1000))
        Path(scratch, "sample.csv").write_text("ts,value\n" + "".join(rows))
        replay = ["replay", f"{scratch}/sample.csv", "--report", f"{scratch}/report.html"]
        command = [sys.executable, "-P", "-m", "collective_services", *replay]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

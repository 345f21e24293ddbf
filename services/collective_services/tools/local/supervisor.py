"""Keeps child processes running, and leaves none behind."""

import logging
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO

from collective_services.tools.local.forks import Fork, end_with_parent

log = logging.getLogger(__name__)

COLLECTIVE = [sys.executable, "-P", "-m", "collective_services"]
RESTART_SECONDS = 1.0
# A child that fails this soon after starting, this many times in a row, is taken to be
# misconfigured, and is not started again.
STARTUP_SECONDS, STARTUP_FAILURES_MAX = 20.0, 3
STOP_SECONDS = 25.0


class ChildFailed(Exception):
    """A child cannot be kept running."""


Process = subprocess.Popen[bytes] | Fork


def run_program(
    command: list[str], variables: dict[str, str], output: IO[bytes] | None = None
) -> Process:
    # Its own process group: Ctrl-C reaches only the parent, which stops children in order.
    return subprocess.Popen(
        command,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=end_with_parent,
    )


@dataclass
class Child:
    name: str
    launch: Callable[[], Process]
    where_it_logs: str = "its messages above"
    process: Process = field(init=False)
    _started_at: float = 0.0
    _startup_failures: int = 0

    def start(self) -> None:
        self.process = self.launch()
        self._started_at = time.monotonic()

    def restart_if_dead(self) -> None:
        code, age = self.process.poll(), time.monotonic() - self._started_at
        if code is None or age < RESTART_SECONDS:
            return
        failed_at_startup = code > 0 and age < STARTUP_SECONDS
        self._startup_failures = self._startup_failures + 1 if failed_at_startup else 0
        if self._startup_failures >= STARTUP_FAILURES_MAX:
            raise ChildFailed(f"{self.name} keeps failing as it starts: see {self.where_it_logs}")
        log.warning("%s ended with status %d; starting it again", self.name, code)
        self.start()


def stop_children(children: list[Child]) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    for child in children:
        child.process.terminate()
    for child in children:
        try:
            child.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            child.process.kill()
            child.process.wait()

"""Keeps child processes running, and leaves none behind."""

import ctypes
import logging
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from typing import IO

log = logging.getLogger(__name__)

RESTART_SECONDS = 1.0
# A child that fails this soon after starting, this many times in a row, is taken to be
# misconfigured, and is not started again.
STARTUP_SECONDS, STARTUP_FAILURES_MAX = 20.0, 3
STOP_SECONDS = 25.0
_PR_SET_PDEATHSIG = 1


class ChildFailed(Exception):
    """A child cannot be kept running."""


@dataclass
class Child:
    name: str
    command: list[str]
    variables: dict[str, str] | None = None
    output: IO[bytes] | None = None
    process: subprocess.Popen[bytes] = field(init=False)
    _started_at: float = 0.0
    _startup_failures: int = 0

    def start(self) -> None:
        # Its own process group: Ctrl-C reaches only the parent, which stops children in order.
        self.process = subprocess.Popen(
            self.command,
            env=self.variables,
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.output,
            start_new_session=True,
            preexec_fn=_end_with_parent if sys.platform == "linux" else None,
        )
        self._started_at = time.monotonic()

    def restart_if_dead(self) -> None:
        code, age = self.process.poll(), time.monotonic() - self._started_at
        if code is None or age < RESTART_SECONDS:
            return
        failed_at_startup = code > 0 and age < STARTUP_SECONDS
        self._startup_failures = self._startup_failures + 1 if failed_at_startup else 0
        if self._startup_failures >= STARTUP_FAILURES_MAX:
            where = self.output.name if self.output else "its messages above"
            raise ChildFailed(f"{self.name} keeps failing as it starts: see {where}")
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


def _end_with_parent() -> None:
    """Have Linux send this process SIGTERM when its parent ends, even by SIGKILL."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)

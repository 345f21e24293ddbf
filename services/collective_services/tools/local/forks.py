"""Children that are forked and run no other program, so they share their parent's memory."""

import ctypes
import gc
import multiprocessing
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1


def can_fork() -> bool:
    """macOS's own libraries crash in a forked child, and another thread may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1


def end_with_parent() -> None:
    """Have Linux send this process SIGTERM when its parent ends, even by SIGKILL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


class Fork:
    """Runs a function in a child, which is controlled as a `subprocess.Popen` is.

    Where forking is not safe the child is a new interpreter, and the function must be picklable.
    """

    def __init__(self, function: Callable[[], object]) -> None:
        context: Any = multiprocessing.get_context("fork" if can_fork() else "spawn")
        self._process: BaseProcess = context.Process(target=_run, args=[function])
        self.terminate, self.kill = self._process.terminate, self._process.kill
        # A collection writes to each object that it visits, and the child would copy those pages.
        gc.freeze()
        # Until the child has dropped its parent's handlers, they would swallow a signal.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def poll(self) -> int | None:
        return self._process.exitcode

    def wait(self, timeout: float | None = None) -> None:
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout or 0)


def _run(function: Callable[[], object]) -> None:
    end_with_parent()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    function()

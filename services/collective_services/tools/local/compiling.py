"""Fills the cache of compiled kernels, on as many cores as it can use."""

import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

from collective_ai.runtime.kernels import before_compiling
from collective_ai.runtime.settings import Settings
from collective_services.tools.local.forks import Fork
from collective_services.tools.local.supervisor import COLLECTIVE, ChildFailed

SERVICES_WITH_KERNELS = ("sensor", "predictor", "comparator", "learner")


class _NotCached(Exception):
    pass


def compile_services(names: Iterable[str], settings: Settings, stop: threading.Event) -> None:
    """In a child process for each, since compiling takes memory that is never given back."""
    with ExitStack() as cleanup:
        children = {name: Fork(partial(_warm_up, name, settings)) for name in names}
        for child in children.values():
            cleanup.callback(child.wait)
            cleanup.callback(child.kill)
        while any(child.poll() is None for child in children.values()):
            if stop.wait(0.05):
                return
        if failed := [name for name, child in children.items() if child.poll()]:
            raise ChildFailed(f"could not compile the kernels of: {', '.join(failed)}")


def compile_replay() -> None:
    """Replay has a few kernels that the services lack."""
    with tempfile.TemporaryDirectory() as scratch:
        rows = (f"{1_700_000_000 + 60 * minute},1\n" for minute in range(1000))
        Path(scratch, "sample.csv").write_text("ts,value\n" + "".join(rows))
        replay = ["replay", f"{scratch}/sample.csv", "--report", f"{scratch}/report.html"]
        subprocess.run([*COLLECTIVE, *replay], stdout=subprocess.DEVNULL, check=True)


def load_kernels(settings: Settings, stop: threading.Event) -> None:
    """Load every service's code and kernels into this process, for its forks to share."""

    def refuse() -> None:
        raise _NotCached

    try:
        with before_compiling(refuse):
            _warm_up_all(settings)
    except _NotCached:
        compile_services(SERVICES_WITH_KERNELS, settings, stop)
        if not stop.is_set():
            _warm_up_all(settings)


@contextmanager
def compiling_ahead(*names: str) -> Iterator[None]:
    """Once this process has to compile, another core starts on these services' kernels."""
    with ExitStack() as cleanup:

        @cache
        def start() -> None:
            command, nowhere = [*COLLECTIVE, "compile", *names], subprocess.DEVNULL
            child = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
            cleanup.enter_context(child)
            cleanup.callback(child.terminate)

        with before_compiling(start):
            yield


def _warm_up_all(settings: Settings) -> None:
    for name in SERVICES_WITH_KERNELS:
        _warm_up(name, settings)


def _warm_up(name: str, settings: Settings) -> None:
    # Imported only now: replay uses this module, and needs no HTTP server.
    from collective_services.tools.local.serving import service_class, tune_garbage_collection

    tune_garbage_collection()
    service_class(name).warm_up(settings)

"""Runs one service in this process."""

import faulthandler
import gc
import importlib
import os
import sys
from collections.abc import Callable

import uvloop
from setproctitle import setproctitle

from collective_ai.runtime.nats.raw_client import use_large_reads
from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.shards.replica import Replica
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.state.migrations import Incompatible
from collective_ai.runtime.telemetry.logs import configure_logs
from collective_services.tools.preview.server import PreviewServer

# Decoding makes tens of thousands of short-lived objects and no cycles, so frequent garbage
# collection would be wasted. It would slow compiling too.
ALLOCATIONS_PER_COLLECTION = 200_000
PEERED_SERVICES = ("predictor", "comparator", "learner")


def service_class(name: str) -> type[Service]:
    module = importlib.import_module(f"collective_services.{name}.service")
    service: type[Service] = getattr(module, f"{name.capitalize()}Service")
    return service


def tune_garbage_collection() -> None:
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)


def serve(name: str, load_settings: Callable[[], Settings]) -> None:
    try:
        _run(name, load_settings())
    except (SettingsError, Incompatible, ConnectionError) as error:
        sys.exit(f"error: {name}: {error}")


def serve_in_fork(name: str, variables: dict[str, str]) -> None:
    """What `collective serve` does with these variables, in a process group of its own."""
    os.setsid()
    setproctitle(f"collective serve {name}")  # It finds the title by the unchanged environment.
    os.environ.update(variables)
    serve(name, Settings.load)


def _run(name: str, settings: Settings) -> None:
    configure_logs(name, settings.log_level)
    faulthandler.enable()  # a crash in a kernel would otherwise say nothing
    tune_garbage_collection()
    use_large_reads()
    replica = Replica(settings, service_class(name))
    if settings.peers.enabled and name in PEERED_SERVICES:
        # Imported only now, so that a deployment without peers needs none of their dependencies.
        from collective_services.peers.service import attach

        attach(replica.service)
    if name == "learner":
        replica.runtime.topics |= PreviewServer(replica.runtime).topics
    uvloop.run(replica.run())

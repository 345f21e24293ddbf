"""Runs one service in this process."""

import faulthandler
import gc
import importlib

import nats.aio.client
import uvloop

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.replica import Replica
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.telemetry.logs import configure_logs
from collective_services.tools.preview.server import PreviewServer

# Decoding makes tens of thousands of short-lived objects and no cycles, so frequent garbage
# collection would be wasted.
ALLOCATIONS_PER_COLLECTION = 200_000
# By default nats-py reads 32 KiB at a time and pauses its socket at 64 KiB, which is slow for
# frames of up to 1 MiB.
SOCKET_READ_BYTES = 2**18
PEERED_SERVICES = ("predictor", "comparator", "learner")


def service_class(name: str) -> type[Service]:
    module = importlib.import_module(f"collective_services.{name}.service")
    service: type[Service] = getattr(module, f"{name.capitalize()}Service")
    return service


def serve(name: str, settings: Settings) -> None:
    configure_logs(name, settings.log_level)
    faulthandler.enable()  # a crash in a kernel would otherwise say nothing
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    nats.aio.client.DEFAULT_BUFFER_SIZE = SOCKET_READ_BYTES
    replica = Replica(settings, service_class(name))
    if settings.peers.enabled and name in PEERED_SERVICES:
        # Imported only now, so that a deployment without peers needs none of their dependencies.
        from collective_services.peers.service import attach

        attach(replica.service)
    if name == "learner":
        replica.runtime.topics |= PreviewServer(replica.runtime).topics
    uvloop.run(replica.run())

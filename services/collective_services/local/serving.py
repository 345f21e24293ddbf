"""Runs one service in this process."""

import gc
import importlib

import uvloop

from collective_ai.bus.logs import configure_logs
from collective_ai.bus.runtime import Runtime
from collective_ai.bus.service import Service
from collective_ai.settings import Settings

# Decoding makes short-lived objects by the ten thousand, and no cycles.
ALLOCATIONS_PER_COLLECTION = 200_000


def service_class(name: str) -> type[Service]:
    module = importlib.import_module(f"collective_services.{name}.service")
    service: type[Service] = getattr(module, f"{name.capitalize()}Service")
    return service


def serve(name: str, settings: Settings) -> None:
    configure_logs(name, settings.log_level)
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    uvloop.run(Runtime(settings, service_class(name)).run())

"""Fills the cache of compiled kernels."""

import os
from concurrent.futures import ProcessPoolExecutor

from collective_ai.bus.layout import SERVICES
from collective_ai.bus.runtime import Runtime
from collective_ai.settings import Settings
from collective_services.local.serving import service_class


def compile_all() -> None:
    with ProcessPoolExecutor(min(len(SERVICES), os.cpu_count() or 1)) as pool:
        list(pool.map(_warm_up, SERVICES))


def _warm_up(name: str) -> None:
    Runtime(Settings(), service_class(name)).service.warm_up()

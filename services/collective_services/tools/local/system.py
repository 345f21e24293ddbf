"""The five services, and a nats-server if none is given, as children of this process."""

import asyncio
import fcntl
import json
import logging
import os
import shutil
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.request import ProxyHandler, Request, build_opener

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.settings.deployment import bearer
from collective_services.tools.local.compiling import load_kernels
from collective_services.tools.local.forks import STOP_SIGNALS, Fork, can_fork
from collective_services.tools.local.nats_config import GO_VARIABLES, nats_configuration
from collective_services.tools.local.nats_server import find_nats_server
from collective_services.tools.local.serving import serve_in_fork
from collective_services.tools.local.supervisor import (
    COLLECTIVE,
    Child,
    Process,
    run_program,
    stop_children,
)

log = logging.getLogger(__name__)

# In the order of their ports, from `--port` up. A local nats-server comes after them.
SERVICES = ("focus", "sensor", "predictor", "comparator", "learner")
DEFAULT_NATS_PORT = 4222
VERSION_CHECK_SECONDS = 1.0
STORAGE_CHECK_SECONDS = 5.0
FREE_BYTES_MIN = 64 * 2**20


def default_data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "collective"


class LocalSystem:
    """Starts its server on entry, and stops all on exit. `settings` came from the file `config`."""

    def __init__(
        self, settings: Settings, config: Path | None, data: Path, more_nats_config: str = ""
    ) -> None:
        self.settings = settings
        self.data = data
        self.services: tuple[str, ...] = SERVICES
        self.url = f"http://127.0.0.1:{settings.http.port}"
        self.runs_nats = "url" not in settings.nats.model_fields_set
        # By default the standard port, so that any client finds it. With --port, the port after the
        # services', so that several systems can run side by side.
        own_ports = "port" in settings.http.model_fields_set
        self.nats_port = settings.http.port + len(SERVICES) if own_ports else DEFAULT_NATS_PORT
        self.nats_url = settings.nats.url.get_secret_value()
        if self.runs_nats:
            self.nats_url = f"nats://127.0.0.1:{self.nats_port}"
        self._config, self._more_nats_config = config, more_nats_config
        self._children: list[Child] = []
        self._cleanup = ExitStack()
        self._next_storage_check = 0.0

    def __enter__(self) -> Self:
        with self._cleanup as cleanup:
            if self.runs_nats:
                self._lock_data()
            self._check_ports()
            if self.runs_nats:
                self._start([self._nats_server()])
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def require_current_server(self) -> None:
        """Download a server if one is needed, or refuse the given one if it is too old."""
        if self.runs_nats:
            find_nats_server()
        else:
            asyncio.run(_refuse_old_server(self.settings))

    def start_services(self, interrupted: threading.Event) -> None:
        """Most of a service's memory is libraries that all of them use, so forks share those."""
        if can_fork():
            load_kernels(self.settings, interrupted)
        if not interrupted.is_set():
            self._start([Child(name, partial(self._serve, name)) for name in self.services])

    def add(self, name: str, arguments: list[str]) -> None:
        """Keep one more `collective` command running against this system."""
        variables = self._variables(self.settings.http.port)
        self._start([Child(name, partial(run_program, [*COLLECTIVE, *arguments], variables))])

    def restart_dead_children(self) -> None:
        for child in self._children:
            child.restart_if_dead()

    def restart_failed_server(self) -> None:
        """After a failed write, nats-server stores nothing in that stream until it restarts."""
        if not self.runs_nats or time.monotonic() < self._next_storage_check:
            return
        self._next_storage_check = time.monotonic() + STORAGE_CHECK_SECONDS
        if self._status().get("storing", True):
            return
        if shutil.disk_usage(self.data).free < FREE_BYTES_MIN:
            log.error("the disk of %s is full: nothing is stored until there is room", self.data)
        else:
            log.warning("nats-server has stopped storing; starting it again")
            stop_children(self._children[:1])
            self._children[0].start()
        self._next_storage_check = time.monotonic() + 3 * STORAGE_CHECK_SECONDS

    def is_ready(self) -> bool:
        return bool(self._status().get("ready"))

    def _status(self) -> dict[str, Any]:
        """Empty if focus does not answer."""
        headers: dict[Any, Any] = bearer(self.settings.http.secret_token())
        try:
            request = Request(f"{self.url}/api/v1/status", headers=headers)
            with build_opener(ProxyHandler({})).open(request, timeout=0.5) as reply:
                return dict(json.load(reply))
        except OSError:
            return {}

    def _start(self, children: list[Child]) -> None:
        started: list[Child] = []
        self._cleanup.callback(stop_children, started)
        for child in children:
            child.start()
            started.append(child)
        self._children += children

    def _lock_data(self) -> None:
        try:
            self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = self._cleanup.enter_context((self.data / "lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SettingsError(
                f"another `collective up` is using {self.data}. "
                "Stop it, or give this one its own --data and --port."
            ) from None
        except OSError as error:
            raise SettingsError(f"cannot keep data in {self.data}: {error.strerror}") from None

    def _check_ports(self) -> None:
        first = self.settings.http.port
        advice = dict.fromkeys(
            range(first, first + len(self.services)), "choose other ports with --port"
        )
        if self.runs_nats:
            advice[self.nats_port] = (
                "choose other ports with --port; "
                f"if it is a NATS server, use it with --nats {self.nats_url}"
            )
            if self.settings.sensor.mqtt_port:
                advice[self.settings.sensor.mqtt_port] = "change sensor.mqtt_port"
        for port, remedy in advice.items():
            try:
                socket.create_server(("127.0.0.1", port)).close()
            except (OSError, OverflowError) as error:
                cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else error
                raise SettingsError(
                    f"cannot listen on port {port} ({cause}). Stop what is using it, or {remedy}."
                ) from None

    def _nats_server(self) -> Child:
        program, path = find_nats_server(), self.data / "nats.conf"
        text = nats_configuration(self.settings, self.data, self.nats_port)
        path.write_text(text + self._more_nats_config)
        output = self._cleanup.enter_context((self.data / "nats.log").open("wb"))
        command, variables = [program, "--config", str(path)], GO_VARIABLES | os.environ
        return Child("nats-server", partial(run_program, command, variables, output), output.name)

    def _serve(self, name: str) -> Process:
        variables = self._variables(self.settings.http.port + SERVICES.index(name))
        if can_fork():
            return Fork(partial(serve_in_fork, name, variables))
        return run_program([*COLLECTIVE, "serve", name], variables)

    def _variables(self, port: int) -> dict[str, str]:
        variables = os.environ | {
            "COLLECTIVE_NATS__URL": self.nats_url,
            "COLLECTIVE_HTTP__HOST": "127.0.0.1",
            "COLLECTIVE_HTTP__PORT": str(port),
            "COLLECTIVE_LEARNER__REFIT": str(self.settings.learner.refit),
        }
        if "log_level" not in self.settings.model_fields_set:
            variables["COLLECTIVE_LOG_LEVEL"] = "warning"
        if self._config:
            variables["COLLECTIVE_CONFIG"] = str(self._config)
        return variables


async def _refuse_old_server(settings: Settings) -> None:
    """A server that is not up yet passes: each service waits for it, and checks it then."""
    bus = Bus(settings)
    with suppress(TimeoutError):
        await asyncio.wait_for(bus.connect("up"), VERSION_CHECK_SECONDS)
        await bus.client.close()


def server_alone(settings: Settings, data: Path) -> LocalSystem:
    """Only the nats-server of a data folder, on a spare port: another `up` may be running."""
    sensor = settings.sensor.model_copy(update={"mqtt_port": None})
    system = LocalSystem(settings.model_copy(update={"sensor": sensor}), None, data)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        system.nats_port = spare.getsockname()[1]
    system.services, system.nats_url = (), f"nats://127.0.0.1:{system.nats_port}"
    return system


@contextmanager
def until_interrupted() -> Iterator[threading.Event]:
    """An event that Ctrl-C, SIGTERM or a closed terminal sets."""
    interrupted = threading.Event()
    before = [signal.signal(number, lambda *_: interrupted.set()) for number in STOP_SIGNALS]
    try:
        yield interrupted
    finally:
        for number, handler in zip(STOP_SIGNALS, before, strict=True):
            signal.signal(number, handler)


def run_systems(systems: list[LocalSystem], when_ready: Callable[[], None]) -> None:
    """Keep the systems running until interrupted."""
    for system in systems:  # before the signal handlers are set, so that Ctrl-C ends a download
        system.require_current_server()
    with until_interrupted() as interrupted, ExitStack() as running:
        for system in systems:
            running.enter_context(system)
        for system in systems:
            system.start_services(interrupted)
        ready = False
        while not interrupted.wait(0.5 if ready else 0.1):
            for system in systems:
                system.restart_dead_children()
                system.restart_failed_server()
            if not ready and (ready := all(system.is_ready() for system in systems)):
                when_ready()

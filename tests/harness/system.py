"""Real processes for tests and benchmarks: a nats-server, single services, or `collective up`."""

import asyncio
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import nats
from nats.js.api import AckPolicy, ConsumerConfig

from collective_services.tools.local.nats_config import (
    FILE_STORE_BYTES,
    GO_VARIABLES,
    QUEUE_LIMITS,
    SYNC_INTERVAL,
)
from collective_services.tools.local.nats_server import find_nats_server

COLLECTIVE = [sys.executable, "-m", "collective_services"]


def free_ports(count=1):
    """The first of `count` free ports in a row, below those that the kernel hands out."""
    while True:
        first = random.SystemRandom().randrange(10_000, 32_000)
        try:
            with ExitStack() as held:
                for port in range(first, first + count):
                    held.enter_context(socket.create_server(("127.0.0.1", port)))
                return first
        except OSError:
            continue


def wait_for(condition, seconds=120, what=None):
    """The condition's first true result. A refused connection counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except (httpx.TransportError, httpx.HTTPStatusError, ConnectionError):
            pass
        assert time.monotonic() < deadline, f"waited {seconds} s for {what or condition}"
        time.sleep(0.05)


def wait_for_port(port):
    wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)


def variables_for(settings):
    """`{"http__port": 1}` as `COLLECTIVE_HTTP__PORT=1`, over this process's variables."""
    return os.environ | {f"COLLECTIVE_{key.upper()}": str(value) for key, value in settings.items()}


class Process:
    """A process that can be stopped and started again, with its output in a file."""

    def __init__(self, command, log, variables=None):
        self.command, self.log, self.variables = (
            [str(part) for part in command],
            Path(log),
            variables,
        )
        self.start()

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, env=self.variables, stdout=output, stderr=output
            )

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class NatsServer(Process):
    def __init__(self, folder, more_config="", port=None, program=None, queue=QUEUE_LIMITS):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = port or free_ports()
        self.url = f"nats://127.0.0.1:{self.port}"
        (folder / "nats.conf").write_text(
            f"server_name: server-{self.port}\nlisten: 127.0.0.1:{self.port}\n"
            f'jetstream {{ store_dir: "{folder}", max_file_store: {FILE_STORE_BYTES}\n'
            f"{queue}, {SYNC_INTERVAL} }}\n" + more_config
        )
        super().__init__(
            [program or find_nats_server(), "-c", folder / "nats.conf"],
            folder / "nats.log",
            GO_VARIABLES | os.environ,
        )
        wait_for_port(self.port)


class Replica(Process):
    """`collective serve NAME`. Settings are named as in `variables_for`."""

    def __init__(self, name, nats_url, folder, **settings):
        self.name, self.port = name, free_ports()
        self.url = f"http://127.0.0.1:{self.port}"
        variables = variables_for({"nats__url": nats_url, "http__port": self.port, **settings})
        super().__init__(
            [*COLLECTIVE, "serve", name], folder / f"{name}-{self.port}.log", variables
        )


class System(Process):
    """`collective up`, ready when the constructor returns. `config` is TOML text."""

    def __init__(self, folder, *flags, config="", nats_url=None, command="up", variables=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_ports(6)
        self.url = f"http://127.0.0.1:{self.port}"
        self.sensor_url = f"http://127.0.0.1:{self.port + 1}"
        self.nats_url = nats_url or f"nats://127.0.0.1:{self.port + 5}"
        self.config = folder / "collective.toml"
        self.config.write_text(config)
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", timeout=30)
        options = ["--port", self.port, "--data", folder / "data", "--config", self.config, *flags]
        options += ["--nats", nats_url] if nats_url else []
        super().__init__(
            [*COLLECTIVE, command, *options], folder / "up.log", os.environ | (variables or {})
        )

    def start(self):
        super().start()
        try:
            wait_for(lambda: self.process.poll() is not None or self.get("/status")["ready"], 200)
            assert self.process.poll() is None, self.log.read_text()
        except BaseException:
            self.stop()
            raise

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def wait_for_readings(self, count, seconds=120):
        """Until that many are judged in all, and focus has published what they caused."""
        wait_for(lambda: self.get("/status")["readings"] >= count, seconds, f"{count} readings")

    def publish(self, messages):
        return publish(self.nats_url, messages)

    def stored(self, stream, subject=None):
        """The JSON payloads in a stream, in order."""
        return [json.loads(message.data) for message in stored(self.nats_url, stream, subject)]

    def collective(self, *arguments):
        """Run a command against this system."""
        variables = variables_for({"nats__url": self.nats_url, "http__port": self.port})
        return collective(*arguments, variables=variables)


def collective(*arguments, variables=None):
    """Run a command to its end, and capture its output."""
    command = [*COLLECTIVE, *map(str, arguments)]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def publish(url, messages):
    """Send `(subject, payload)` pairs, and wait until they are stored. Non-bytes become JSON."""

    async def send():
        async with await nats.connect(url) as client:
            pending = list(messages)
            for number, (subject, payload) in enumerate(pending, 1):
                data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
                if number % 1000 and number < len(pending) and len(data) < 10_000:
                    await client.publish(subject, data)
                else:
                    await client.jetstream().publish(subject, data, timeout=30)

    asyncio.run(send())


def stored(url, stream, subject=None):
    """All the messages in a stream, in order."""

    async def read():
        async with await nats.connect(url) as client:
            config = ConsumerConfig(
                ack_policy=AckPolicy.NONE, inactive_threshold=10, num_replicas=1
            )
            pull = await client.jetstream().pull_subscribe(subject or "", None, stream, config)
            messages, count = [], (await pull.consumer_info()).num_pending
            while len(messages) < count:
                messages += await pull.fetch(min(1000, count - len(messages)), timeout=30)
            return messages

    return asyncio.run(read())


def restore(backup, folder, config=""):
    folder.mkdir(exist_ok=True)
    (folder / "restore.toml").write_text(config)
    options = ["--data", folder / "data", "--config", folder / "restore.toml"]
    return collective("restore", backup, *options)

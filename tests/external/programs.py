"""Running other programs from a test."""

import socket
import subprocess
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]


class Programs:
    """Background processes, each with a log in `folder`, stopped in reverse order."""

    def __init__(self, folder):
        self.folder = folder
        self._processes = []

    def start(self, name, *command, **options):
        with (self.folder / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command], stdout=log, stderr=log, **options
            )
        self._processes.append(process)
        return process

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._processes):
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(attempt, seconds=120):
    """The first true result of `attempt`, which may fail to connect, or to assert, until then."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = attempt()
            assert result, f"still {result!r} after {seconds} seconds"
            return result
        except (AssertionError, OSError, httpx.TransportError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.25)

"""Running other programs from a test."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.harness.system import Process

ROOT = Path(__file__).parents[2]


class Programs(ExitStack):
    """Background processes, each with a log in `folder`, stopped in reverse order."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def start(self, name, *command, variables=None):
        return self.enter_context(Process(command, self.folder / f"{name}.log", variables))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout

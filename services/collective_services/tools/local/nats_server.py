"""Gets a current nats-server program, for `collective up`, `make` and the tests alike.

An installed one is used if it is new enough. Otherwise one is downloaded, once, into the user's
cache folder. That needs no root and installs nothing.
"""

import logging
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from collective_ai.runtime.nats.versions import REQUIREMENT, is_supported
from collective_ai.runtime.settings import SettingsError
from collective_services.tools.local.nats_downloads import DownloadFailed, downloads

log = logging.getLogger(__name__)

PROGRAM = "nats-server"
# Debian installs the server here, and leaves this folder off an ordinary user's PATH.
SYSTEM_FOLDER = "/usr/sbin"


def find_nats_server() -> str:
    """The path of a supported server, which is downloaded if this machine has none."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "collective"
    for folder in (*os.get_exec_path(), SYSTEM_FOLDER, str(cache)):
        program = shutil.which(PROGRAM, path=folder)
        if program and _runs_and_is_supported(program):
            return program
    log.info("found no %s; downloading one into %s", REQUIREMENT, cache)
    try:
        return str(_download_into(cache))
    except (DownloadFailed, OSError) as error:
        raise SettingsError(
            f"found no {REQUIREMENT}, and could not download one ({error}). Put one on PATH "
            "(https://nats.io/download), or use one that is running with --nats URL."
        ) from None


def _download_into(cache: Path) -> Path:
    """The program appears by a rename, so another process never sees part of it."""
    cache.mkdir(parents=True, exist_ok=True)
    failures = []
    for download in downloads():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            try:
                program = download(Path(scratch))
                if not _runs_and_is_supported(program):
                    raise DownloadFailed("the downloaded server is too old, or does not run here")
                return program.replace(cache / PROGRAM)
            except DownloadFailed as error:
                failures.append(str(error))
    raise DownloadFailed("; ".join(failures))


def _runs_and_is_supported(program: str | Path) -> bool:
    try:
        return is_supported(subprocess.check_output([program, "--version"], text=True, timeout=30))
    except (OSError, subprocess.SubprocessError):
        return False

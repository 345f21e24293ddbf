"""Finding and configuring the nats-server that `collective up` runs."""

import json
import os
import shutil
import sys
from pathlib import Path

from collective_ai.runtime.settings import Settings, SettingsError

# Streams reserve their whole budgets, which a laptop's free disk may not cover. They fill only as
# far as they are used, so the server is not asked to check.
FILE_STORE_BYTES = 2**42
# Its heap is mostly cached blocks, which are cheap to collect. This saves a third of its memory.
GO_VARIABLES = {"GOGC": "25"}


def find_nats_server() -> str:
    """Debian puts it in /usr/sbin, which a user's PATH lacks; `make` puts it beside Python."""
    folders = [os.environ.get("PATH", ""), str(Path(sys.executable).parent), "/usr/sbin"]
    program = shutil.which("nats-server", path=os.pathsep.join(folders))
    if program is None:
        raise SettingsError(
            "nats-server is not installed. Install it (`apt-get install nats-server`, or "
            "`brew install nats-server`), or use one that is running with --nats URL."
        )
    return program


def nats_configuration(settings: Settings, data: Path, port: int) -> str:
    store = json.dumps(str(data.resolve()), ensure_ascii=False)
    domain = f', domain: "{settings.peers.name}"' if settings.peers.enabled else ""
    lines = [
        f"server_name: collective-{port}",
        f"listen: 127.0.0.1:{port}",
        f"jetstream {{ store_dir: {store}, max_file_store: {FILE_STORE_BYTES}{domain} }}",
    ]
    if settings.sensor.mqtt_port:
        lines.append(f"mqtt {{ listen: 127.0.0.1:{settings.sensor.mqtt_port} }}")
    return "\n".join(lines) + "\n"

"""The configuration of the nats-server that `collective up` runs."""

import json
from pathlib import Path

from collective_ai.runtime.settings import Settings

# Streams reserve their whole budgets, which a laptop's free disk may not cover. They fill only as
# far as they are used, so the limit is set too high to matter.
FILE_STORE_BYTES = 2**42
# A stream queues publishes in memory until it has stored them, and drops what does not fit. A plain
# publisher is not told, and can overrun the default queue in a fraction of a second.
# The files in deploy/ have the same limits.
QUEUE_LIMITS = "max_buffered_msgs: 5000000, max_buffered_size: 1GB"
# Bounds what a power cut loses. The server also frees deleted blocks' space only when it syncs.
SYNC_INTERVAL = 'sync_interval: "1s"'
# The server's heap is mostly cached blocks, which are cheap to collect. Collecting more often
# saves a third of its memory.
GO_VARIABLES = {"GOGC": "25"}


def nats_configuration(settings: Settings, data: Path, port: int) -> str:
    store = json.dumps(str(data.resolve()), ensure_ascii=False)
    jetstream = [f"store_dir: {store}", f"max_file_store: {FILE_STORE_BYTES}", QUEUE_LIMITS]
    jetstream.append(SYNC_INTERVAL)
    if settings.peers.enabled:
        jetstream.append(f'domain: "{settings.peers.name}"')
    lines = [
        f"server_name: collective-{port}",
        f"listen: 127.0.0.1:{port}",
        f"jetstream {{ {', '.join(jetstream)} }}",
    ]
    if settings.sensor.mqtt_port:
        lines.append(f"mqtt {{ listen: 127.0.0.1:{settings.sensor.mqtt_port} }}")
    return "\n".join(lines) + "\n"

"""Which releases of nats-server Collective runs on.

Before 2.11, a full stream or a cluster that changes leader can acknowledge a message that it has
lost, and can store a retry twice.
"""

import re

OLDEST_SERVER = (2, 11)
REQUIREMENT = f"nats-server {OLDEST_SERVER[0]}.{OLDEST_SERVER[1]} or later"


class ServerTooOld(ConnectionError):
    def __init__(self, version: str) -> None:
        super().__init__(
            f"the NATS server is version {version}, and Collective needs {REQUIREMENT}. "
            "Stop the server and start a current one on the same store_dir, which keeps its data. "
            "`collective nats-server` fetches one and prints its path."
        )


def is_supported(version: str) -> bool:
    """`version` is any text that holds one, such as the output of `nats-server --version`."""
    match = re.search(r"(\d+)\.(\d+)\.\d+", version)
    return match is not None and (int(match[1]), int(match[2])) >= OLDEST_SERVER

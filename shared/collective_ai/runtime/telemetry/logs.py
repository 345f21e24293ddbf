"""Logs: plain lines on a terminal, JSON lines anywhere else."""

import json
import logging
import sys
from datetime import UTC, datetime


def configure_logs(service: str, level: str) -> None:
    handler = logging.StreamHandler()
    if sys.stderr.isatty():
        line = f"%(asctime)s {service:<10} %(levelname)-7s %(message)s"
        handler.setFormatter(logging.Formatter(line, "%H:%M:%S"))
    else:
        handler.setFormatter(_JsonLines(service))
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    # It logs every request's URL, and a webhook's URL is often a secret.
    logging.getLogger("httpx").setLevel(logging.WARNING)


class _JsonLines(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)

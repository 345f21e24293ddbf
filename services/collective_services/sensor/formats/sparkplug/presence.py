"""Whether a node or a device is there, as readings of one more series: its session.

A birth is a reading of it, and a death makes it silent. A broker or a bridge that fails sends no
deaths, so a node is also missed when it is unusually quiet, or not heard after a bridge has gone.
"""

from typing import Any

from collective_ai.runtime.frames.frame import Origin, RowKind
from collective_ai.runtime.protocol.commands import ReportOffline
from collective_services.sensor.formats.sparkplug.sessions import Node
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.rows import RowCollector

SESSION = "sparkplug_session"
#: Mosquitto tries a broken bridge again within 30 seconds.
BRIDGE_WAIT_SECONDS = 60.0
#: A bridge announces itself before it has subscribed to requests.
BRIDGE_READY_SECONDS = 3.0
#: A busy node's deadline is moved on this often, and not with each message.
RENEWAL_SECONDS = 60.0


class Presence:
    def __init__(self, namer: RoomNamer) -> None:
        self._namer = namer

    def online(self, rows: RowCollector, room: str) -> None:
        self._add(rows, room, "online", RowKind.STATE)

    def offline(self, rows: RowCollector, room: str, within_seconds: float = 0.0) -> None:
        command: ReportOffline = {"command": "report_offline", "within_seconds": within_seconds}
        self._add(rows, room, command, RowKind.COMMAND)

    def renew(self, rows: RowCollector, room: str, node: Node, has_reading: bool) -> None:
        """After a message of a node that is online. Any reading of its session lifts a deadline."""
        now, wait = rows.arrival, node.wait_seconds
        if wait and rows.settings.rooms_for(room, SESSION).silent_after_seconds == "never":
            wait = None
        node.probe_at = now + wait / 2 if wait else None
        if not has_reading:
            if node.missed_at is None and wait is None:
                return
            if now < node.renewed_at + RENEWAL_SECONDS and not node.is_cut_off:
                return
            self.online(rows, room)
        node.renewed_at, node.is_cut_off = now, False
        node.missed_at = now + wait if wait else None
        if wait:
            self.offline(rows, room, wait)

    def bridge_lost(self, rows: RowCollector, room: str, node: Node) -> None:
        """Nothing says which nodes were behind it, so each must be heard again."""
        now = rows.arrival
        if not node.is_cut_off and not node.is_missed(now):
            self.online(rows, room)  # A series must exist to be missed.
            self.offline(rows, room, BRIDGE_WAIT_SECONDS)
            node.missed_at = now + BRIDGE_WAIT_SECONDS
        node.is_cut_off, node.probe_at = True, now

    def bridge_back(self, rows: RowCollector, node: Node) -> None:
        if node.is_cut_off:
            node.probe_at = rows.arrival + BRIDGE_READY_SECONDS

    def _add(self, rows: RowCollector, room: str, value: Any, kind: RowKind) -> None:
        """A source's `include` chooses among metrics, and must not hide their sender's death."""
        name, namer = checked_name(room, SESSION), rows.namer
        if not self._namer.excludes(name):
            rows.namer, rows.origin = None, Origin.CURRENT
            rows.add(name, rows.arrival, value, kind)
            rows.namer = namer

"""Writes the chain, and holds the groups as they are now."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any
from zlib import crc32

import orjson

from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import NoticeEvent
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.json_parts import dump_list
from collective_services.focus.history.groups import Groups, Membership
from collective_services.focus.history.records import (
    GENESIS,
    ChangeRecord,
    Row,
    SnapshotRecord,
    seal,
)
from collective_services.focus.history.segments import Segment
from collective_services.focus.notify.announcer import Announcer, GroupingChange

SEGMENT_CHANGES_MIN = 2_000
SERIES_PER_RECORD = 200
MESSAGE_BYTES = 64_000  # Records wait for the next tick, or until there is this much.
MESSAGE_OVERHEAD_BYTES = 256  # More than the server stores beside a payload.
_KEY = "segments/"
_SERIES = attrgetter("room", "event_type")


class Ledger:
    def __init__(self, settings: Settings, announcer: Announcer, state: Mapping[str, Any]) -> None:
        self._subject = settings.subjects.groupings
        self._stream_bytes = settings.storage.public_bytes
        self._announcer = announcer
        self._encoded = {key: data for key, data in state.items() if key.startswith(_KEY)}
        self.segments = sorted(map(Segment.load, self._encoded.values()), key=lambda s: s.first)
        stored = orjson.loads(state.get("ledger", b"{}"))
        self.groups = Groups(orjson.loads(state.get("memberships", b"[]")))
        self._encoded_groups: dict[str, bytes] = {}  # those unchanged since the last save
        self.number: int = stored.get("number", 0)
        self.hash: str = stored.get("hash", GENESIS)
        self.has_filled: bool = stored.get("has_filled", False)  # the stream may have dropped some
        self.unpublished = bytearray(stored.get("unpublished", "").encode())
        self._published_bytes: int = stored.get("published_bytes", 0)

    def incident_changed(self, change: GroupingChange) -> None:
        step, incident_id, names, time, cause = change
        for start in range(0, len(names) or 1, SERIES_PER_RECORD):
            record: ChangeRecord = {
                "change": "join" if start else step,
                "kind": "incident",
                "group_id": incident_id,
                "series": list(map(split_name, names[start : start + SERIES_PER_RECORD])),
                "absorbed": [],
                "time": time,
                "cause": cause,
            }
            self._record(record)

    def coalition_changed(self, event: NoticeEvent) -> None:
        notice = event["notice"]
        event_types = [] if notice["change"] == "dissolve" else notice["series"]
        self._record(
            ChangeRecord(
                change=notice["change"],
                kind="coalition",
                group_id=notice["coalition_id"],
                series=[(event["room"], event_type) for event_type in event_types],
                absorbed=notice["absorbed"],
                time=notice["time"],
                cause=notice["cause"],
            )
        )

    def flush(self) -> None:
        """Publish the waiting records as one message."""
        if not self.unpublished:
            return
        segment, payload = self.segments[-1], bytes(self.unpublished)
        self._announcer.publish("GROUPINGS", f"{self._subject}.{segment.first}", payload)
        self.unpublished.clear()
        segment.stored_bytes += len(payload)
        self._published_bytes += len(payload) + MESSAGE_OVERHEAD_BYTES
        self.has_filled |= self._published_bytes > self._stream_bytes

    def save(self) -> dict[str, bytes]:
        for segment in self.segments:
            if segment is self.segments[-1] or _key(segment) not in self._encoded:
                self._encoded[_key(segment)] = segment.save()
        stored = {
            "number": self.number,
            "hash": self.hash,
            "has_filled": self.has_filled,
            "unpublished": self.unpublished.decode(),
            "published_bytes": self._published_bytes,
        }
        return {"ledger": orjson.dumps(stored), "memberships": self._memberships(), **self._encoded}

    def _memberships(self) -> bytes:
        self._encoded_groups = {
            key: self._encoded_groups.get(key) or dump_list(_rows(members.values()))[1:-1]
            for key, members in self.groups.members.items()
        }
        return b"[%b]" % b",".join(self._encoded_groups.values())

    def _record(self, change: ChangeRecord) -> None:
        if not self.segments or self.segments[-1].changes_left <= 0:
            self._begin_segment()
        segment, ended = self.segments[-1], self.groups.apply(change)
        segment.note(change["time"], map(_SERIES, ended))
        self._encoded_groups.pop(change["group_id"], None)
        self._append(change)

    def _begin_segment(self) -> None:
        """A segment has no fewer changes than its snapshot has rows, which bounds the cost."""
        self.flush()
        if self.segments:  # Only the last one changes, and each save encodes that anew.
            self._encoded.pop(_key(self.segments[-1]), None)
        kept_bytes = sum(each.stored_bytes for each in self.segments)
        while kept_bytes > self._stream_bytes:
            dropped = self.segments.pop(0)
            kept_bytes -= dropped.stored_bytes
            self._encoded.pop(_key(dropped), None)
        rows = _rows(self.groups)
        self.segments.append(Segment.begin(self.number + 1, max(SEGMENT_CHANGES_MIN, len(rows))))
        for part, start in enumerate(range(0, len(rows) or 1, SERIES_PER_RECORD)):
            some = rows[start : start + SERIES_PER_RECORD]
            self._append(SnapshotRecord(change="snapshot", part=part, memberships=some))

    def _append(self, entry: ChangeRecord | SnapshotRecord) -> None:
        self.number += 1
        self.hash, line = seal(entry, self.number, self.hash)
        line, segment = line + b"\n", self.segments[-1]
        segment.checksum = crc32(line, segment.checksum)
        self.unpublished += line
        if len(self.unpublished) >= MESSAGE_BYTES:
            self.flush()


def _rows(memberships: Iterable[Membership]) -> list[Row]:
    return [each[:] for each in memberships]  # orjson takes no named tuples


def _key(segment: Segment) -> str:
    return f"{_KEY}{segment.first}"

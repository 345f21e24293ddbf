"""Keeps the requests that a Prometheus writes to a sensor, so that a run can be judged again."""

import struct
import time

import httpx

from collective_ai.runtime.frames.frame import Frame
from tests.harness.receiver import Receiver
from tests.harness.sensor.wire import HttpPath

OUTAGE_SECONDS = 45
_HEAD = struct.Struct("<dI")  # a request's arrival and length
_HEADERS = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}


class Recorder(Receiver):
    """Passes each request on, and appends those that the sensor took to a file."""

    def __init__(self, sensor_url, file):
        self._sensor, self._file = httpx.Client(base_url=sensor_url, timeout=25), file
        super().__init__(parse=bytes)

    def status_for(self, body):
        try:
            reply = self._sensor.post("/api/v1/write", content=body, headers=_HEADERS)
        except httpx.TransportError:
            return 503
        if reply.is_success:
            self._file.write(_HEAD.pack(time.time(), len(body)) + body)
            self._file.flush()
        return reply.status_code


def recorded_requests(file):
    """Each request's arrival and body."""
    while head := file.read(_HEAD.size):
        arrival, length = _HEAD.unpack(head)
        yield arrival, file.read(length)


def replayed_frames(folder, settings):
    """The frames that the sensor gives for the requests in a folder, and a tick each second."""
    path, ticked = HttpPath(settings), 0.0
    with (folder / "requests").open("rb") as file:
        for path.arrival, body in recorded_requests(file):
            if path.arrival - ticked >= 1:
                after_outage, ticked = (
                    ticked and path.arrival - ticked > OUTAGE_SECONDS,
                    path.arrival,
                )
                yield Frame.tick(ticked, after_outage=bool(after_outage))
            if len(frame := path.remote_write(body).frame):
                yield frame

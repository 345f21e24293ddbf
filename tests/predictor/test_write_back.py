"""Forecasts as remote write requests, read back by the sensor's own parser."""

import asyncio
import time

import cramjam
import numpy as np
import pytest

from collective_ai.runtime.frames.frame import FrameBuilder
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.write_back import WriteBackSettings
from collective_services.predictor.core import Predictor
from collective_services.predictor.io.remote_writer import RemoteWriter
from collective_services.predictor.write_back import JudgedReading, readings_to_write, write_request
from collective_services.sensor.formats.prometheus.write_request import WriteRequest, labels
from collective_services.sensor.ingest import Ingest
from tests.harness.receiver import Receiver
from tests.harness.system import wait_for

ROOMS = {
    "high": {"priority": "high"},
    "asks": {"write_back": True},
    "declines": {"priority": "high", "write_back": False},
}


def written(body):
    request = WriteRequest(bytes(cramjam.snappy.decompress_raw(body)))
    values = request.samples["bits"].view(np.float64).tolist()
    encoded, series = request.label_bytes()
    columns = (labels(encoded[at]) for at in series), request.samples["ts_ms"].tolist(), values
    return list(zip(*columns, strict=True))


def stepped(now):
    """A frame with an hour-old and a new reading for each room, and the rows that are wanted."""
    core, rows = Predictor(Settings(rooms=ROOMS)), FrameBuilder()
    for ts in (now - 3600, now):
        for room in (*ROOMS, "other"):
            rows.add(series_name(room, "load"), ts, 2.5, arrival=now)
    frame = core.step(rows.build())
    return frame, core.judged_rows(frame, lambda room: room.is_written_back)


def test_a_reading_gives_five_series_with_its_labels_and_time():
    name = series_name("api/a:80/path=%2Fcart", "http.requests")
    body = write_request(
        [JudgedReading(name, '{"instance":1,"job":0}', 1.7e9 + 0.123, 4, 10, 7, 20)]
    )
    own = {"instance": "a:80", "job": "api", "path": "/cart"}
    values = {"actual": 4, "expected": 10, "lower": 7, "upper": 20, "score": -2}
    assert written(body) == [
        ({"__name__": f"collective:http_requests:{field}", **own}, 1_700_000_000_123, value)
        for field, value in values.items()
    ]
    decoded = Ingest(Settings()).remote_write(body, 1.7e9)
    assert (len(decoded.frame), decoded.skipped["excluded"]) == (0, 5)


def test_only_recent_readings_of_series_that_ask_are_written():
    frame, rows = stepped(1.7e9)
    found = written(write_request(readings_to_write(frame, rows, 0)))
    assert {(each["room"], ts) for each, ts, _ in found} == {("high", 1.7e12), ("asks", 1.7e12)}
    assert readings_to_write(frame, rows, 1.7e9 + 1) == []


@pytest.mark.parametrize(("status", "requests_kept"), [(503, 2), (404, 1)])
async def test_a_failure_is_told_and_only_a_passing_one_is_tried_again(status, requests_kept):
    def until(condition):
        return asyncio.to_thread(wait_for, condition, 20)

    with Receiver(written) as server:
        server.status = status
        writer = RemoteWriter(WriteBackSettings(url=server.url, token="secret", tenant="shop"))
        running = asyncio.create_task(writer.run())
        writer.put(*stepped(time.time()))
        [warning] = await until(writer.warnings)
        server.status = 200
        writer.put(*stepped(last := time.time()))
        await until(lambda: any(body[0][1] == round(1000 * last) for body in server.bodies("/")))
        await until(lambda: not writer.warnings())
        running.cancel()
    assert f"status {status}" in warning
    assert len(server.posts) == requests_kept
    headers = server.posts[0][1]
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer secret", "shop")

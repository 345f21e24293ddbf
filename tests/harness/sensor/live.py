"""Sends input to a real sensor process, and reads the frames that it appends."""

import asyncio

import httpx
import nats

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.frame_codec import unpack
from tests.harness.sensor import wire
from tests.harness.system import stored, wait_for

TOKEN = "a-token-for-this-test"
PROTOBUF = {"Content-Type": "application/x-protobuf"}


class Live:
    def __init__(self, url, sensor):
        self.url = url
        self.http = httpx.Client(base_url=sensor.url, headers={"Authorization": f"Bearer {TOKEN}"})

    def jetstream(self, use):
        async def run():
            async with await nats.connect(self.url) as client:
                return await use(client.jetstream())

        return asyncio.run(run())

    def send(self, *pairs, **login):
        """As a publisher that waits for no stream."""

        async def run():
            async with await nats.connect(self.url, **login) as client:
                for subject, payload in pairs:
                    await client.publish(subject, wire.encoded(payload))
                await client.flush()

        asyncio.run(run())

    def rows(self, first_segment):
        frames = [unpack(message.data) for message in stored(self.url, "FRAMES_0")]
        return [
            (frame, row)
            for frame in frames
            for row in (frame.row_kind != RowKind.TICK).nonzero()[0]
            if split_name(frame.name(row))[0].split("/")[0] == first_segment
        ]

    def readings(self, first_segment):
        found = self.rows(first_segment)
        return [(*split_name(frame.name(row)), frame.value[row]) for frame, row in found]

    def wait_for(self, first_segment, count):
        wait_for(lambda: len(self.readings(first_segment)) >= count)
        return self.readings(first_segment)

    def write(self, *parts):
        return self.http.post("/api/v1/write", content=wire.write_request(*parts), headers=PROTOBUF)

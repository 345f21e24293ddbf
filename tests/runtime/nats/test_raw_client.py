import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st
from nats.protocol.parser import Parser

from collective_ai.runtime.nats.raw_client import RunParser


def message(payload, sid=1, reply=b"ack.1 "):
    return b"MSG readings.a %d %b%d\r\n%b\r\n" % (sid, reply, len(payload), payload)


ODD = [
    b"PING\r\n",
    b"HMSG a 1 12 12\r\nNATS/1.0\r\n\r\n\r\n",
    message(b""),
    message(b"1", sid=2),
    message(b"1", reply=b""),
    message(b"1\r\n"),
    message(b"\r\n" + message(b"forged") * 60),
    message(b"x" * 3000),
]


class Client:
    def __init__(self):
        self.heard, self.runs = [], 0

    async def _process_msg(self, *parts):
        self.heard.append(parts)

    async def _process_ping(self):
        self.heard.append("ping")

    def on_run(self, *columns):
        self.heard += [(1, *parts, None) for parts in zip(*columns, strict=True)]
        self.runs += 1


def parsed(kind, wire, read_bytes):
    async def read():
        for start in range(0, len(wire), read_bytes):
            await parser.parse(wire[start : start + read_bytes])

    parser = kind(client := Client())
    parser.handlers = {b"1": client.on_run}
    asyncio.run(read())
    return client


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(ODD) | st.integers(1, 200).map(lambda n: message(b"%d" % n) * n)),
    st.integers(500, 9000),
)
def test_runs_give_the_messages_that_the_library_would(parts, read_bytes):
    wire = b"".join(parts)
    assert parsed(RunParser, wire, read_bytes).heard == parsed(Parser, wire, read_bytes).heard


def test_small_messages_come_in_runs():
    client = parsed(RunParser, message(b"21.5") * 5000, 100_000)
    assert len(client.heard) == 5000
    assert 0 < client.runs < 10

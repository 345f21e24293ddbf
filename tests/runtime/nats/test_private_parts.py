"""Each undocumented part of nats-py that `raw_client` leans on. A failure names the part."""

import inspect
import re
from pathlib import Path

import nats.aio.client
from nats.aio.client import Client
from nats.protocol.parser import AWAITING_CONTROL_LINE, Parser

from collective_ai.runtime.nats import raw_client

ROOT = Path(__file__).parents[3]
PRIVATE_USE = re.compile(
    r"nats\.protocol|nats\.aio\.(client\b(?! import Client$)|transport)"
    r"|\b(client|subscription|jetstream)\._[a-z]",
    re.MULTILINE,
)


def test_no_other_file_uses_them():
    sources = [path for folder in ("shared", "services") for path in (ROOT / folder).rglob("*.py")]
    users = [path.name for path in sources if PRIVATE_USE.search(path.read_text())]
    assert users == ["raw_client.py"]


def test_the_client_parses_with_its_attribute_ps():
    assert type(Client()._ps) is Parser
    assert "self._ps.parse(" in inspect.getsource(Client._read_loop)


def test_default_buffer_size_is_how_much_the_client_reads():
    assert nats.aio.client.DEFAULT_BUFFER_SIZE <= raw_client.SOCKET_READ_BYTES
    assert "read(DEFAULT_BUFFER_SIZE)" in inspect.getsource(Client._read_loop)


async def test_the_parser_passes_each_message_to_process_msg():
    class Listener(Client):
        async def _process_msg(self, *parts):
            heard.append(parts)

    heard = []
    await Parser(Listener()).parse(b"HMSG a 7 b 12 13\r\nNATS/1.0\r\n\r\nx\r\n")
    assert heard == [(7, b"a", b"b", b"x", b"NATS/1.0\r\n\r\n")]
    names = list(inspect.signature(Client._process_msg).parameters)
    assert names == list(inspect.signature(raw_client.RawClient._process_msg).parameters)


async def test_the_parsers_state_and_buf_tell_when_it_is_between_messages():
    parser = Parser(Client())
    assert (parser.state, parser.buf) == (AWAITING_CONTROL_LINE, b"")
    await parser.parse(b"MSG a 1")
    assert parser.buf
    await parser.parse(b" 5\r\n")
    assert parser.state != AWAITING_CONTROL_LINE


async def test_a_subscription_takes_the_number_after_sid(bus):
    expected = bus.client._sid + 1
    subscription = await bus.client.subscribe("a")
    assert subscription._id == expected


async def test_server_info_has_the_version(bus):
    assert bus.client._server_info["version"].startswith(
        f"{bus.client.connected_server_version.major}."
    )

"""Seeded input for the live benchmarks, and a publisher that is quick enough to send it."""

import socket
import time
from urllib.parse import urlsplit

import numpy as np
import orjson

CADENCE_SECONDS = 10
EVENT_TYPES = ("temperature", "pressure", "flow", "speed", "current")
SPIKE_SHARE = 1e-4
WINDOW_BYTES = 256 * 1024


def rounds(series, count, seed=0, spikes=SPIKE_SHARE):
    """`(ts, values)` for `count` rounds of every series: a wave, noise, and a rare spike."""
    random = np.random.default_rng(seed)
    level, phase = random.uniform(20, 200, series), random.uniform(0, 2 * np.pi, series)
    start = int(time.time()) - count * CADENCE_SECONDS
    for ts in range(start, start + count * CADENCE_SECONDS, CADENCE_SECONDS):
        values = level + 5 * np.sin(phase + ts * 2 * np.pi / 86400) + random.normal(0, 1, series)
        yield ts, (values + 30 * (random.random(series) < spikes)).round(3).tolist()


def names(series):
    """`(site, room below it, event type)`; a site has 1,000 series."""
    kinds = len(EVENT_TYPES)
    return [
        (f"site{n // 1000}", f"line{n // 100 % 10}/unit{n // kinds % 20}", EVENT_TYPES[n % kinds])
        for n in range(series)
    ]


def subject(root, name):
    site, room, event_type = name
    return f"{root}.{site}.{room.replace('/', '.')}.{event_type}"


def as_batches(known, values, ts):
    """`(subject, payload)`: JSON batches of up to 1,000."""
    for start in range(0, len(known), 1000):
        rows = zip(known[start : start + 1000], values[start : start + 1000], strict=True)
        batch = [
            {"room": r, "event_type": e, "value": value, "ts": ts} for (_, r, e), value in rows
        ]
        yield f"readings.{known[start][0]}", orjson.dumps(batch)


def as_singles(known, values, ts):
    """`(subject, payload)`: one reading a message."""
    for name, value in zip(known, values, strict=True):
        yield subject("readings", name), orjson.dumps({"value": value, "ts": ts})


def batches(series, count, seed=0, encode=as_batches):
    known = names(series)
    for ts, values in rounds(series, count, seed):
        yield from encode(known, values, ts)


def singles(series, count, seed=0):
    return batches(series, count, seed, as_singles)


def windows(messages, window_bytes=WINDOW_BYTES):
    """The messages in NATS's wire format. The last of each window asks for an acknowledgement."""
    window, size = [], 0
    for target, payload in messages:
        if size >= window_bytes:
            yield _joined(window)
            window, size = [], 0
        window.append((target.encode(), payload))
        size += len(target) + len(payload)
    yield _joined(window)


def _joined(window):
    *most, (last, payload) = window
    wire = [b"PUB %b %d\r\n%b\r\n" % (each, len(data), data) for each, data in most]
    return b"".join([*wire, b"PUB %b _INBOX.load %d\r\n%b\r\n" % (last, len(payload), payload)])


class Publisher:
    """A bare socket, so that sending takes little of the machine from what is being measured."""

    def __init__(self, url):
        address = urlsplit(url)
        self._socket = socket.create_connection((address.hostname, address.port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._lines = self._socket.makefile("rb")
        self._socket.sendall(b'CONNECT {"verbose":false}\r\nSUB _INBOX.load 1\r\n')

    def send(self, window):
        """Returns the stream's answer to the window's last message."""
        self._socket.sendall(window)
        while not (line := self._lines.readline()).startswith(b"MSG"):
            assert line, "the server closed the connection"
            if line.startswith(b"PING"):
                self._socket.sendall(b"PONG\r\n")
        return orjson.loads(self._lines.readline())

    def send_all(self, prepared):
        for window in prepared:
            answer = self.send(window)
            assert "error" not in answer, answer

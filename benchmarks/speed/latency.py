"""From publishing a reading to receiving its gap, at 10,000 readings a second.

    python -m benchmarks.speed.latency [--seconds 70] [--singles]

10,000 series each report once a second, spread evenly. Fifty times a second one reading is a large
spike, and its gap is timed. The run is long enough to hold checkpoints and refits.
"""

import argparse
import socket
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from tests.harness import load
from tests.harness.system import System

SERIES, SENDS_A_SECOND, WARM_UP_ROUNDS = 10_000, 100, 300
PER_SEND = SERIES // SENDS_A_SECOND


def listen(url, received):
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(b'CONNECT {"verbose":false}\r\nSUB gaps.> 1\r\n')
        for line in connection.makefile("rb"):
            if line.startswith(b"MSG"):
                received.setdefault(line.split()[1].decode(), time.perf_counter())
            elif line.startswith(b"PING"):
                connection.sendall(b"PONG\r\n")


def sends(seconds, singles):
    """`(bytes to send, the subject of the gap that they will cause or None)`."""
    names = load.names(SERIES)
    for second, (ts, values) in enumerate(load.rounds(SERIES, WARM_UP_ROUNDS + seconds, spikes=0)):
        for send, start in enumerate(range(0, SERIES, PER_SEND)):
            gap = None
            if second >= WARM_UP_ROUNDS and send % 2:
                spiked = start + second % PER_SEND
                values[spiked] += 1000
                gap = load.subject("gaps", names[spiked])
            part = slice(start, start + PER_SEND)
            live_singles = singles and second >= WARM_UP_ROUNDS
            encode = load.as_singles if live_singles else load.as_batches
            yield next(load.windows(encode(names[part], values[part], ts))), gap


def main(seconds, singles, folder):
    prepared, warm_up = list(sends(seconds, singles)), WARM_UP_ROUNDS * SENDS_A_SECOND
    with System(folder) as system:
        publisher, sent, received = load.Publisher(system.nats_url), {}, {}
        publisher.send_all(window for window, _ in prepared[:warm_up])
        system.wait_for_readings(WARM_UP_ROUNDS * SERIES)
        threading.Thread(target=listen, args=(system.nats_url, received), daemon=True).start()
        began = time.perf_counter() + 2
        for number, (window, gap) in enumerate(prepared[warm_up:]):
            time.sleep(max(0, began + number / SENDS_A_SECOND - time.perf_counter()))
            if gap:
                sent[gap] = time.perf_counter()
            publisher.send(window)
        system.wait_for_readings((WARM_UP_ROUNDS + seconds) * SERIES)
    waits = [1000 * (received[gap] - at) for gap, at in sent.items() if received.get(gap, 0) > at]
    median, high, highest = np.percentile(waits, [50, 99, 100])
    print(
        f"{len(waits)} of {len(sent)} gaps: median {median:.1f} ms, "
        f"99th percentile {high:.1f} ms, slowest {highest:.1f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=70, help="at most 100")
    parser.add_argument("--singles", action="store_true", help="one reading a message")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.seconds, options.singles, Path(scratch))

"""Seeded properties: the scanner agrees with the full reader, and no parser fails on any bytes."""

import json
import random
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from collective_services.sensor.formats.scanner import Scratch, scan_plain
from tests.harness.sensor.parsers import PARSERS, SENSOR, contents
from tests.harness.sensor.wire import NOW, messages

SUBJECTS = ["a.b", "a.b.c", "a.b", "a", "a%20b.c", "a/b.c", "a.é", "a.*", ".".join("a" * 17)]
WORDS = [
    "b",
    "c",
    "x/y",
    "good",
    "GOOD",
    "on",
    "12",
    "nan",
    "a.b",
    "",
    "..",
    "/x",
    "é",
    'q"',
    "z" * 510,
]
KEYS = ["value"] * 3 + ["room", "event_type", "unit", "quality", "k", "l", "Value", "rooms", ""]
NOISE = [
    *(bytes([code]) for code in b'\0\xff\x80 \n"\\,:=[]{}-.0e'),
    b"NaN",
    b"null",
    b"1e999",
    b"[]",
]


def number(rng):
    magnitude = rng.gauss(0, 1) * 10.0 ** rng.choice([0, 0, 3, 15, -9, rng.randint(-320, 300)])
    return rng.choice(
        [magnitude, round(magnitude, 3), rng.randrange(-(10 ** rng.randint(1, 25)), 9)]
    )


def value(rng):
    return rng.choice(
        [number(rng), number(rng), rng.choice(WORDS), rng.choice([True, False, None])]
    )


def time(rng):
    ts = rng.uniform(0, NOW * 1.02)
    zone = rng.choice([None, timezone(timedelta(minutes=rng.randint(-900, 900)))])
    iso = datetime.fromtimestamp(ts, zone).isoformat(
        rng.choice("T "), rng.choice(["auto", "seconds"])
    )
    return rng.choice([ts, int(ts * 1000 ** rng.randrange(4)), iso, iso[:19] + "Z", value(rng)])


def payload(rng):
    def fields():
        keys = rng.sample(KEYS, rng.randint(1, 3))
        given = {key: value(rng) if rng.random() < 0.5 or key == "value" else "b" for key in keys}
        return given | {key: time(rng) for key in rng.sample(["ts", "TIME"], rng.randrange(5) // 2)}

    document = rng.choice(
        [value(rng), fields(), fields(), [fields() for _ in range(rng.randrange(3))]]
    )
    return json.dumps(document, indent=rng.choice([None, 1])).encode()


def mutated(rng, data):
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice(
            [b"", rng.choice(NOISE), rng.randbytes(1), data[rng.randrange(at + 1) : at]]
        )
        data = data[:at] + piece + data[at + rng.choice([0, 1, 1, 4, len(data)]) :]
    return data


def repeats_a_key(data):
    """JSON leaves the meaning open: the scanner takes both readings, and orjson the last."""
    repeats = []
    try:
        json.loads(
            data, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs))
        )
    except ValueError:
        return False
    return any(repeats)


def test_the_scanner_agrees_with_the_full_reader():
    rng, scanned = random.Random(1), 0
    for _ in range(500):
        payloads = [payload(rng) for _ in range(20)]
        payloads = [mutated(rng, each) if rng.random() < 0.3 else each for each in payloads]
        sent = messages(
            *((f"readings.{rng.choice(SUBJECTS)}", p) for p in payloads if not repeats_a_key(p))
        )
        assert contents(SENSOR.decode(sent)) == contents(SENSOR.decode_in_full(sent))
        scan_plain(sent, "readings.", plain := np.ones(len(sent), bool), True, Scratch())
        scanned += plain.sum()
    assert scanned > 1000


def test_the_scanner_reads_numbers_and_times_to_the_last_bit():
    rng = random.Random(2)
    zones = [timezone(timedelta(minutes=rng.randint(-900, 900))) for _ in range(10_000)]
    moments = [datetime.fromtimestamp(rng.uniform(4e7, NOW), zone) for zone in zones]
    batch = [{"value": number(rng), "ts": moment.isoformat()} for moment in moments]
    sent = messages(("readings.a.b", batch))
    frame = scan_plain(sent, "readings.", np.ones(1, bool), True, Scratch()).frame
    assert frame.value.tolist() == [float(each["value"]) for each in batch]
    assert frame.ts.tolist() == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize("name", PARSERS)
def test_no_parser_fails_on_any_bytes(name):
    parse, valid = PARSERS[name]
    rng = random.Random(3)
    for _ in range(600):
        parse(mutated(rng, valid))
    for size in range(40):
        parse(rng.randbytes(size))


@pytest.mark.parametrize("name", PARSERS)
def test_no_parser_hangs_on_a_long_repeat(name):
    """Quadratic work on any of these would outlast the suite's time-out."""
    parse, _ = PARSERS[name]
    for start, piece in [
        (b"NaN", b'"\\'),
        (b"", b"["),
        (b"", b"1"),
        (b"m", b",a=b"),
        (b"m ", b"\\ "),
        (b"m a=1", b" "),
        (b'm a="', b'm a=\\"' + b"x" * 50 + b"\n"),
    ]:
        parse(start + piece * (500_000 // len(piece)))

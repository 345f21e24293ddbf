"""Seeded properties: the scanner agrees with the full reader, and no parser fails on any bytes."""

import json
import random
from datetime import datetime, timedelta, timezone

import pytest

from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import SourceSettings
from collective_services.sensor.core import Sensor
from collective_services.sensor.formats.scanner import plans
from collective_services.sensor.formats.scanner.core import Scanner
from collective_services.sensor.formats.scanner.subjects import SubjectRooms
from tests.harness.sensor.parsers import PARSERS, SENSOR, contents
from tests.harness.sensor.wire import NOW, messages

SUBJECTS = [
    "a.b",
    "a.b.c",
    "a.b",
    "a",
    "a%20b.c",
    "a/b.c",
    "a.é",
    "a.*",
    "a.b%2Fc",
    "a.%2E",
    "a..b",
]
SUBJECTS += [".".join("a" * depth) for depth in (14, 16, 17)]
NAMES = ["b", "c", "k", "l", "é", "温度", "x/y", "a.b", "5%", "%2F", "🌡", "\U000f0003"]
ODD_NAMES = [
    "",
    "..",
    "/x",
    'q"',
    "a\\u00e9",
    "\x7f",
    "a\n",
    "z" * 510,
    "/" * 200,
    "Value",
    "rooms",
]
WORDS = [*NAMES, *ODD_NAMES, "good", "GOOD", "bad", "192", "12", "-1e2", "nan", "z" * 1025]
KEYS = ["value"] * 4 + ["room", "event_type", "unit", "quality", "values", "v", "q", "t"]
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


def scalar(rng):
    return rng.choice(
        [number(rng), number(rng), rng.choice(WORDS), rng.choice([True, False, None])]
    )


def value(rng):
    return scalar(rng) if rng.random() < 0.85 else [scalar(rng) for _ in range(rng.randrange(3))]


def time(rng):
    ts = rng.uniform(0, NOW * 1.02)
    zone = rng.choice([None, timezone(timedelta(minutes=rng.randint(-900, 900)))])
    iso = datetime.fromtimestamp(ts, zone).isoformat(
        rng.choice("T "), rng.choice(["auto", "seconds"])
    )
    return rng.choice([ts, int(ts * 1000 ** rng.randrange(4)), iso, iso[:19] + "Z", value(rng)])


def fields(rng):
    def given(key):
        if rng.random() < (0.03 if key in KEYS else 0.25):
            return fields(rng) if rng.random() < 0.9 else rng.choice([{}, [fields(rng)]])
        is_name = key in ("room", "event_type") and rng.random() < 0.8
        return rng.choice(NAMES) if is_name else value(rng)

    keys = rng.sample(rng.choice([KEYS + NAMES] * 4 + [KEYS + ODD_NAMES]), rng.randint(1, 3))
    keys = "vqt" if rng.random() < 0.02 else keys
    times = rng.sample(["ts", "TIME"], rng.randrange(5) // 2)
    return {key: given(key) for key in keys} | {key: time(rng) for key in times}


def payload(rng):
    batch = [fields(rng) for _ in range(rng.randrange(3))]
    document = rng.choice([value(rng), fields(rng), fields(rng), batch])
    text = json.dumps(document, indent=rng.choice([None, 1]), ensure_ascii=rng.random() < 0.5)
    return text.replace("/", rng.choice(["/", "\\/"])).encode()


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


def readings(rng):
    payloads = [payload(rng) for _ in range(20)]
    payloads = [mutated(rng, each) if rng.random() < 0.3 else each for each in payloads]
    subjects = rng.choice([SUBJECTS, SUBJECTS[:4]])
    return messages(
        *((f"readings.{rng.choice(subjects)}", p) for p in payloads if not repeats_a_key(p))
    )


def scan(sent):
    return Scanner(Settings(), SubjectRooms("readings.", lambda subject: None)).scan(sent)


@pytest.mark.parametrize(
    ("settings", "source"),
    [
        ({}, None),
        ({"rooms": {"a": {"time_key": "é", "timezone": "Asia/Tokyo"}}}, None),
        ({}, SourceSettings(stream="S", subject="*.*.>", room="site/{2}")),
    ],
)
def test_the_scanner_agrees_with_the_full_reader(settings, source):
    rng, sensor = random.Random(1), Sensor(Settings(**settings), source)
    for _ in range(70):
        sent = readings(rng)
        assert contents(sensor.decode(sent)) == contents(sensor.decode_in_full(sent))


@pytest.mark.parametrize(
    "payload",
    [
        {"pump": {"flow": 1, "oil": {"value": 2, "unit": "°C", "quality": "bad"}}, "ts": NOW},
        [{"room": "Köln/温度", "event_type": "b", "value": "6.5", "id": "x"}],
        {"alarms": [], "codes": ["E1", 2], "on": True, "off": None, "note": 'a "b"'},
        {"a/b": {"value": 1}, "p": 1, "q": 2},
        b'{"room": "a\\/b", "value": NaN}',
        b"ON",
    ],
)
def test_the_scanner_takes_all_usual_forms(payload):
    sent = messages(("readings.a.b", payload))
    (*_, decoded), is_plain = scan(sent)
    assert is_plain.all()
    assert contents(decoded) == contents(SENSOR.decode_in_full(sent))


def test_shapes_that_never_repeat_do_not_fill_memory(monkeypatch):
    monkeypatch.setattr(plans, "ENTRIES_MAX", 100)
    known = plans.Plans(Settings())
    numbers = [known.numbers(Names.of([f'{{"{n}":\x01}}']))[0] for n in range(100)]
    assert max(numbers) < 20
    assert known.plans[numbers[-1]]["steps"] == 1


def test_the_scanner_reads_numbers_and_times_to_the_last_bit():
    rng = random.Random(2)
    zones = [timezone(timedelta(minutes=rng.randint(-900, 900))) for _ in range(10_000)]
    moments = [datetime.fromtimestamp(rng.uniform(4e7, NOW), zone) for zone in zones]
    batch = [{"value": number(rng), "ts": moment.isoformat()} for moment in moments]
    sent = messages(("readings.a.b", batch))
    frame = scan(sent)[0][0].frame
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

"""Batches that are out of time order, units, origins, and names that are long as subjects."""

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, Origin
from collective_ai.runtime.names import SUBJECT_BYTES_MAX, series_name
from collective_ai.runtime.protocol.frame_codec import pack, unpack
from collective_ai.runtime.protocol.messages import BACKFILL_HEADER
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.subjects import Subjects
from collective_services.sensor.core import Sensor
from collective_services.sensor.naming.cache import NameCache
from tests.harness.sensor import wire
from tests.harness.sensor.wire import NOW

WIDE_NAME = "温" + "\u3000" * 480
PACKED = Settings().subjects.packed


def in_each_format(name, readings):
    """Readings of one series, as `(ts, value)`, decoded from one message of each format."""
    lines = "\n".join(f"pump {name}={value} {ts:.0f}" for ts, value in readings)
    objects = [{"event_type": name, "value": value, "ts": ts} for ts, value in readings]
    metrics = [{"name": "pump", "fields": {name: value}, "timestamp": ts} for ts, value in readings]
    return [
        wire.decode("readings.pump", objects),
        wire.decode("readings.plant", [{"ts": ts, "pump": {name: x}} for ts, x in readings]),
        *(
            wire.from_source({"subject": "s", "format": format_name}, "s", payload)
            for format_name, payload in {
                "line": lines.encode(),
                "senml": [{"n": name, "t": ts, "v": value} for ts, value in readings],
                "telegraf_json": {"metrics": metrics},
            }.items()
        ),
    ]


def test_a_newest_first_batch_is_put_in_time_order():
    readings = [(NOW, 4), (NOW - 1, 2), (NOW - 1, 3), (NOW - 2, 1)]
    packed = pack(Frame.of([series_name("pump", "flow")], 0, *zip(*readings, strict=True)))[0]
    for decoded in [*in_each_format("flow", readings), wire.decode(PACKED, packed)]:
        assert decoded.frame.value.tolist() == [1, 2, 3, 4]
        assert (np.diff(decoded.frame.position) == 1).all()


def test_readings_are_never_moved_between_messages():
    batches = [[{"value": age, "ts": NOW - age} for age in ages] for ages in ((1, 2), (3, 4))]
    messages = wire.messages(*(("readings.pump.flow", batch) for batch in batches))
    assert Sensor(Settings()).decode(messages).frame.value.tolist() == [2, 1, 4, 3]


def test_a_name_that_is_too_long_as_a_subject_is_refused():
    prediction = {"event_type": WIDE_NAME, "predicted_value": 1, "confidence": 1}
    predicted = wire.decode("predictions.pump", prediction)
    for decoded in [*in_each_format(WIDE_NAME, [(NOW, 1)]), predicted]:
        assert [reject.reason for reject in decoded.rejects] == ["bad_name"]
        assert not len(decoded.frame)


@pytest.mark.parametrize("name", ["🌡" * 500, "a b" * 160])
def test_the_longest_ordinary_names_keep_their_subjects(name):
    assert len(wire.decode("readings.pump", {"event_type": name, "value": 1}).frame) == 1
    assert Subjects.of("gaps", "pump", name) == "gaps.pump." + name.replace(" ", "%20")


@pytest.mark.parametrize("room", ["pump", f"a/{WIDE_NAME}", "/".join("\u3000" * 500)])
def test_a_long_name_that_comes_another_way_still_has_a_subject_of_its_own(room):
    subjects = {Subjects.of("gaps", room, WIDE_NAME + end) for end in "ab"}
    assert len(subjects) == 2
    assert all(len(each.encode()) <= len("gaps.") + SUBJECT_BYTES_MAX for each in subjects)


def test_a_unit_is_cut_at_32_characters():
    messages = wire.messages(("readings.pump.heat", {"value": 1, "unit": "µ" * 40}))
    assert unpack(pack(Sensor(Settings()).decode(messages).frame)[0]).unit(0) == "µ" * 32


def test_units_and_origins_stay_with_their_readings():
    payloads = [{"value": 1}, {"value": 2, "unit": "C"}, {"value": 3, "unit": "°F"}]
    messages = wire.messages(*(("readings.pump.heat", each) for each in payloads))
    messages.headers[1] = {BACKFILL_HEADER: "true"}
    messages.arrivals[0] -= 10
    frame = unpack(pack(Sensor(Settings(), history_until=NOW - 5).decode(messages).frame)[0])
    assert [frame.unit(row) for row in range(3)] == [None, "C", "°F"]
    assert frame.origin.tolist() == [Origin.STREAM_HISTORY, Origin.BACKFILL, Origin.ORDINARY]


def test_a_cache_that_is_too_small_still_hits_and_follows_new_series():
    computed = []
    cache = NameCache(computed.append, size_max=90)

    def misses(series):
        computed.clear()
        for key in series:
            cache[key]
        return len(computed)

    assert [misses(range(100)) for _ in range(3)] == [100, 10, 10]
    assert [misses(range(100, 150)) for _ in range(25)][-1] == 0
    assert len(cache) <= 90

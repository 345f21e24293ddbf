"""Every shape of reading and prediction, and every refusal."""

import json
import math

import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.frame_codec import pack
from collective_ai.runtime.settings import Settings
from collective_services.sensor import limits
from collective_services.sensor.core import Sensor
from tests.harness.sensor.wire import NOW, decode, messages, reasons, row_kinds, rows

TEMPERATURE = "readings.plant.pump.temperature"
PREDICTED = "predictions.plant.pump.temperature"


@pytest.mark.parametrize(
    ("subject", "payload"),
    [
        (TEMPERATURE, b"61.2"),
        (TEMPERATURE, b" +61.2\r\n"),
        (TEMPERATURE, "61.2"),
        (TEMPERATURE, b'\xef\xbb\xbf{"value": 61.2}'),
        (TEMPERATURE, {"value": 61.2, "event_type": "temperature"}),
        (TEMPERATURE, [{"value": 61.2, "quality": "Good"}]),
        ("readings.plant.pump", {"value": 61.2, "event_type": "temperature"}),
        ("readings.plant.pump", {"temperature": 61.2, "pressure": None}),
        ("readings.plant.pump", {"temperature": {"value": 61.2}}),
        ("readings.plant", {"pump": {"temperature": 61.2}}),
        ("readings.plant", {"room": "pump", "temperature": 61.2}),
        ("readings.plant", [{"room": "pump", "event_type": "temperature", "value": 61.2}]),
    ],
)
def test_each_form_names_the_same_reading(subject, payload):
    decoded = decode(subject, payload)
    assert rows(decoded) == [("plant/pump", "temperature", 61.2)]
    assert (decoded.frame.ts[0], decoded.rejects) == (NOW, [])


@pytest.mark.parametrize(
    ("payload", "state"),
    [(b"ON", "ON"), (b"false", False), ("run, ok", "run, ok"), ([1, "a", True], [1, "a", True])],
)
def test_states(payload, state):
    assert rows(decode(TEMPERATURE, payload)) == [("plant/pump", "temperature", state)]


def test_not_finite_numbers_cost_their_batch_nothing():
    payload = {"a": math.nan, "b": -math.inf, "note": 'say "NaN" \\', "d": 1}
    a, b, note, d = (value for *_, value in rows(decode("readings.plant", payload)))
    assert math.isnan(a)
    assert (b, note, d) == (-math.inf, payload["note"], 1)


def test_unit_quality_and_other_keys():
    decoded = decode(TEMPERATURE, {"value": 5, "unit": "°C", "quality": "bad", "id": 1, "x": {}})
    assert row_kinds(decoded) == ["INVALID"]
    assert decoded.frame.series_units() == {series_name("plant/pump", "temperature"): "°C"}
    assert decoded.skipped == {"ignored_key": 2}


@pytest.mark.parametrize("key", ["ts", "Time", "TIMESTAMP"])
@pytest.mark.parametrize(
    "time",
    [
        *(1772351000 * 1000**power for power in range(4)),
        "1772351000",
        "2026-03-01T07:43:20Z",
        "2026-03-01 07:43:20",
        "2026-03-01T13:13:20.000+05:30",
        "20260301T024320-0500",
    ],
)
def test_times(key, time):
    assert decode(TEMPERATURE, {"value": 1, key: time}).frame.ts.tolist() == [1772351000]


def test_a_room_names_its_time_key_and_timezone():
    rooms = {"plant": {"timezone": "Europe/Berlin", "time_key": "Zeit"}}
    for key in ("Zeit", "ts"):
        decoded = decode("readings.plant.pump", {key: "2026-03-01T08:00:00", "a": 1}, rooms=rooms)
        assert (rows(decoded), decoded.frame.ts[0]) == ([("plant/pump", "a", 1)], NOW - 3600)


def test_a_nested_object_inherits_the_time_unless_it_has_its_own():
    payload = {"ts": NOW - 9, "a": {"x": 1}, "b": {"value": 2, "ts": NOW - 5}}
    assert decode("readings.plant", payload).frame.ts.tolist() == [NOW - 9, NOW - 5]


def test_a_mode_goes_before_the_readings_taken_with_it():
    batch = [{"load": n, "product": "A", "ts": NOW - 2 + n} for n in (1, 2)]
    decoded = decode("readings.plant", batch, rooms={"plant": {"mode_from": "product"}})
    assert [value for *_, value in rows(decoded)] == ["A", 1, "A", 2]


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


@pytest.mark.parametrize(
    ("subject", "payload", "reason"),
    [
        (TEMPERATURE, b"", "malformed"),
        (TEMPERATURE, b"61,2", "malformed"),
        (TEMPERATURE, b"\xff\xfe", "malformed"),
        (TEMPERATURE, b'{"value": 1', "malformed"),
        (TEMPERATURE, {"value": {"a": 1}}, "bad_value"),
        (TEMPERATURE, [[1]], "bad_value"),
        (TEMPERATURE, "x" * 2000, "too_large"),
        (TEMPERATURE, b"1" + b" " * limits.MESSAGE_BYTES_MAX, "too_large"),
        (TEMPERATURE, nested(20), "too_deep"),
        (TEMPERATURE, nested(100_000), "too_deep"),
        (TEMPERATURE, {"value": 1, "ts": "yesterday"}, "bad_time"),
        (TEMPERATURE, {"value": 1, "ts": "2026-02-29T00:00:00Z"}, "bad_time"),
        (TEMPERATURE, {"value": 1, "ts": math.nan}, "bad_time"),
        (TEMPERATURE, {"value": 1, "ts": NOW + 367 * 86_400}, "future"),
        (TEMPERATURE, {"value": 1, "ts": 86_400}, "too_old"),
        (TEMPERATURE, {"value": 1, "event_type": "x" * 600}, "bad_name"),
        (TEMPERATURE, {"value": 1, "event_type": "a\x1fb"}, "bad_name"),
        ("readings.plant.*", 1, "bad_name"),
        ("readings.plant%1Fx.a", 1, "bad_name"),
        ("readings.temperature", 1, "no_room"),
        (PREDICTED, 42, "bad_prediction"),
        (PREDICTED, {"confidence": 1}, "bad_prediction"),
        (PREDICTED, {"predicted_value": 1, "confidence": 1.5}, "bad_prediction"),
        (PREDICTED, {"predicted_value": 1, "confidence": 1, "tolerance": 2}, "bad_prediction"),
        (
            PREDICTED,
            {"predicted_value": 1, "confidence": 1, "horizon_seconds": 0},
            "bad_prediction",
        ),
        (PREDICTED, {"predicted_value": 1}, "bad_prediction"),
        (PREDICTED, {"probability": 1.1}, "bad_prediction"),
        (PREDICTED, {"lower": 2, "upper": 1, "confidence": 1}, "bad_prediction"),
        (PREDICTED, {"lower": "NaN", "confidence": 1}, "bad_prediction"),
        (PREDICTED, {"probability": 1, "due": 60}, "bad_prediction"),
        (PREDICTED, {"probability": 1, "due": "soon"}, "bad_time"),
        (PREDICTED, {"probability": 1, "predictor": "x" * 257}, "bad_prediction"),
        (PREDICTED, {"predicted_value": math.inf, "confidence": 1}, "bad_prediction"),
        (PREDICTED, b'{"predicted_value":1,"confidence":1,"context":%s}' % nested(300), "too_deep"),
        ("collective.input.commands", {"room": "a"}, "malformed"),
        ("collective.input.packed", b"CF" + bytes(40), "malformed"),
        ("collective.input.packed", pack(Frame.of(["a\x1fb" * 999], 0, NOW, 1))[0], "malformed"),
        ("collective.input.relayed.gone.a.b", 1, "unknown_subject"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_refusal_names_its_cause_and_stops_nothing(subject, payload, reason):
    sent = messages((TEMPERATURE, 1), (subject, payload), (TEMPERATURE, 2))
    decoded = Sensor(Settings()).decode(sent)
    assert [value for *_, value in rows(decoded)] == [1, 2]
    (reject,) = (json.loads(reject.to_json()) for reject in decoded.rejects)
    assert (reject["reason"], reject["subject"], reject["sequence"]) == (reason, subject, 2)
    assert reject["payload"] == sent.payloads[1][:256].decode(errors="replace")


def test_a_batch_keeps_its_good_rows():
    batch = [{"a": 1}, 7, {"a": 2, "ts": 5}, {"a": 3, "b": [{}]}, {"a": 4, "ts": 6}]
    decoded = decode("readings.plant", batch)
    assert rows(decoded) == [("plant", "a", 1), ("plant", "a", 3)]
    counts = {reject.reason: reject.count for reject in decoded.rejects}
    assert counts == {"malformed": 1, "too_old": 2, "bad_value": 1}
    assert decoded.rejects[1].detail.startswith("item 2: ")


def test_readings_past_the_limit_of_a_message_are_refused():
    decoded = decode("readings.plant", [{"a": 1}] * (limits.ROWS_MAX + 3))
    assert (len(decoded.frame), decoded.rejects[0].count) == (limits.ROWS_MAX, 3)


@pytest.mark.parametrize("root", ["readings", "predictions"])
@pytest.mark.parametrize("room", ["../other", "/other", "a/../../other", "other", "other\x1fx", ""])
@pytest.mark.parametrize("event_type", [None, "mine", "x", "../other"])
def test_a_payload_cannot_leave_its_subject(root, room, event_type):
    fields = {"room": room, "event_type": event_type, "value": 1}
    decoded = decode(f"{root}.mine", fields | {"predicted_value": 1, "confidence": 1})
    assert len(decoded.frame) + len(decoded.rejects) == 1
    for found, *_ in rows(decoded):
        assert found in ("mine", "mine/other")


def test_a_prediction():
    sent = {"predicted_value": "42", "confidence": 0.9, "abs_tolerance": 2, "context": {"a": [1]}}
    decoded = decode(PREDICTED, sent | {"ts": NOW - 5})
    literal = sent | {"predicted_value": 42, "horizon_seconds": 60}
    assert rows(decoded) == [("plant/pump", "temperature", literal)]
    assert (row_kinds(decoded), decoded.frame.ts[0]) == (["PREDICTION"], NOW - 5)


def test_a_curve_is_several_times_of_one_predictor_and_series():
    point = {"predicted_value": 1, "confidence": 0.8, "due": NOW + 60}
    others = [{"due": NOW + 120}, {"predictor": "b"}, {"event_type": "flow"}, {"due": None}]
    literals = rows(decode(PREDICTED, [point] + [point | each for each in others]))
    assert ["in_curve" in literal for *_, literal in literals] == [True, True, False, False, False]


def test_a_curve_a_probability_and_a_withdrawal():
    point = {"lower": 1, "upper": 3, "confidence": 0.8, "due": 1000 * (NOW + 60), "page": False}
    sent = [point, {"probability": 0.25, "prediction_id": 7}, {"withdraw": True, "predictor": "a"}]
    implied = {"predicted_value": 2, "due": NOW + 60, "ts": NOW, "in_curve": True}
    event = {"probability": 0.25, "prediction_id": "7", "predicted_value": True, "confidence": 0.75}
    assert [literal for *_, literal in rows(decode(PREDICTED, sent))] == [
        point | implied | {"horizon_seconds": 60},
        event | {"horizon_seconds": 60},
        sent[2],
    ]


def test_rows_of_every_kind_come_out_in_the_order_of_the_stream():
    (packed,) = pack(Frame.of([series_name("plant", "p")], 0, NOW, [3, 4]))
    command = {"command": "retire", "issued_at": NOW}
    sent = messages(
        ("site.readings.plant", {"a": 1, "b": 2}),
        ("site.collective.input.packed", packed),
        ("site.collective.input.commands", {"room": "plant", "event_type": "", "literal": command}),
        ("site.readings.plant.caf%C3%A9", 5),
        ("site.readings.plant.a", 6),
        first=7,
    )
    decoded = Sensor(Settings(prefix="site")).decode(sent)
    assert [value for *_, value in rows(decoded)] == [1, 2, 3, 4, command, 5, 6]
    assert rows(decoded)[5] == ("plant", "café", 5)
    positions = [divmod(position, 1 << ROW_BITS) for position in decoded.frame.position]
    assert positions == [(7, 0), (7, 1), (8, 0), (8, 1), (9, 0), (10, 0), (11, 0)]
    assert reasons(decoded) == []


def test_filler_that_an_earlier_release_left_in_the_input_is_skipped():
    filler = [("collective.input.filler", payload) for payload in (bytes(2**20), b"")]
    decoded = Sensor(Settings()).decode(messages(*filler, (TEMPERATURE, b"61.2")))
    assert (len(decoded.frame), reasons(decoded)) == (1, [])


def test_two_slashes_in_a_subject_are_a_dot_only_from_mqtt():
    batch = messages(*[("readings.10//0//0//7.pm2//5", b"1")] * 2)
    batch.headers[0] = {"Nmqtt-Pub": "0"}
    assert [row[:2] for row in rows(Sensor(Settings()).decode(batch))] == [
        ("10.0.0.7", "pm2.5"),
        ("10%2F%2F0%2F%2F0%2F%2F7", "pm2//5"),
    ]

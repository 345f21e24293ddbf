"""Room rules that come through the log."""

import random

import pytest

from collective_ai.runtime.frames.frame import FrameBuilder, RowKind
from collective_ai.runtime.live_rooms import (
    LiveRooms,
    decode_rooms,
    encode_rooms,
    keys_needing_restart,
)
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.predictor.core import Predictor

START = 1_767_571_200.0


def rules(**rooms):
    return Settings(rooms=rooms).rooms


def set_rooms(issued_at, rooms):
    return {"command": "set_rooms", "issued_at": issued_at, "rooms": encode_rooms(rules(**rooms))}


def gap_seconds(frame, cuts, kind="limit"):
    """The seconds of the gaps of a kind, with a restart from saved state at each cut."""
    predictor, comparator, events = Predictor(Settings()), Comparator(Settings()), []
    for start, end in zip([0, *cuts], [*cuts, len(frame)], strict=True):
        events += comparator.step(predictor.step(frame.select(slice(start, end))))
        predictor = Predictor(Settings(), predictor.save())
        comparator = Comparator(Settings(), comparator.save())
    return [e["time"] - START for e in events if e["type"] == "gap" and e["gap"]["kind"] == kind]


def test_rules_and_labels_hold_from_their_place_in_the_log_however_it_is_cut():
    log = FrameBuilder()
    changes = {20: {'{job="api"}': {"upper_limit": 5}}, 60: {}, 80: {"api": {"upper_limit": 5}}}
    for second in range(100):
        if second in changes:
            command = set_rooms(START + second, changes[second])
            log.add(series_name(""), START + second, command, RowKind.COMMAND)
        label_text = '{"job":0}' if second >= 30 else ""
        log.add(series_name("api", "load"), START + second, 10.0, label_text=label_text)
    frame, draw = log.build(), random.Random(1)

    whole = gap_seconds(frame, [])

    assert whole == [30, 80]
    for _ in range(5):
        assert gap_seconds(frame, sorted(draw.sample(range(1, len(frame)), 6))) == whole


def test_a_file_that_was_read_later_wins_over_stored_rules(tmp_path):
    (file := tmp_path / "collective.toml").write_text("[rooms.a]\nupper_limit = 1")
    started = Settings.load(file)
    running = LiveRooms(started, None)
    assert running.apply(set_rooms(started.origin.read_at + 1e-6, {"b": {"upper_limit": 2}}))

    assert list(LiveRooms(started, running.save()).settings.rooms) == ["b"]
    assert list(LiveRooms(Settings.load(file), running.save()).settings.rooms) == ["a"]
    assert list(started.rooms) == ["a"]


def test_every_kind_of_value_survives_the_log():
    off_when = [{"field": "on", "equals": [False, "idle", 0]}, {"between": ["22:00", "06:00"]}]
    given = {"off_when": [*off_when, {"dates": ["2026-12-25"]}], "invalid_values": [1, True, "1"]}
    given |= {"labels": {"team": "db"}, "runbook_url": "https://a.example/b", "priority": "normal"}
    rooms = rules(z=given, a={"silent_after_seconds": "never"})
    decoded = decode_rooms(encode_rooms(rooms))
    assert list(decoded.items()) == list(rooms.items())
    assert decoded["z"].model_fields_set == given.keys()
    assert encode_rooms(decoded) == encode_rooms(rooms)


@pytest.mark.parametrize(
    ("rule", "keys"),
    [
        ({"timezone": "Europe/Berlin", "upper_limit": 3}, []),
        ({"timezone": "Europe/Paris"}, ["timezone"]),
        ({"off_when": {"field": "on", "equals": 0}}, ["off_when.field", "timezone"]),
    ],
)
def test_what_the_sensor_reads_needs_a_restart(rule, keys):
    assert keys_needing_restart(rules(a={"timezone": "Europe/Berlin"}), rules(a=rule)) == keys


def test_a_tuning_holds_from_its_place_in_the_log_and_through_a_restart():
    def gaps(sensitivity):
        log, draw = FrameBuilder(), random.Random(1)
        for second in range(1000):
            if second == 700:
                change = {"room": "api", "priority": None, "sensitivity": sensitivity}
                log.add(
                    series_name(""), START + second, {"command": "tune"} | change, RowKind.COMMAND
                )
            log.add(
                series_name("api", "load"), START + second, draw.gauss(20 * (second % 200 == 0))
            )
        return gap_seconds(log.build(), [750], "deviation")

    assert gaps(None)[-2:] == [600, 800]
    assert gaps(0.05) == gaps(None)[:-1]

"""Whatever tells a long table's rows apart names its series, and a state does not."""

import json
import random

import pytest

from collective_services.tools.replay.files.columns import survey
from collective_services.tools.replay.recording import RecordingError

T0 = 1773325800
LEVELS = {"north": 20, "south": 50, "roof": 80}


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def readings(offsets=(0, 0, 0), jitter=0, names=tuple(LEVELS), count=30):
    rng = random.Random(1)
    return [
        (T0 + 60 * step + offset + rng.randint(0, jitter), name, round(rng.gauss(level, 1), 3))
        for name, level, offset in zip(names, LEVELS.values(), offsets, strict=True)
        for step in range(count)
    ]


def by_name(rows, spelling):
    found = {}
    for ts, name, value in sorted(rows):
        found.setdefault(spelling.format(name), []).append((ts, value))
    return found


ORDERS = {
    "one series after another": list,
    "by time": sorted,
    "newest first": lambda rows: sorted(rows, reverse=True),
    "shuffled": lambda rows: random.Random(2).sample(rows, len(rows)),
}
CLOCKS = {
    "the same times": {},
    "a second apart": {"offsets": (0, 1, 2)},
    "evenly spread": {"offsets": (0, 20, 40)},
    "at random": {"jitter": 59},
}


@pytest.mark.parametrize("clocks", CLOCKS)
@pytest.mark.parametrize("order", ORDERS)
def test_a_column_of_any_name_tells_series_apart(read, order, clocks):
    rows = readings(**CLOCKS[clocks])
    found = read(table("ts,wo,temp", ORDERS[order](rows)))
    assert found.series == by_name(rows, "{}/temp")
    assert "told apart by 'wo'" in found.notes


@pytest.mark.parametrize("offsets", [(0, 0, 0), (0, 1, 2)])
@pytest.mark.parametrize("order", [list, sorted])
def test_numbers_tell_series_apart(read, order, offsets):
    rows = readings(offsets, names=(3, 4, 17))
    assert read(table("ts,slot,temp", order(rows))).series == by_name(rows, "slot={}/temp")


def test_beside_a_column_that_names_nothing_the_key_is_the_event_type(read):
    rows = readings((0, 1, 2))
    assert read(table("ts,entity_id,state", rows)).series == by_name(rows, "{}")


def test_several_keys_nest_and_what_describes_a_series_is_left_out(read):
    rows = [
        (T0 + step, "eu", host, f"rack of {host}", disk, step + len(disk), 7)
        for step in range(5)
        for host in ("a", "b")
        for disk in ("/", "/var", "")
    ]
    found = read(table("ts,region,box,place,disk,used,errors", rows))
    assert set(found.series) == {
        f"{host}/{disk}/{field}"
        for host in ("a", "b")
        for disk in ("%2F", "%2Fvar", "disk=")
        for field in ("used", "errors")
    }
    assert found.series["b/%2Fvar/used"] == [(T0 + step, step + 4) for step in range(5)]
    assert "left out: 'region', 'place'" in found.notes


@pytest.mark.parametrize("key", ["line", "unit"])
def test_a_key_is_found_beside_named_columns(read, key):
    rows = [(T0 + n, tag, line, n) for n in range(4) for line in "AB" for tag in ("p", "q")]
    assert set(read(table(f"ts,tag,{key},value", rows)).series) == {"A/p", "A/q", "B/p", "B/q"}


def test_rows_that_are_there_twice_do_not_hide_the_key(read):
    rows = readings(names=(0, 1, 2))
    assert read(table("ts,cpu,busy", rows * 2)).series == by_name(rows * 2, "cpu={}/busy")


def test_a_series_that_begins_late_in_a_long_file_is_found(read, monkeypatch):
    monkeypatch.setattr(survey, "SURVEY_ROWS", 100)
    rows = [(T0 + n, "old", 1.5) for n in range(5000)]
    rows += [(T0 + n, "new", 9.5) for n in range(4900, 5000)]
    assert read(table("ts,wo,v", sorted(rows))).series == by_name(rows, "{}/v")


def test_json_lines_have_keys_too(read):
    rows = readings()
    lines = (json.dumps({"ts": ts, "tags": {"wo": name}, "temp": v}) for ts, name, v in rows)
    assert read("\n".join(lines), "data.jsonl").series == by_name(rows, "{}/temp")


def wide_rows(cell, time=lambda n: 60 * n):
    rng = random.Random(3)
    return [(T0 + time(n), cell(n, rng), round(rng.gauss(5, 1), 3)) for n in range(300)]


NOT_KEYS = {
    "a state that lasts": wide_rows(lambda n, _: "AB"[n // 40 % 2]),
    "a state that flickers": wide_rows(lambda _, rng: rng.choice("ABC")),
    "a switch on a duty cycle": wide_rows(lambda n, _: n % 2, lambda n: 60 * n + n % 2 * 50),
    "a count, on a coarse clock": wide_rows(lambda _, rng: rng.randrange(4), lambda n: n // 5),
    "a state, on a coarse clock": wide_rows(lambda _, rng: rng.choice("AB"), lambda n: n // 5),
    "an hour that comes twice": wide_rows(
        lambda n, _: "AB"[n // 70 % 2], lambda n: n - n // 150 * 9
    ),
}


@pytest.mark.parametrize("what", NOT_KEYS)
def test_a_reading_is_not_taken_for_a_key(read, what):
    found = read(table("ts,x,flow", NOT_KEYS[what]))
    assert {name: len(rows) for name, rows in found.series.items()} == {"x": 300, "flow": 300}


def test_what_may_be_either_is_refused_and_each_option_cures_it(read):
    names = random.Random(4).choices(list(LEVELS), k=90)
    rows = [(T0 + 60 * n, name, LEVELS[name] + n / 100) for n, name in enumerate(names)]
    content = table("ts,wo,temp", rows)
    with pytest.raises(RecordingError, match=r"--room-column 'wo'.*--no-split"):
        read(content)
    assert read(content, room_column=("wo",)).series == by_name(rows, "{}/temp")
    assert set(read(content, no_split=True).series) == {"wo", "temp"}


def test_numbers_that_may_be_addresses_are_not_merged(read):
    rows = sorted(readings(jitter=59, names=(3, 4, 17)))
    with pytest.raises(RecordingError, match="--room-column 'addr'"):
        read(table("ts,addr,temp", rows))
    assert read(table("ts,addr,temp", rows), room_column=("addr",)).series == by_name(
        rows, "{}/temp"
    )


@pytest.mark.parametrize("header", ["sensor", "signal", "index"])
def test_numbers_under_the_name_of_a_source_may_be_its_readings(read, header):
    rows = wide_rows(lambda _, rng: rng.randrange(60, 66))
    assert set(read(table(f"ts,{header},flow", rows)).series) == {header, "flow"}


def test_a_rare_word_that_marks_spikes_does_not_take_turns(read):
    rows = [(T0 + n, "B" if n % 50 == 7 else "A", n % 3 + 0.5) for n in range(300)]
    assert set(read(table("ts,x,value", rows)).series) == {"x", "value"}


def test_numbered_sensors_beside_a_value_are_series(read):
    rows = sorted((ts, name, 1.5) for ts, name, _ in readings(jitter=59, names=(1, 2, 3)))
    assert read(table("ts,sensor,value", rows)).series == by_name(rows, "sensor={}/value")


def test_a_serial_number_in_the_first_row_is_no_key(read):
    rows = wide_rows(lambda n, _: "" if n else 7)
    assert len(read(table("ts,Serial Number,flow", rows)).series["flow"]) == 300


def test_one_series_after_another_may_be_a_state_and_is_pointed_out(read):
    assert "--room-column 'wo'" in read(table("ts,wo,value", readings((0, 9000, 18000)))).notes


def test_a_mode_is_never_a_key(read):
    content = table("ts,wo,temp", readings((0, 1, 2)))
    assert set(read(content, rooms={"r": {"mode_from": "wo"}}).series) == {"wo", "temp"}


def test_times_that_repeat_with_nothing_to_tell_them_apart_are_told_of(read):
    found = read(table("ts,temp", [(ts, value) for ts, _, value in readings()]))
    assert "60 rows repeat a time" in found.notes

"""Files as people save them give the clean file's readings, or an error that names the cure."""

import gzip
import json
import math
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pytest

from collective_ai.runtime.frames.frame import RowKind
from collective_services.tools.replay.files import reader
from collective_services.tools.replay.recording import RecordingError

TIMES = [datetime(2026, 3, 12, 14, 30, tzinfo=UTC) + timedelta(days=day) for day in range(3)]
T0, T1, T2 = (time.timestamp() for time in TIMES)
CLEAN = """time,flow,state
2026-03-12 14:30:00,1500.5,idle
2026-03-13 14:30:00,-2.25,idle
2026-03-14 14:30:00,7,running
"""
READINGS = [
    ("r/flow", T0, 1500.5),
    ("r/state", T0, "idle"),
    ("r/flow", T1, -2.25),
    ("r/state", T1, "idle"),
    ("r/flow", T2, 7),
    ("r/state", T2, "running"),
]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def column_of_times(cells):
    return "when;value\n" + "".join(f"{cell};{index}\n" for index, cell in enumerate(cells))


SAVED_AGAIN = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1500", "1.500"),
    "thousands spaces": GERMAN.replace("1500", "1\u202f500").replace("-2,", "−2,"),
    "thousands commas": CLEAN.replace("1500.5", '"1,500.5"'),
    "title": "Pump report\n\nDate:,2026-04-01\n" + CLEAN,
    "blank first lines": "\n\n" + CLEAN,
    "units and total": CLEAN.replace("state\n", "state\n,l/min,-\n") + ",,\nTotal,1505.25,\n",
    "unit in header": CLEAN.replace("flow", '"flow\n(m³/h)"'),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "date and time apart": CLEAN.replace("time", "Date,Time").replace(" 14", ",14"),
    "newest first": "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]),
    "percent": GERMAN.replace("1500,5", "1500,5 %").replace("-2,25", "-2,25%"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_a_file_saved_another_way_reads_the_same(read, how):
    assert read(SAVED_AGAIN[how]).rows == READINGS


@pytest.mark.parametrize(
    "spell",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y, %H:%M:%S",
        "%d-%b-%y %H:%M:%S.000",
        "%B %d, %Y %H:%M",
        "%Y/%m/%d %I:%M %p",
        "%Y-%m-%dT16:%M:%S+02:00",
        "%Y-%m-%d 09:%M:%S,000 -0500",
        "%Y-%m-%d 15:%M:%S CET",
        "%Y-%m-%dT16:%M+02",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y%m%d%H%M%S",
        lambda time: f"{time.timestamp():.0f}",
        lambda time: f"{time.timestamp():.0f}000",
        lambda time: f"{time.timestamp():.0f}000000000",
    ],
)
def test_spellings_of_time(read, spell):
    cells = [spell(time) if callable(spell) else time.strftime(spell) for time in TIMES]
    content = column_of_times(cells).replace("when", "Timestamp (UTC)")
    assert read(content).times == [T0, T1, T2]


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        ("t,v\n03/12/2026 14:30,1\n", "--time-format day-first", {"time_format": "month-first"}, 1),
        ("time,v\n46093.6041666667,1\n", "spreadsheet", {"time_format": "spreadsheet"}, 1),
        ("t,v\n26/03/12 14:30,1\n26/03/13,2\n", "year-first", {"time_format": "year-first"}, 1),
        ("time,v\n14h30 2026.071,1\n", "pattern", {"time_format": "%Hh%M %Y.%j"}, 1),
        (f'time,v\n{T0},"1,500"\n', "--decimal", {"decimal": "."}, 1500),
        (f"time;v\n{T0};1.500\n", "--decimal", {"decimal": ","}, 1500),
        (f"at,v\n{T0},1\n", "--time-column", {"time_column": ("at",)}, 1),
        (f"time v\n{T0} 1\n", "--delimiter", {"delimiter": " "}, 1),
        (f"time,ť\n{T0},1\n".encode("cp1250"), "--encoding", {"encoding": "cp1250"}, 1),
    ],
)
def test_what_is_in_doubt_names_the_option_that_settles_it(read, content, message, options, first):
    with pytest.raises(RecordingError, match=message):
        read(content)
    assert read(content, **options).rows[0][1:] == (T0, first)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (None, "No such file"),
        ("time,flow\n", "no rows"),
        (f"ts,event_type,value\n{T0},,1\n", "no series has a usable name"),
        (CLEAN.replace("state", "flow"), "2 columns are called 'flow'"),
        (CLEAN.replace("1500.5", "1,500.5"), "more cells than the header"),
        (GERMAN.replace(";7;", ";7.5;"), "'7.5' is not a number with ','"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged"),
        (CLEAN.replace("-2.25,idle", '-2.25,"idle'), "quote"),
        ("ts,v\n" + f"{T0},1\n" * 5000 + f'{T1},"2\n{T2},3\n', "quote"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_says_why(read, content, message):
    with pytest.raises(RecordingError, match=message):
        read(content)


def test_a_code_page_is_taken_for_windows_1252_and_told_of(read):
    found = read(gzip.compress(f"ts,Débit (m³/h)\n{T0},45%\n".encode("cp1252")))
    assert (found.rows, list(found.frame.series_units().values())) == (
        [("r/Débit", T0, 45)],
        ["m³/h"],
    )
    assert "--encoding" in found.notes


def test_json_keys_that_differ_only_in_case_are_not_lost_in_silence(read):
    with pytest.raises(RecordingError, match="'p' differs from another only in case"):
        read(json.dumps({"ts": T0, "P": 1, "p": 2}), "data.jsonl")
    assert read(json.dumps({"ts": T0, "P": 1, "p_1": 2}), "data.jsonl").values == [1, 2]


def test_a_date_far_down_the_file_settles_the_order(read):
    cells = [f"01/02/2026 {minute // 60}:{minute % 60:02}" for minute in range(900)]
    times = read(column_of_times([*cells, "13/02/2026"])).times
    assert times[0] == datetime(2026, 2, 1, tzinfo=UTC).timestamp()


def test_missing_numbers_are_skipped_and_other_text_is_told_of(read):
    cells = [
        ("1", "None"),
        ("", "TRUE"),
        ("n/a", "[1]"),
        ("#DIV/0!", " "),
        ("inf", ""),
        ("ca. 3", ""),
    ]
    found = read("ts,a,b\n" + "".join(f"{T0 + n},{a},{b}\n" for n, (a, b) in enumerate(cells)))
    assert found.values == [1, "None", True, [1], math.inf, "ca. 3"]
    assert "r/a: 1 cells are read as states, not numbers, such as 'ca. 3'" in found.notes


def test_a_long_file_is_sorted_and_equal_times_keep_their_order(read, monkeypatch):
    monkeypatch.setattr(reader, "FRAME_ROWS", 2)
    found = read(f"""ts,Room,Event Type,value,unit,quality,comment
{T1},line/pump,flow,3,l/s,Good,
{T1},line/pump,flow,2,l/s,Bad,hm
{T0},,it's "on",true,,,
{T1},../other,flow,1,,,
{T1}, line/pump ,flow,1,l/s,,
""")
    flow = "r/line/pump/flow"
    assert found.rows == [('r/it\'s "on"', T0, True), (flow, T1, 3), (flow, T1, 2), (flow, T1, 1)]
    assert found.frame.row_kind.tolist() == [
        RowKind.STATE,
        RowKind.NUMBER,
        RowKind.INVALID,
        RowKind.NUMBER,
    ]
    assert found.frame.series_units() == {"r/line/pump\x1fflow": "l/s"}
    assert "'comment'" in found.notes
    assert "'r/../other'" in found.notes


def test_two_spellings_of_one_word_are_pointed_out(read):
    assert "'r/state = Idle.' and 'r/state = idle'" in read(CLEAN.replace("idle", "Idle.", 1)).notes
    assert "two series" in read(f"ts,tag,value\n{T0},flow,1\n{T1},FLOW,1\n").notes


def test_a_duration_called_time_is_a_value(read):
    assert read("Date,time (ms)\n2026-03-12 14:30,45\n").rows == [("r/time", T0, 45)]


def test_brackets_hold_a_unit_unless_they_tell_columns_apart(read):
    frame = read(f"ts,Température [°C],cpu (user),cpu (system),axis[1]\n{T0},1,2,3,4\n").frame
    assert [name[2:] for name in frame.names] == [
        "Température",
        "cpu (user)",
        "cpu (system)",
        "axis[1]",
    ]
    assert frame.series_units() == {"r\x1fTempérature": "°C"}


def test_a_mode_comes_before_the_readings_beside_it(read):
    assert read(CLEAN, rooms={"r": {"mode_from": "state"}}).values[:2] == ["idle", 1500.5]


def test_local_time_runs_on_through_the_hour_that_comes_twice(read):
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00", "02:30Z"]
    content = column_of_times(f"2026-10-25 {clock}" for clock in clocks)
    found = read(content, timezone="Europe/Berlin")
    assert found.times[0] == datetime(2026, 10, 24, 23, 30, tzinfo=UTC).timestamp()
    assert (set(np.diff(found.times)), found.values) == ({1800}, list(range(7)))


def test_each_room_has_its_own_timezone(read):
    content = "ts,room,v\n2026-03-12 15:30,berlin,1\n2026-03-12 14:30,london,2\n"
    assert read(content, rooms={"r.berlin": {"timezone": "Europe/Berlin"}}).times == [T0, T0]


def test_json_lines_read_as_they_would_on_the_wire(read):
    lines = [
        {"ts": "2026-03-12T16:30:00+02:00", "on": True, "pump": {"rpm": "12", "bar": {"value": 2}}},
        {"ts": T1 * 1000, "on": None, "late key": [1, "a"], "pump": {"rpm": math.inf}},
    ]
    assert read("\n".join(map(json.dumps, lines)), "data.jsonl").rows == [
        ("r/on", T0, True),
        ("r/pump/rpm", T0, 12),
        ("r/pump/bar", T0, 2),
        ("r/pump/rpm", T1, math.inf),
        ("r/late key", T1, [1, "a"]),
    ]


@pytest.mark.parametrize("time_type", ["TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMPTZ", "VARCHAR"])
def test_parquet(read, tmp_path, time_type):
    (tmp_path / "clean.csv").write_text(CLEAN)
    duckdb.connect().execute(f"""SET timezone = 'UTC';
        COPY (SELECT time::{time_type} AS seen, flow, state FROM '{tmp_path}/clean.csv')
        TO '{tmp_path}/data.parquet'""")
    assert read(None, "data.parquet").rows == READINGS
    zipped = gzip.compress((tmp_path / "data.parquet").read_bytes())
    assert read(zipped, "data.parquet.gz", timezone="Etc/GMT-1").times[0] == T0 - (
        0 if time_type == "TIMESTAMPTZ" else 3600
    )


def test_a_file_name_is_not_a_pattern_or_a_query(read):
    read(CLEAN.replace("idle", "other"), "it's 1.csv")
    assert read(CLEAN, "it's [1].csv").rows == READINGS

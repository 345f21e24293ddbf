"""Formats on NATS subjects, and how sources name their series."""

import pytest
from pydantic import ValidationError

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import NamingSettings, SourceSettings
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.retained import RetainedFilter
from tests.harness.sensor.wire import NOW, from_source, reasons, row_kinds, rows

LINE = {"subject": "telegraf", "format": "line"}


def test_line_protocol():
    decoded = from_source(
        LINE,
        "telegraf",
        b"# a comment\r\n\n"
        b'my\\ pump,site=hall\\ 2,host=gw temp=61.2,r\\=pm=1480i,on=T,state="a, \\"b\\"\nc" '
        b"1760000000000000000\r\n"
        b"no fields\n"
        b"cpu idle=x\n"
        b"cpu idle=7u",
    )
    room = "gw/my pump/site=hall 2"
    assert rows(decoded) == [
        (room, "temp", 61.2),
        (room, "r=pm", 1480),
        (room, "on", True),
        (room, "state", 'a, "b"\nc'),
        ("cpu", "idle", 7),
    ]
    assert decoded.frame.ts.tolist() == [1760000000] * 4 + [NOW]
    assert reasons(decoded) == ["malformed", "bad_value"]
    assert decoded.rejects[0].subject == "telegraf"


def test_telegraf_json_names_series_as_line_protocol_does():
    metric = {"name": "pump", "tags": {"site": "a"}, "fields": {"t": 1}, "timestamp": 1760000000}
    line = from_source(LINE, "telegraf", b"pump,site=a t=1 1760000000000000000")
    for payload in (metric, {"metrics": [metric, metric | {"fields": {}}]}):
        decoded = from_source(LINE | {"format": "telegraf_json"}, "telegraf", payload)
        assert rows(decoded) == rows(line) == [("pump/site=a", "t", 1)]
        assert (decoded.frame.ts[0], decoded.rejects) == (1760000000, [])


def test_a_value_that_opc_ua_calls_bad_is_invalid():
    payload = b'm t=1,Quality="OK (0x0)"\nm t=1,Quality="StatusBadTimeout (0x800A0000)"'
    assert row_kinds(from_source(LINE, "telegraf", payload)) == ["NUMBER", "INVALID"]


def test_senml():
    pack = [
        {"bn": "site1:pump7:", "bt": 1760000000, "bv": 60, "n": "temp", "u": "Cel", "v": 1.5},
        {"n": "temp", "t": 10, "v": "hot"},
        {"n": "on", "t": 10, "vb": False},
        {"bt": 0, "n": "energy", "t": -5, "s": 9},
    ]
    decoded = from_source({"subject": "senml", "format": "senml"}, "senml", pack)
    room = "senml/site1/pump7"
    assert rows(decoded) == [(room, "temp", 61.5), (room, "on", False), (room, "energy", 9)]
    assert decoded.frame.ts.tolist() == [1760000000, 1760000010, NOW - 5]
    assert (row_kinds(decoded)[-1], reasons(decoded)) == ("COUNTER", ["bad_value"])
    assert list(decoded.frame.units.values()) == ["Cel"]


@pytest.mark.parametrize(
    ("source", "payload", "series"),
    [
        ({}, 1, ("dt/hall/raw/pump", "temp")),
        ({"room": "site/{2}"}, 1, ("site/hall/pump", "temp")),
        ({"room": "{4}/{1}", "drop_labels": ["2"]}, {"a": 1}, ("pump/dt/temp", "a")),
        ({"format": "line"}, b"m,host=h a=1", ("hall/pump/temp/h/m", "a")),
        (
            {"format": "line", "room": "{x}/{2}"},
            b"m,x=y a=1",
            ("y/hall/pump/temp/measurement=m", "a"),
        ),
    ],
)
def test_subject_tokens_and_tags_map_to_rooms(source, payload, series):
    decoded = from_source({"subject": "dt.*.raw.>", **source}, "dt.hall.raw.pump.temp", payload)
    assert rows(decoded) == [(*series, 1)]


def test_include_exclude_and_counters():
    source = LINE | {"include": ["net/*"], "exclude": ["*/err"], "counters": ["*/bytes_*"]}
    decoded = from_source(source, "telegraf", b"net bytes_in=1,err=2,speed=3\ncpu idle=4")
    assert rows(decoded) == [("net", "bytes_in", 1), ("net", "speed", 3)]
    assert (row_kinds(decoded), decoded.skipped) == (["COUNTER", "NUMBER"], {"excluded": 2})


def test_distinct_labels_never_share_a_room():
    values = ["", "x", "x/y", "x%2Fy", "x,c=y", "..", "b=", "c=x", "z" * 200, "z" * 201]
    every = [{"a": a, "b": b, "c": c} for a in values for b in values for c in values]
    namer = RoomNamer(NamingSettings())
    assert len({namer.room(labels, "{a}/{b}") for labels in every}) == len(every)


@pytest.mark.parametrize(
    ("pod", "workload"),
    [
        ("shop-api-7d9f8c6b54-x2k4q", "shop-api"),
        ("exporter-bq7wz", "exporter"),
        ("backup-29012345-m8ztc", "backup"),
        ("db-0", "db-0"),
        ("my-redis", "my-redis"),
    ],
)
def test_pods_fold_into_their_workload(pod, workload):
    labels = {"job": "k8s", "pod": pod, "instance": "10.0.0.7:80"}
    assert RoomNamer(NamingSettings(fold_pods=True)).room(labels, "{job}") == f"k8s/pod={workload}"


@pytest.mark.parametrize("source", [{}, {"subject": "a.>.b"}, {"subject": "a", "room": "{"}])
def test_a_bad_source_is_refused(source):
    with pytest.raises(ValidationError):
        SourceSettings(**source)


def test_a_second_source_on_one_subject_is_refused_rather_than_replace_the_first():
    with pytest.raises(ValidationError, match="same subject"):
        Settings(sources=[LINE | {"include": ["a/*"]}, LINE | {"include": ["b/*"]}])


def test_a_retained_value_is_dropped_once_when_its_bridge_connects():
    retained = RetainedFilter()
    assert not retained.is_redundant("a", b"1", 0)
    assert not retained.is_redundant("a", b"1", 1)
    assert not retained.is_redundant("b", b"1", 1)
    retained.bridge_connected(100)
    assert retained.is_redundant("a", b"1", 100)
    assert not retained.is_redundant("a", b"1", 101)
    assert not retained.is_redundant("b", b"2", 101)
    assert not retained.is_redundant("b", b"2", 200)
    assert retained.is_redundant("b", b"", 201)

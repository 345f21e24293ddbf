import math

import pytest

from collective_ai.runtime.settings import Settings
from collective_services.sensor.formats.quality import is_good
from tests.harness.sensor.wire import NOW, decode, from_source, reasons, row_kinds, rows

THEN, THEN_MS, THEN_ISO = NOW - 60, (NOW - 60) * 1000, "2026-03-01T07:59:00.0000000Z"
KEPWARE = {
    "timestamp": NOW * 1000,
    "values": [
        {"id": "Line1.Pump.Speed", "v": 1450, "q": True, "t": THEN_MS},
        {"id": "Line1.Pump.Flow", "v": 0, "q": False, "t": THEN_MS},
    ],
}


def gateway(payload, sent_to="gw.a", **source):
    return from_source({"subject": "gw.>", **source}, sent_to, payload)


@pytest.mark.parametrize(
    "quality",
    [
        192,
        216,
        "192",
        0,
        0.0,
        True,
        "OK",
        "Good_LocalOverride",
        0x00300000,
        "0x0",
        {},
        {"value": 0},
    ],
)
def test_good_qualities(quality):
    assert row_kinds(decode("readings.a.b", {"value": 1, "quality": quality})) == ["NUMBER"]


@pytest.mark.parametrize(
    "quality",
    [24, 64, 500, 0x40000000, 0x808D0000, -2147483132, False, "Bad", "not ok", {"Code": 2**31}],
)
def test_bad_and_uncertain_qualities(quality):
    assert row_kinds(decode("readings.a.b", {"value": 1, "quality": quality})) == ["INVALID"]


def test_zero_is_bad_only_in_da():
    assert [is_good(0, codes) for codes in ("auto", "ua", "da")] == [True, True, False]


def test_value_quality_and_time_need_no_setting():
    for subject, payload in {
        "readings.pump.speed": {"v": 5, "q": 192, "t": THEN_MS},
        "readings.pump": {"speed": {"v": 5, "q": "Good", "t": THEN_ISO}},
        "readings": [{"id": "pump.speed", "v": 5, "q": True, "t": THEN}],
    }.items():
        decoded = decode(subject, payload)
        assert (rows(decoded), decoded.frame.ts.tolist()) == ([("pump", "speed", 5)], [THEN])


def test_fields_that_are_only_called_v_q_and_t_stay_series():
    assert len(rows(decode("readings.pump", {"v": 230, "q": 4.5, "t": 21.5}))) == 3
    timed = decode(
        "readings.pump", {"v": 230, "q": 4.5, "t": THEN}, rooms={"pump": {"time_key": "t"}}
    )
    assert rows(timed) == [("pump", "v", 230), ("pump", "q", 4.5)]


@pytest.mark.parametrize("format_name", ["json", "kepware"])
def test_kepware(format_name):
    decoded = gateway(KEPWARE, format=format_name)
    assert rows(decoded) == [("gw/a/Line1/Pump", "Speed", 1450), ("gw/a/Line1/Pump", "Flow", 0)]
    assert (row_kinds(decoded), set(decoded.frame.ts)) == (["NUMBER", "INVALID"], {THEN})


def test_opc_ua_pubsub_keeps_writers_apart_and_reads_each_encoding():
    fields = {
        "Status": 3,
        "ns=2;s=Oven.Heat": {"Value": {"Type": 11, "Body": 180.5}, "SourceTimestamp": THEN_ISO},
        "Door": {"StatusCode": {"Code": 0x80310000, "Symbol": "BadNoCommunication"}},
    }
    messages = [
        {"DataSetWriterId": 1, "Timestamp": THEN_ISO, "Payload": fields},
        {"DataSetWriterId": 2, "Timestamp": THEN_ISO, "Payload": {"Status": {"Value": 4}}},
    ]
    sent = {"MessageType": "ua-data", "PublisherId": "a", "Messages": messages}
    decoded = gateway(sent, format="opcua")
    status, heat, door, other = rows(decoded)
    assert (status, other) == (("gw/a/1", "Status", 3), ("gw/a/2", "Status", 4))
    assert heat == ("gw/a/1/ns=2/Oven", "Heat", 180.5)
    assert math.isnan(door[2]) and set(decoded.frame.ts) == {THEN}
    assert row_kinds(decoded) == ["NUMBER", "NUMBER", "INVALID", "NUMBER"]


@pytest.mark.parametrize(
    ("format_name", "sent_to", "payload"),
    [
        ("opcua", "gw.a", {"MessageType": "ua-metadata", "MetaData": {}}),
        (
            "opcua",
            "gw.a",
            {"MessageType": "ua-data", "Messages": [{"MessageType": "ua-keepalive"}]},
        ),
        ("ignition", "gw.speed%2Eprops", {"enabled": {"type": "Boolean", "value": True}}),
    ],
)
def test_messages_that_hold_no_readings_are_counted_and_not_refused(format_name, sent_to, payload):
    decoded = gateway(payload, sent_to, format=format_name)
    assert (rows(decoded), reasons(decoded), decoded.skipped) == ([], [], {"metadata": 1})


def test_ignition_and_node_red():
    tag = {"name": "a", "dataType": "Float", "value": 2, "timestamp": THEN_MS, "qualityCode": 0}
    decoded = gateway(tag, format="ignition")
    assert (rows(decoded), row_kinds(decoded)) == ([("gw", "a", 2)], ["INVALID"])
    message = {"_msgid": "1", "topic": "tank/level", "payload": 3, "statusCode": {"value": 0}}
    decoded = gateway(message, format="node_red")
    assert (rows(decoded), row_kinds(decoded)) == ([("gw/a/tank", "level", 3)], ["NUMBER"])


def test_a_source_names_where_each_part_lies():
    fields = {"items": "data.tags", "device": "head.plc", "id": "n", "value": "x.v", "time": "at"}
    tags = [
        {"n": "speed", "x": {"v": "12.5"}, "unit": "rpm"},
        {"n": "speed", "x": {"v": 7}, "head": {"plc": "p8"}},
        {"n": "flow", "val": 1},
    ]
    decoded = gateway({"head": {"plc": "p7"}, "at": THEN, "data": {"tags": tags}}, fields=fields)
    assert rows(decoded) == [("gw/a/p7", "speed", 12.5), ("gw/a/p8", "speed", 7)]
    assert (decoded.frame.ts[0], decoded.frame.unit(0)) == (THEN, "rpm")
    assert [each.detail for each in decoded.rejects] == ["item 2: there is no value at 'x.v'"]
    assert "no items at 'data.tags'" in gateway({"d": 1}, fields=fields).rejects[0].detail


def test_keys_can_be_devices_and_ids():
    decoded = gateway({"d": {"p1": {"x": 1}, "p2": {"x": 2}}}, fields={"items": "d.*.*"})
    assert rows(decoded) == [("gw/a/p1", "x", 1), ("gw/a/p2", "x", 2)]


def test_an_item_without_the_id_that_a_source_names_does_not_merge_with_others():
    decoded = gateway([{"tag": "x", "value": 1}, {"tag": "y", "value": 2}], fields={"id": "name"})
    assert (rows(decoded), reasons(decoded)) == ([], ["bad_name"])


def test_fields_are_refused_for_a_format_that_would_ignore_them():
    with pytest.raises(ValueError, match="not for line"):
        Settings(sources=[{"subject": "a", "format": "line", "fields": {"id": "n"}}])

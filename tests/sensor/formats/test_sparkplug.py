import numpy as np
import pytest

from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_services.sensor.core import Sensor
from collective_services.sensor.formats.sparkplug import sessions
from collective_services.sensor.sources import relayed_sources
from tests.harness.sensor import sparkplug as sp
from tests.harness.sensor import wire
from tests.harness.sensor.sparkplug import metric, template
from tests.harness.timeline import Timeline

ROOM = "plant/edge"


class Plant(Timeline):
    """One node's messages, through the sensor and the other cores."""

    def __init__(self, source=None, **settings):
        super().__init__(sources=[{"format": "sparkplug", **(source or {})}], **settings)
        self.sensor, self.requests = Sensor(self.loop.settings), []
        self.seq = self._sequence = 0

    def send(self, verb, *metrics, device="", node="edge", seconds=1):
        self.seq = 0 if verb == "NBIRTH" else (self.seq + 1) % 256
        topic = f"spBv1%2E0.plant.{verb}.{node}.{device}".rstrip(".")
        payload = sp.payload(*metrics, seq=None if verb == "NDEATH" else self.seq)
        return self.relay(topic, payload, seconds)

    def relay(self, topic, payload, seconds=1):
        settings = self.loop.settings
        subject = f"{settings.subjects.relayed}.{settings.sources[0].key}.{topic}"
        self._sequence += 1
        self.now += seconds
        columns = np.array([self._sequence]), np.array([self.now])
        decoded = self.sensor.decode(Messages([subject], [payload], *columns))
        self.requests += [each.subject for each in self.sensor.rebirth_requests]
        if len(decoded.frame):
            self.feed(decoded.frame)
        return decoded

    def be_born(self, session=0, devices=("pump", "fan")):
        self.send("NBIRTH", bd_seq(session))
        for device in devices:
            self.send("DBIRTH", metric("speed", 50, alias=1), device=device, seconds=0.01)

    def restart(self):
        super().restart()
        self.sensor = Sensor(self.loop.settings, state=self.sensor.save())


def bd_seq(number):
    return metric("bdSeq", number, sp.INT64)


def metrics_of(decoded):
    return [row for row in wire.rows(decoded) if row[1] != "sparkplug_session"]


def test_a_birth_names_aliases_for_data_even_across_a_restart():
    plant = Plant()
    plant.send("NBIRTH", bd_seq(0), metric("Node Control/Rebirth", False, sp.BOOLEAN))
    born = metric("Motor/Temp.1", None, sp.INT16, alias=0, engUnit="°C")
    assert metrics_of(plant.send("DBIRTH", born, device="10%2E0%2E0%2E7")) == []
    plant.restart()
    decoded = plant.send("DDATA", metric("", 2**32 - 5, sp.INT16, alias=0), device="10%2E0%2E0%2E7")
    assert wire.rows(decoded) == [(f"{ROOM}/10.0.0.7/Motor", "Temp.1", -5)]
    assert (decoded.frame.unit(0), plant.requests) == ("°C", [])


@pytest.mark.parametrize(
    ("datatype", "sent", "value"),
    [
        (sp.INT8, 0xFF, -1),
        (sp.INT8, 0xFFFFFF80, -128),
        (sp.INT16, 0x7FFF, 32767),
        (sp.INT32, 0x80000000, -(2**31)),
        (sp.INT64, 2**64 - 2, -2),
        (sp.UINT32, 0xFFFFFFFF, 2**32 - 1),
        (sp.FLOAT, 0.1, 0.1),
        (sp.BOOLEAN, False, False),
        (sp.STRING, "RUN", "RUN"),
    ],
)
def test_data_types(datatype, sent, value):
    ((*_, read),) = metrics_of(Plant().send("NBIRTH", metric("x", sent, datatype)))
    assert (read, isinstance(read, bool)) == (value, datatype == sp.BOOLEAN)


def test_what_is_no_measurement_is_counted():
    sent = [metric("a", 1, sp.DATE_TIME), metric("b", "x", sp.BYTES), metric("c", None)]
    plant = Plant()
    assert plant.send("NBIRTH", *sent).skipped == {"unsupported_type": 2, "no_value": 1}
    assert plant.send("NCMD", metric("d", 1)).skipped == {"host_message": 1}
    state = wire.from_source({"format": "sparkplug"}, "spBv1//0.STATE.scada", {"online": False})
    assert (state.skipped, state.rejects) == ({"host_message": 1}, [])


def test_bad_and_stale_quality_are_invalid():
    sent = [metric(f"q{code}", 1, Quality=code) for code in (192, 0, 500)]
    decoded = Plant().send("NBIRTH", *sent, metric("null", None, Quality=0))
    assert wire.row_kinds(decoded)[1:] == ["NUMBER", "INVALID", "INVALID", "INVALID"]


def test_a_template_instance_is_a_room_and_its_definition_is_nothing():
    plant, member = Plant(), metric("amps", 3, sp.INT8)
    born = template("Motor", member, is_definition=True), template("M1", member, alias=7)
    assert metrics_of(plant.send("NBIRTH", *born)) == [(f"{ROOM}/M1", "amps", 3)]
    changed = template("", metric("amps", 0xFE, sp.INT8), alias=7)
    assert wire.rows(plant.send("NDATA", changed)) == [(f"{ROOM}/M1", "amps", -2)]


def test_data_before_a_birth_is_refused_and_asks_for_one_ever_more_rarely():
    plant = Plant()
    for _ in range(100):
        decoded = plant.send("NDATA", metric("", 1, alias=1), metric("named", 2))
    assert (wire.rows(decoded), wire.reasons(decoded)) == ([(ROOM, "named", 2)], ["no_birth"])
    assert plant.requests == ["spBv1//0.plant.NCMD.edge"] * 4


@pytest.mark.parametrize("asks", [True, False])
def test_a_missed_message_is_counted_and_the_wrap_at_256_is_none(asks):
    plant = Plant({"request_rebirth": asks})
    plant.be_born(devices=())
    assert not any(plant.send("NDATA").skipped for _ in range(260))
    plant.seq += 1
    assert (plant.send("NDATA").skipped, len(plant.requests)) == ({"sequence_gap": 1}, asks)


def test_a_new_birth_voids_old_aliases():
    plant = Plant()
    plant.be_born()
    plant.be_born(1, devices=())
    decoded = plant.send("DDATA", metric("", 1, alias=1), device="pump")
    assert (metrics_of(decoded), wire.reasons(decoded)) == ([], ["no_birth"])


def test_a_nodes_death_voids_its_devices_aliases():
    plant = Plant()
    plant.be_born()
    plant.send("NDEATH", bd_seq(0))
    assert wire.reasons(plant.send("DDATA", metric("", 1, alias=1), device="pump")) == ["no_birth"]


def test_history_is_read_and_does_not_bring_a_dead_device_back():
    plant = Plant()
    plant.be_born()
    plant.send("DDEATH", device="pump")
    stored = metric("", 49, alias=1, ts=plant.now - 60, historical=True)
    assert wire.rows(plant.send("DDATA", stored, device="pump")) == [(f"{ROOM}/pump", "speed", 49)]


def test_a_change_of_quality_alone_is_news():
    plant = Plant()
    taken = plant.now
    plant.send("NBIRTH", metric("x", 5, ts=taken))
    for quality in (0, 0, 192):
        plant.send("NDATA", metric("x", 5, ts=taken, Quality=quality))
    plant.wait(600)
    assert (plant.kinds, plant.incidents[0]["outcome"]) == (["invalid"], "recovered")


def report_steadily(plant):
    for step in range(80):
        for device in ("pump", "fan"):
            plant.send("DDATA", metric("", 50 + step % 3, alias=1), device=device, seconds=0.5)


@pytest.mark.parametrize(("device", "room"), [("", ROOM), ("pump", f"{ROOM}/pump")])
def test_a_steady_tag_is_not_silent_and_a_death_is_one_page_until_the_rebirth(device, room):
    plant = Plant({"include": ["*/speed"]})
    plant.be_born()
    report_steadily(plant)
    plant.wait(86_400)
    assert plant.gaps == []
    plant.send("DDEATH" if device else "NDEATH", bd_seq(0), device=device)
    died = plant.now
    plant.wait(20)
    (page,) = plant.pages
    assert (page["room"], page["member_count"]) == (room, 1)
    assert "went offline" in page["headline"]
    assert [each["time"] for each in plant.events if each["type"] == "gap"] == [died]
    plant.restart()
    plant.wait(7 * 86_400)
    assert [each["state"] for each in plant.incidents] == ["open"]
    plant.be_born(1)
    plant.wait(600)
    assert [each["outcome"] for each in plant.incidents] == ["recovered"]


def chatter(plant, minutes=15):
    for step in range(minutes * 3):
        plant.send("DDATA", metric("", 50 + step % 3, alias=1), device="pump", seconds=20)


def test_a_busy_node_that_falls_quiet_with_no_death_pages_each_time():
    plant = Plant()
    plant.be_born()
    for outages in (1, 2):
        chatter(plant)
        assert len(plant.pages) == outages - 1
        plant.restart()
        plant.wait(320)
        assert [each["headline"] for each in plant.pages] == [f"{ROOM} went offline"] * outages
        plant.wait(7200)
        plant.seq += 100  # What it sent meanwhile was lost, so this was no pause of its own.
    chatter(plant, 5)
    assert [each["outcome"] for each in plant.incidents] == ["recovered"] * 2


def test_a_quiet_node_that_answers_is_not_missed_and_is_asked_ever_more_rarely():
    plant, asked = Plant(), 0
    plant.be_born()
    chatter(plant)
    for _ in range(240):
        plant.wait(30)
        if plant.sensor.probes(plant.now):
            asked += 1
            plant.be_born()
    assert plant.gaps == []
    assert 1 <= asked <= 4


def test_a_node_is_not_waited_for_if_its_room_says_never():
    plant = Plant(rooms={"plant": {"silent_after_seconds": "never"}})
    plant.be_born()
    chatter(plant)
    plant.wait(7200)
    assert (plant.gaps, plant.sensor.probes(plant.now)) == ([], [])


def test_when_a_bridge_goes_the_nodes_that_are_not_heard_again_page():
    plant = Plant()
    plant.send("NBIRTH", bd_seq(0), node="direct")
    plant.send("NBIRTH", bd_seq(0))
    plant.relay(sessions.BRIDGE, b"0")
    assert len(plant.sensor.probes(plant.now)) == 2
    plant.send("NBIRTH", bd_seq(0), node="direct")
    plant.wait(600)
    assert [each["room"] for each in plant.pages] == [ROOM]
    plant.sensor.probes(plant.now)
    plant.relay(sessions.BRIDGE, b"1")
    plant.wait(5)
    assert [each.subject for each in plant.sensor.probes(plant.now)] == ["spBv1//0.plant.NCMD.edge"]
    assert [each["state"] for each in plant.incidents] == ["open"]
    plant.send("NDATA", metric("x", 1))
    plant.wait(86_400)
    assert [each["outcome"] for each in plant.incidents] == ["recovered"]


def test_a_death_pages_however_long_ago_the_birth_was():
    plant = Plant()
    plant.be_born()
    plant.wait(40 * 86_400)
    plant.send("DDEATH", device="pump")
    plant.wait(20)
    assert [each["room"] for each in plant.pages] == [f"{ROOM}/pump"]


def test_a_nodes_death_does_not_hide_in_the_page_for_its_device():
    plant = Plant()
    plant.be_born()
    plant.send("DDEATH", device="pump")
    plant.wait(8)
    plant.send("NDEATH", bd_seq(0))
    plant.wait(20)
    assert [each["room"] for each in plant.pages] == [f"{ROOM}/pump", ROOM]


def test_a_slash_in_brackets_is_no_folder():
    decoded = Plant().send("NBIRTH", metric("Line (2)/Flow (m3/h)", 1))
    assert metrics_of(decoded) == [(f"{ROOM}/Line (2)", "Flow (m3/h)", 1)]


def test_the_will_of_an_earlier_session_is_no_death():
    plant = Plant()
    plant.be_born(200)
    plant.be_born(0)
    assert plant.send("NDEATH", bd_seq(200)).skipped == {"earlier_session": 1}
    plant.wait(600)
    assert plant.gaps == []


def test_a_device_that_is_not_born_again_with_its_node_is_offline():
    plant = Plant()
    plant.be_born()
    plant.be_born(1, devices=["fan"])
    plant.wait(600)
    assert [each["room"] for each in plant.pages] == [f"{ROOM}/pump"]


@pytest.mark.parametrize(
    ("rule", "pages"),
    [
        ({}, 1),
        ({"priority": "never"}, 0),
        ({"page_after_seconds": 120}, 0),
        ({"page_after_seconds": 20}, 1),
        ({"off_when": {"days": ["mon"]}}, 0),
    ],
)
def test_room_settings_decide_whether_a_death_pages(rule, pages):
    plant = Plant(rooms={"plant": rule})
    plant.send("NDEATH", bd_seq(3))
    plant.wait(100)
    plant.be_born(4)
    plant.wait(600)
    assert len(plant.pages) == pages


@pytest.mark.parametrize(("historical", "timeliness"), [(False, "live"), (True, "backfill")])
def test_an_old_value_is_the_present_one_unless_it_is_flagged_historical(historical, timeliness):
    plant = Plant(rooms={"plant.edge.trip": {"alarm_values": True}})
    plant.send(
        "NBIRTH", metric("trip", True, sp.BOOLEAN, ts=plant.now - 9000, historical=historical)
    )
    assert [each["timeliness"] for each in plant.incidents] == [timeliness]


def test_the_nodes_heard_longest_ago_are_forgotten_first(monkeypatch):
    monkeypatch.setattr(sessions, "ENTRIES_MAX", 10)
    plant, data = Plant(), metric("", 1, alias=1)
    skipped = [plant.send("NBIRTH", metric("x", 1, alias=1), node=node).skipped for node in "abc"]
    assert skipped == [{}, {}, {"node_forgotten": 1}]
    assert [wire.reasons(plant.send("NDATA", data, node=node)) for node in "ba"] == [
        [],
        ["no_birth"],
    ]


def test_only_our_own_listener_takes_sparkplug_unasked():
    assert relayed_sources(Settings()) == []
    (source,) = relayed_sources(Settings(sensor={"mqtt_port": 1883}))
    assert (source.subject, source.format) == ("spBv1//0.>", "sparkplug")

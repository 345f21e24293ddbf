"""What a tuning would have changed, over given history."""

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import literal_code
from collective_ai.runtime.live_rooms import encode_rooms
from collective_ai.runtime.protocol.export import FAR_SECONDS, READING_ROW
from collective_ai.runtime.settings import Settings
from collective_services.tools.preview.difference import Found, difference
from collective_services.tools.preview.history import RoomHistory
from collective_services.tools.preview.runs import compare_runs

START = 1_767_571_200.0


def page_of(*event_types, **more):
    series = [("plant/pump", name, None, False) for name in event_types]
    return {"series": series, "ended": [], "states": {}, "is_whole": True, "next": None} | more


def rows_of(*columns):
    """Each column is a series, with a reading a minute."""
    rows = np.zeros((len(columns), len(columns[0])), READING_ROW)
    rows["series"] = np.arange(len(columns))[:, None]
    rows["ts"], rows["value"] = START + 60 * np.arange(len(columns[0])), columns
    return rows.ravel()


def heat(rise, readings=30):
    values = np.random.default_rng(1).normal(20, 1, 1500)
    values[1200 : 1200 + readings] += rise
    return values


def preview(rows, page=None, rooms=None, fleet=1, label_texts=None, **change):
    job = {
        "settings": {"learner": {"refit": False}},
        "rooms": encode_rooms(Settings(rooms=rooms or {}).rooms),
        "tunings": [],
        "change": {"command": "tune", "room": "plant", "priority": None, "sensitivity": None}
        | change,
        "series_by_priority": {"normal": fleet},
        "label_texts": label_texts or {},
    }
    return compare_runs(job, page or page_of("heat"), rows)


def test_never_loses_the_page_and_keeps_the_gaps():
    found = preview(rows_of(heat(40)), priority="never")
    [lost] = found["pages"]["lost"]
    assert (lost["room"], found["pages"]["after"]) == ("plant/pump", 0)
    assert "heat" in lost["what"]
    assert found["gaps"]["before"] == found["gaps"]["after"] > 0


def test_a_higher_sensitivity_gains_gaps():
    values = heat(0)
    values[1200] = 26
    gaps = preview(rows_of(values), sensitivity=3)["gaps"]
    assert "2026-01-05T20:00:00" in [each["ts"][:19] for each in gaps["gained"]]
    assert gaps["before"] + gaps["gained_count"] - gaps["lost_count"] == gaps["after"]


def test_the_rest_of_the_fleet_shares_the_budget():
    rows = rows_of(heat(8, 6))
    alone, among = (preview(rows, fleet=n, priority="high")["pages"] for n in (1, 100_000))
    assert (alone["before"], alone["after"]) == (1, 1)
    assert (among["before"], among["after"]) == (0, 1)


@pytest.mark.parametrize(("power", "pages"), [(True, 1), (False, 0)])
def test_a_limit_by_label_is_never_lost_and_states_govern_as_they_did(power, pages):
    rooms = {'{zone="eu"}': {"upper_limit": 50}}
    rooms["plant"] = {"off_when": {"field": "power", "equals": False}}
    rows = rows_of(heat(40), np.full(1500, literal_code(power)))
    rows["is_state"] = rows["series"] == 1
    page = page_of("heat", "power", states={str(int(literal_code(power))): str(power).lower()})
    labels = {"plant/pump\x1fheat": '{"zone":"eu"}'}
    found = preview(rows, page, rooms, label_texts=labels, priority="never", sensitivity=0.01)
    assert (found["pages"]["before"], found["pages"]["after"]) == (pages, pages)


def test_what_only_moves_is_neither_gained_nor_lost():
    def run(*found):
        return [Found(time, time + 5, time, (name,), f"{name}{time}") for name, time in found]

    found = difference(run(("a", 10), ("a", 50), ("b", 90)), run(("a", 8), ("a", 90), ("b", 90)))
    assert (found["gained"], found["lost"]) == (["a90"], ["a50"])
    assert (found["sooner_count"], found["later_count"]) == (1, 0)


def test_history_keeps_the_latest_readings_of_every_series():
    history = RoomHistory({"room": "plant", "since": -FAR_SECONDS, "until": FAR_SECONDS}, 100)
    long = rows_of(np.arange(80))
    history.add(page_of("a"), long[:40])
    history.add(page_of("a"), long[40:])
    assert not history.is_cut
    history.add(page_of("b"), long)
    assert history.is_cut
    assert [each[1] for each in history.page["series"]] == ["a", "b"]
    assert np.bincount(history.rows["series"]).tolist() == [50, 50]
    assert history.rows["value"].min() == 30

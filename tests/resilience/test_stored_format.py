"""A data folder and a backup of every format open whole, and go on judging at once.

The stored site grows older with every run, so nothing here may depend on today's date.
"""

import json
import typing
from contextlib import contextmanager

import numpy as np
import pytest
from typing_extensions import is_typeddict

from collective_ai.runtime.forecasting.status import COUNT
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.nats.frame_log import predicted_frames
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.results_log import unseen_results
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.state.migrations import STATE_FORMAT, Incompatible, migrate
from collective_services.comparator.core import Comparator
from collective_services.focus.core import Focus
from collective_services.predictor.core import Predictor
from collective_services.tools.backup.folder import MANIFEST, verified_manifest
from tests.harness.system import System, restore, stored, wait_for
from tests.resilience import fingerprint
from tests.resilience import stored_site as site

RELEASED = range(1, fingerprint.RELEASED_FORMAT + 1)
BACKED_UP = site.count_readings(site.history())


@pytest.mark.parametrize("stored_format", RELEASED)
def test_a_data_folder_opens_and_its_unread_entries_take_effect(tmp_path, stored_format):
    check_data_folder(site.unpack_site(stored_format, tmp_path))


def test_the_current_formats_fixture_is_up_to_date_and_opens(tmp_path):
    copy = site.unpack_site(STATE_FORMAT, tmp_path) / fingerprint.COPY
    is_current = copy.read_text() == fingerprint.file_of(STATE_FORMAT).read_text()
    assert is_current, "What is stored has changed: run `python -m tests.resilience.write_site`."
    check_data_folder(tmp_path)


@pytest.mark.parametrize("stored_format", RELEASED)
def test_a_backup_opens_with_another_number_of_partitions(tmp_path, stored_format):
    config = site.config(site.unpack_site(stored_format, tmp_path), partitions=2)
    restored = restore(tmp_path / "backup", tmp_path / "restored", config)
    assert restored.returncode == 0, restored.stderr
    with System(tmp_path / "restored", "--no-refit", config=config) as system:
        assert system.get("/status")["readings"] == BACKED_UP
        check_whole(system)
        check_judging(system)


@pytest.mark.parametrize("stored_format", RELEASED)
def test_years_without_a_start_cost_no_series_and_no_page(tmp_path, stored_format):
    states = fingerprint.converted_states(site.unpack_site(stored_format, tmp_path))
    settings = fingerprint.settings_of(tmp_path)
    predictor = Predictor(settings, states["predictor"])
    comparator, focus = Comparator(settings, states["comparator"]), Focus(settings, states["focus"])
    size, later = predictor.table.size, predictor.table.marks["swept"] + 5 * 365 * 86_400
    for tick in (Frame.tick(later, 1, after_outage=True), Frame.tick(later + 60, 2)):
        focus.step(comparator.step(predictor.step(tick)))
    assert predictor.table.size == comparator.table.size == size
    assert {"pumps", "boiler"} <= {each.room for each in focus.store.open.values() if each.paged}


@pytest.mark.parametrize(
    ("level", "noise", "is_counter", "nature", "is_poisson"),
    [
        (60.25, 0.25, False, "gauge", False),
        (1500, 2.5, False, "gauge", False),
        (-40, 1, False, "gauge", False),
        (10, 0.01, True, "counter", False),
        (9, 2.4, False, "count", True),
        (0, 1e-31, False, "count", True),
    ],
)
def test_only_a_count_of_format_1_gets_poissons_band(
    tmp_path, level, noise, is_counter, nature, is_poisson
):
    _, states = fingerprint.backup_states(site.unpack_site(1, tmp_path))
    old = states["predictor"]
    forecaster = old["column/forecaster"] = old["column/forecaster"].copy()
    intake = old["column/intake"] = old["column/intake"].copy()
    forecaster["origin"], forecaster["band"]["noise"] = level, noise
    forecaster["experts"]["plain"]["slow"] = 1e-30
    intake["counter"]["base_value"], intake["counter"]["fractional"] = level, level % 1 > 0
    intake["counter"]["is_counter"] = is_counter

    predictor = Predictor(fingerprint.settings_of(tmp_path), migrate("predictor", old, 1))
    name = "oven\x1fheat"
    assert predictor.forecast(name, site.STEP_SECONDS)["nature"] == nature
    assert bool(predictor.natures()["flags"][predictor.table.row(name)] & COUNT) == is_poisson


@pytest.mark.parametrize("stored_format", RELEASED)
def test_log_entries_convert_to_the_declared_types(tmp_path, stored_format):
    with site.server(site.unpack_site(stored_format, tmp_path) / "data") as server:
        results, predicted = (log_of(server, name) for name in ("RESULTS", "PREDICTED_0"))
    entries = [result.event for result in unseen_results(results, HighWaterMarks(None), 1)]
    entries += [event["notice"] for event in entries if event["type"] == "notice"]
    for _, frame in predicted_frames(predicted, HighWaterMarks(None)):
        entries += map(frame.literal, np.flatnonzero(frame.row_kind == RowKind.COMMAND))
    declared = fingerprint.DECLARED["log/event"] | fingerprint.DECLARED["log/command"]
    checked = set()
    for entry in entries:
        tag = next(key for key in ("type", "command", "notice") if key in entry)
        for hint in typing.get_args(declared):
            if entry[tag] in typing.get_args(fingerprint.fields_of(hint).get(tag)):
                check_keys(entry, hint)
                checked.add(entry[tag])
    assert checked >= {"gap", "action", "incidents_in", "divide", "model", "coalition"}


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / MANIFEST).write_text(json.dumps({"format": STATE_FORMAT + 1}))
    with pytest.raises(Incompatible, match=f"has format {STATE_FORMAT + 1}"):
        verified_manifest(tmp_path)


def log_of(server, name):
    payloads = [message.data for message in stored(server.url, name)]
    sequences = np.arange(1, len(payloads) + 1)
    return Messages([""] * len(payloads), payloads, sequences, np.zeros(len(payloads)))


def check_keys(value, hint):
    if typing.get_origin(hint) is list:
        for item in value:
            check_keys(item, typing.get_args(hint)[0])
    elif is_typeddict(hint):
        fields = fingerprint.fields_of(hint)
        keys = value.keys() - {"partition", "partitions"}  # which the reader adds
        assert hint.__required_keys__ <= keys <= fields.keys(), f"{hint} needs a migration"
        for key in keys:
            check_keys(value[key], fields[key])


@contextmanager
def running(folder):
    with (
        site.server(folder / "data") as server,
        System(folder, "--no-refit", config=site.config(folder), nats_url=server.url) as system,
    ):
        yield system


def check_data_folder(folder):
    with running(folder) as system:
        system.wait_for_readings(BACKED_UP + len(site.UNREAD) + 1, 30)  # one came by HTTP
        for room in site.UNREAD.values():
            assert [gap["actual"] for gap in gaps_of(system, room)] == [site.SPIKE]
        for room in site.UNREAD_COMMANDS.values():
            send(system, site.message(room, {"flow": [site.SPIKE]}, site.READINGS))
            assert not gaps_of(system, room), "it was retired"
        silences = system.get("/actions", action="silence", standing=True)["actions"]
        assert {each["room"] for each in silences} == {"muted", "elsewhere"}

        assert system.get("/queue", room=site.HANDED_OVER, paged=True)["incidents"]
        check_model(system, site.TANK | {"room": site.HANDED_OVER})
        check_whole(system)
        check_judging(system)


def check_whole(system):
    history = system.get("/series/history", **site.TANK, points=2000)
    assert history["actual"] == site.LEVELS[: site.TANK_READINGS]
    check_model(system, site.TANK)

    [pumps], [boiler] = (system.get("/queue", room=r)["incidents"] for r in ("pumps", "boiler"))
    assert pumps["paged"] and pumps["acknowledged"]
    assert boiler["paged"] and not boiler["acknowledged"]
    assert system.get(f"/incidents/{boiler['incident_id']}")["story"]
    assert system.get("/gaps", room="boiler")["gaps"]
    [action] = system.get("/actions", action="acknowledge")["actions"]
    assert site.ACKNOWLEDGEMENT.items() <= action.items()
    assert system.get("/actions", room="muted", standing=True)["actions"]

    groups = system.get("/history/groups", kind="coalition", room="works/fan")["groups"]
    assert len(groups) == 1
    assert system.get("/history/verify")["intact"]
    [south] = system.get("/peers")["peers"]
    assert "no reason given" in json.dumps(south), "the operator vouched for it"


def check_model(system, series):
    assert system.get("/models", **series)["active_version"] > 0
    ahead = system.get("/forecast", **series, horizon_seconds=20 * site.STEP_SECONDS)
    assert ahead["predicted"] == pytest.approx(site.LEVELS[site.TANK_READINGS + 19], abs=1.5)


def check_judging(system):
    """A series that had lost its state could tell neither the healthy from the wild."""
    first, count = site.READINGS, 60  # past a change of the press's product
    rooms = (site.TANK["room"], "works/press", "works/fan")
    before = [len(gaps_of(system, room)) for room in rooms]
    levels = site.LEVELS[site.TANK_READINGS :][:count]
    send(
        system,
        site.message(rooms[0], {"level": levels}, site.TANK_READINGS),
        site.message(rooms[1], {k: v[first:] for k, v in site.press(first + count).items()}, first),
        site.message(rooms[2], {k: v[first:] for k, v in site.fan(first + count).items()}, first),
    )
    assert [len(gaps_of(system, room)) for room in rooms] == before

    # Each of the fan's values is usual alone, but not beside the others.
    apart = {"amps": [42.0] * 8, "flow": [95.0] * 8, "speed": [189.0] * 8}
    send(
        system,
        site.message(rooms[0], {"level": [site.SPIKE]}, site.TANK_READINGS + count),
        site.message(rooms[1], {"product": ["b"], "force": [60.0]}, first + count),
        site.message(rooms[2], apart, first + count),
        site.message("muted", {"flow": [site.SPIKE] * 8}, first),
        site.message("oven", {"heat": [60.0]}, first),
    )
    assert gaps_of(system, rooms[0])[-1]["actual"] == site.SPIKE
    assert gaps_of(system, rooms[1])[-1]["actual"] == 60, "it is usual only for the other product"
    assert "relation" in {gap["kind"] for gap in gaps_of(system, rooms[2])[before[2] :]}
    assert gaps_of(system, "muted")[0]["actual"] == site.SPIKE
    assert not system.get("/queue", room="muted", paged=True)["incidents"]
    assert [(gap["kind"], gap["predicted"]) for gap in gaps_of(system, "oven")] == [("mismatch", 0)]
    # Unread entries are as old as the site, so judging counts as behind until its next report.
    # The peer "south" is not running.
    wait_for(lambda: all("south" in each for each in system.get("/status")["warnings"]), 30)


def send(system, *messages):
    count = system.get("/status")["readings"] + site.count_readings(messages)
    system.publish(messages)
    system.wait_for_readings(count, 30)


def gaps_of(system, room):
    return system.stored("GAPS", f"gaps.{room.replace('/', '.')}.>")

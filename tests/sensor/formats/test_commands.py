import pytest

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.migrations import STATE_FORMAT
from collective_services.sensor.core import Sensor
from tests.harness.sensor.wire import messages, rows

OFFER = {
    "command": "propose_model",
    "version": 1,
    "family": "ar",
    "model": {},
    "error": 1,
    "incumbent_error": 2.5,
}
STEP = {"command": "handoff", "step": "take", "id": "h", "order": 1}
FITTED = ("offset_seconds", "mean", "spread", "own_error", "reach", "noise", "threshold")
MEMBER = {"event_type": "a", "is_rate": False, "weights": [0, 1.0]}
RESPONSE = {"driver": 1, "delay": 31, "rate": 0.5, "curve": [0, 1, 0, 0], "low": -2, "high": 2}


def division(**changes):
    members = [MEMBER | dict.fromkeys(FITTED, 1.0) | changes] * 2
    relation = {"members": members, "cadence_seconds": 1, "readings": 200, "explained": 0.9}
    return {"command": "divide", "time": 1.0, "policy": "prune", "relations": [relation]}


def decoded(command):
    body = {"format": STATE_FORMAT, "room": "plant", "event_type": "a", "literal": command}
    return Sensor(Settings()).decode(messages(("collective.input.commands", body)))


@pytest.mark.parametrize(
    "command",
    [
        OFFER,
        OFFER | {"error": None, "details": {"origin": None}},
        {"command": "roll_back", "version": 1},
        {"command": "accept_level", "until": 5},
        {"command": "unretire", "issued_at": 1.5},
        {"command": "feedback", "vote": -1, "issued_at": 1.5},
        division(),
        division(response=RESPONSE),
        STEP | {"step": "acknowledge", "taken": {"0": 3}, "repeat": True},
        STEP | {"parcels": [[0, "predictor", "data"]]},
    ],
)
def test_a_sound_command_passes_unchanged(command):
    assert rows(decoded(command)) == [("plant", "a", command)]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ({"command": "reboot"}, "there is no command"),
        ({"command": "retire"}, "retire needs issued_at"),
        ({"command": "accept_level", "until": float("nan")}, "accept_level.until cannot be"),
        ({"command": "feedback", "vote": True, "issued_at": 1}, "feedback.vote cannot be"),
        (OFFER | {"version": 2**63}, "propose_model.version cannot be"),
        (OFFER | {"details": []}, "propose_model.details cannot be"),
        (division(noise="1"), "divide.relations.members.noise cannot be"),
        (division(weights=[0]), "one weight for each member"),
        (division(response=RESPONSE | {"driver": 2}), "a response is out of range"),
        (division(response=RESPONSE | {"curve": [1]}), "a response is out of range"),
        (STEP | {"taken": [3]}, "handoff.taken cannot be"),
        (OFFER | {"version": 1.0}, "propose_model.version cannot be"),
        (STEP | {"parcels": [["0", "predictor", ""]]}, "handoff.parcels cannot be"),
        (STEP | {"parcels": [[0, "predictor"]]}, "handoff.parcels cannot be"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(command, cause):
    result = decoded(command)
    [reject] = result.rejects
    assert (rows(result), reject.reason) == ([], "malformed")
    assert cause in reject.detail

import pytest
from pydantic import ValidationError

from collective_ai.runtime.settings import Settings

SETTINGS = Settings(
    rooms={
        "plant1.line3.pump": {"sensitivity": 3},
        "plant1.*.pump": {"sensitivity": 2, "direction": "up"},
        "plant1.>": {"sensitivity": 0.5, "timezone": "Europe/Berlin"},
        "*.*.*.temperature": {"upper_limit": 90},
        "plant1/host%2Eexample": {"direction": "down"},
    }
)


@pytest.mark.parametrize("settings", [SETTINGS, Settings(**SETTINGS.model_dump())])
def test_the_most_specific_pattern_wins_key_by_key(settings):
    room = settings.rooms_for("plant1/line3/pump", "temperature")
    assert (room.sensitivity, room.direction, room.upper_limit) == (3, "up", 90)
    assert room.timezone == "Europe/Berlin"
    assert settings.rooms_for("plant1/line4/pump/seal", "temperature").sensitivity == 2
    assert settings.rooms_for("plant1/host.example").direction == "down"
    assert settings.rooms_for("plant10", "temperature") == Settings().rooms_for("any")


@pytest.mark.parametrize(
    "rooms, complaint",
    [
        ({"a.>.b": {}}, "bad room pattern"),
        ({"a": {"timezone": "Mars/Olympus"}}, "unknown timezone"),
        ({"a": {"lower_limit": 2, "upper_limit": 1}}, "is above upper_limit"),
        ({"a": {"off_when": {"field": "power"}}}, "give either"),
        ({"a": {"off_when": [{"field": name, "below": 1} for name in "xy"]}}, "only one rule"),
        ({"a": {"invalid_values": list(range(17))}}, "at most 16"),
        ({"a": {"sensitivty": 2}}, "sensitivty"),
    ],
)
def test_a_mistake_is_named(rooms, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Settings(rooms=rooms)

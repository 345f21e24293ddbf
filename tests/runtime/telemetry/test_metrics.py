"""The labels of per-room metrics stay bounded."""

from collective_ai.runtime.telemetry.metrics import RoomLabels


def test_past_the_limit_deep_rooms_count_under_their_parents():
    labels = RoomLabels(4)
    rooms = ["a/1", "a/2", "a/3", "a/1/x", "b/1", "c", "a/2"]
    assert [labels.label(room) for room in rooms] == [
        "a/1",
        "a/2",
        "a",
        "a/1",
        "b",
        "(other)",
        "a/2",
    ]

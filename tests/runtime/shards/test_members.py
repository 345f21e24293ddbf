from collective_ai.runtime.shards.members import assign_shards
from collective_ai.runtime.telemetry.metrics import RoomLabels

SHARDS = list("012345")


def test_a_new_replica_takes_its_share_and_no_more_moves():
    plan = assign_shards(SHARDS, {"a": list("012"), "b": list("345"), "c": []})
    assert plan == {"a": list("01"), "b": list("34"), "c": list("25")}


def test_a_dead_replicas_shards_go_to_the_rest():
    assert assign_shards(SHARDS, {"a": list("01"), "b": list("34")}) == {
        "a": list("012"),
        "b": list("345"),
    }


def test_a_standby_does_not_displace_the_active_replica():
    assert assign_shards(["0"], {"a": [], "b": ["0"]}) == {"a": [], "b": ["0"]}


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

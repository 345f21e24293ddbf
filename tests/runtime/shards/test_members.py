from collective_ai.runtime.shards.members import assign_shards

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

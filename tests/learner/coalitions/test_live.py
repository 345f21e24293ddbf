"""A coalition's way through the five running services."""

from tests.harness.simulations.plants import CADENCE_SECONDS, START, plant
from tests.harness.system import stored, wait_for


def test_a_running_system_finds_a_coalition_and_names_the_member_at_fault(shared_system):
    room = plant(0, sizes=[3], bystanders=1, calm_readings=400)
    readings = [
        {"ts": START + CADENCE_SECONDS * step, **{f"s{n}": v for n, v in enumerate(values)}}
        for step, values in enumerate(room.values.T.tolist())
    ]

    def formations():
        results = (message.data for message in stored(shared_system.nats_url, "RESULTS"))
        return [data for data in results if b'"change":"form"' in data]

    shared_system.publish([("readings.coalitions.pump", readings[:380])])
    wait_for(lambda: any(b'"coalitions/pump"' in each for each in formations()), 60)
    shared_system.publish([("readings.coalitions.pump", readings[380:])])

    def relation_gaps():
        gaps = shared_system.stored("GAPS", "gaps.coalitions.>")
        return [gap for gap in gaps if gap["kind"] == "relation"]

    assert wait_for(relation_gaps, 30)[0]["event_type"] == f"s{room.faults[0].series}"

"""Real servers, joined by a leaf node."""

import json
from itertools import count

from collective_ai.runtime.names import split_name
from tests.harness.peers.linked import READINGS_PER_STEP, Pair, gaps_in, twin_messages
from tests.harness.peers.world import names_on_the_link, payload_of
from tests.harness.system import wait_for
from tests.harness.timeline import START


def test_a_handoff_and_a_cut_link(tmp_path):
    with Pair(tmp_path) as pair:
        north, south = pair.north, pair.south
        north.publish(twin_messages("line", range(320)))
        north.publish(twin_messages("stays", range(10)))
        north.wait_for_readings(330 * READINGS_PER_STEP)
        silence = {"room": "plant/line/pump1", "duration_seconds": 3600}
        silenced = north.http.post("/silences", json=silence).raise_for_status().json()
        handoff, step = pair.hand_off("plant/line"), 320
        while (phase := pair.phase(handoff)) != "integrated":
            assert phase != "rolled_back"
            north.publish(twin_messages("line", [step]))
            step += 1

        wait_for(lambda: south.get("/actions")["actions"] == [silenced])

        pair.tap.is_cut = True
        pair.wait_for_link(up=False)
        found_before = len(gaps_in("secret/line", north))
        north.publish(twin_messages("line", range(step, step + 60)))
        south.publish(twin_messages("own", range(320)))
        wait_for(lambda: gaps_in("secret/own", south))
        wait_for(lambda: len(gaps_in("secret/line", north)) > found_before)
        wait_for(lambda: "waiting to be forwarded" in str(north.get("/status")["warnings"]))

        pair.tap.is_cut = False
        total = (step + 60 + 10 + 320) * READINGS_PER_STEP
        wait_for(lambda: pair.readings_judged() >= total)
        assert pair.readings_judged() == total
        assert gaps_in("plant/line", north) and gaps_in("plant/line", south)
        assert gaps_in("plant/line", north, south) == gaps_in("secret/line", north)

        tap = pair.tap
        assert tap.subjects == {"collective.peers.north.south", "collective.peers.south.north"}
        rooms = {split_name(name)[0] for name in names_on_the_link(tap.envelopes)}
        assert rooms == {f"plant/line/pump{number}" for number in range(3)}
        said = json.dumps([payload_of(each) for each in tap.envelopes]) + str(tap.streams)
        assert "secret/" not in said and ".secret" not in said and "stays" not in said

        check_that_a_lesson_travels(north, south)


def check_that_a_lesson_travels(north, south):
    numbers = count(1)

    def fault(system):
        """In a new room, and at a time of its own, or it would join the previous incident."""
        room, start = f"tank{(number := next(numbers))}", START + 10_000 * number
        values = [50 + step % 3 + 500 * (step >= 400) for step in range(460)]
        batch = [{"value": value, "ts": start + 10 * step} for step, value in enumerate(values)]
        system.publish([(f"readings.plant.{room}.level", json.dumps(batch).encode())])
        return wait_for(
            lambda: [
                each
                for each in system.stored("INCIDENTS")
                if each["room"] == f"plant/{room}" and each["paged"]
            ]
        )[-1]

    verdict = {"verdict": "real", "comment": "the float sticks"}
    judged = fault(north)["incident_id"]
    north.http.post(f"/incidents/{judged}/verdict", json=verdict).raise_for_status()
    wait_for(lambda: "the float sticks" in fault(south)["story"])

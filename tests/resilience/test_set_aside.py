import json

import httpx

from collective_ai.runtime.nats.results_log import results_entry
from tests.harness.system import System, wait_for

LIMIT = 'partitions = 1\n[rooms."plant"]\nupper_limit = 100'


def test_no_message_in_a_log_stops_a_breach_from_paging(tmp_path):
    broken_event = json.dumps(results_entry([{"type": "gap"}])).encode()
    with System(tmp_path, "--no-refit", config=LIMIT) as system:
        system.publish(("readings.plant.level", 1) for _ in range(20))
        for subject in ("frames.0", "predicted.0", "results.comparator"):
            system.publish([(f"collective.{subject}", b"a stranger's message")])
        system.publish([("collective.results.comparator", broken_event)])
        system.publish(("readings.plant.level", 500) for _ in range(20))
        system.wait_for_readings(40)
        wait_for(lambda: system.get("/status")["ready"])
        assert system.get("/status")["readings"] == 40
        assert any(each["paged"] for each in system.stored("INCIDENTS"))

        wait_for(lambda: len(system.get("/set-aside")["messages"]) == 5)
        left_out = {each["id"]: each["left_out"] for each in system.get("/set-aside")["messages"]}
        whole = ("predictor.0-1", "comparator.0-1", "learner.0-1", "focus.0-1")
        assert left_out == dict.fromkeys(whole, "the whole message") | {"focus.0-2": "gap"}
        wait_for(lambda: "focus.0 set aside 2 " in str(system.get("/status")["warnings"]), 10)
        assert 'set_aside_total{service="focus"} 2' in httpx.get(f"{system.url}/metrics").text
        assert "predictor.0-1" in system.collective("set-aside").stdout
        assert system.collective("set-aside", "focus.0-2").stdout.encode() == broken_event

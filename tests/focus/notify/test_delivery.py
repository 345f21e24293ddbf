import json
import signal
import time

from collective_ai.runtime.times import iso
from tests.harness.focus.entries import PUMP, fault, gap, news
from tests.harness.focus.live import LiveFocus
from tests.harness.receiver import Receiver
from tests.harness.system import stored, wait_for


def test_an_alert_is_retried_across_a_crash_and_resolved_once(nats_server, tmp_path):
    with Receiver() as receiver:
        receiver.status = 503
        settings = {
            "focus__webhook_url": f"{receiver.url}/hook/s3cret",
            "focus__webhook_token": "t0ken",
            "focus__alertmanager_urls": json.dumps([receiver.url]),
            "focus__alertmanager_firing_seconds": 0,
            "receivers": json.dumps([{"name": "chat", "url": f"json{receiver.url[4:]}/s3cret"}]),
            "log_level": "debug",
            "focus__dashboard_url": "https://collective.example",
        }
        with LiveFocus(nats_server, tmp_path, **settings) as focus:
            now = time.time() - 300
            focus.feed(*fault(PUMP, now))
            wait_for(lambda: "webhook (status 503); 1 waiting" in str(focus.get("/status")))
            wait_for(lambda: "chat (status 503); 1 waiting" in str(focus.get("/status")))
            wait_for(lambda: "retrying" in str(focus.get("/incidents")))
            assert "s3cret" not in str([focus.get("/status"), focus.get("/incidents")])
            focus.stop(signal.SIGKILL)
            receiver.status = 200
            focus.start()
            wait_for(lambda: receiver.bodies("/hook/s3cret"))

            other = "plant/fan/temperature"
            focus.feed(gap(other, now), *(news("recovered", s, time.time()) for s in (PUMP, other)))
            wait_for(lambda: not any(focus.get("/status")["undelivered"].values()))
            assert "s3cret" not in focus.log.read_text()

    assert [body["type"] for body in receiver.bodies("/s3cret")] == ["failure", "success"]
    firing, resolved = receiver.bodies("/hook/s3cret")
    incident_id = firing["incident"]["incident_id"]
    assert (firing["status"], resolved["status"]) == ("firing", "resolved")
    assert resolved["url"] == f"https://collective.example/#/incidents/{incident_id}"
    headers = next(headers for _, headers, body in receiver.posts if body is firing)
    assert (headers["Authorization"], headers["Idempotency-Key"]) == ("Bearer t0ken", firing["id"])

    first, *_, last = (alert for body in receiver.bodies("/api/v2/alerts") for alert in body)
    assert (first["labels"], first["startsAt"]) == (last["labels"], last["startsAt"])
    assert (first["annotations"]["room"], last["annotations"]["room"]) == ("plant/pump", "plant")
    assert last["endsAt"] < iso(time.time()) < iso(time.time() + 3600) < first["endsAt"]

    changes = [json.loads(each.data)["change"] for each in stored(nats_server.url, "INCIDENTS")]
    assert (changes.count("paged"), changes.count("closed")) == (1, 1)

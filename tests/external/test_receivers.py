"""From readings through the five services to a mail server, a real Alertmanager and stand-ins."""

import random
import time

import httpx

from tests.external.alertmanager import start_alertmanager
from tests.harness.focus.services import Mailbox, Ntfy, Slack, Teams
from tests.harness.receiver import Receiver
from tests.harness.system import System, free_ports, wait_for

CONFIG = """
[focus]
alertmanager_urls = ["http://{alertmanager}"]
[rooms.">"]
silent_after_seconds = "never"
upper_limit = 100
labels = {{ team = "pumps" }}
"""
RECEIVER = '[[receivers]]\nname = "{}"\nurl = "{}"\nmatch = "team=pumps"\n'


class Pump:
    """One series, whose clock runs from nine minutes ago at ten readings a second."""

    def __init__(self, system):
        self._system, self._sent, self._start = system, 0, time.time() - 540
        self._noise = random.Random(1)

    def send(self, level, count):
        times = (self._start + 0.1 * n for n in range(self._sent, self._sent + count))
        bodies = ({"value": self._noise.gauss(level, 0.5), "ts": ts} for ts in times)
        self._system.publish([("readings.plant.pump.temperature", body) for body in bodies])
        self._sent += count
        self._system.wait_for_readings(self._sent)


def test_pages_arrive_and_silence_expect_and_undo_take_effect(programs, tmp_path, monkeypatch):
    address = f"127.0.0.1:{free_ports()}"
    with (
        Mailbox() as mail,
        Slack(monkeypatch) as slack,
        Teams(tmp_path) as teams,
        Ntfy() as ntfy,
        Receiver() as routed,
    ):
        variables = slack.variables(tmp_path)
        services = {"mail": mail, "slack": slack, "teams": teams, "ntfy": ntfy}
        config = CONFIG.format(alertmanager=address) + "".join(
            RECEIVER.format(name, each.apprise_url) for name, each in services.items()
        )
        start_alertmanager(programs, address, routed.url)

        def post(path, **body):
            return httpx.post(f"{system.url}/api/v1{path}", json=body).raise_for_status().json()

        def undo(done):
            httpx.delete(f"{system.url}/api/v1/actions/{done['action_id']}").raise_for_status()

        def expect_everywhere(*statuses):
            def seen():
                titles = [[title for title, _ in each.messages] for each in services.values()]
                return [
                    *(["resolved" if "Resolved" in t else "firing" for t in ts] for ts in titles),
                    [body["status"] for body in routed.bodies("/notify")],
                ]

            expected.extend(statuses)
            wait_for(lambda: not any(system.get("/status")["undelivered"].values()))
            wait_for(lambda: all(len(each) >= len(expected) for each in seen()), 30)
            assert seen() == [expected] * 5

        with System(tmp_path, "--no-refit", config=config, variables=variables) as system:
            pump, expected = Pump(system), []
            pump.send(60, 1000)
            pump.send(90, 40)
            expect_everywhere("firing")
            [page] = system.get("/incidents", paged=True)["incidents"]
            wait_for(lambda: system.get(f"/incidents/{page['incident_id']}")["delivery"]["mail"])

            expectation = post(f"/incidents/{page['incident_id']}/expect")
            expect_everywhere("resolved")
            undo(expectation)
            expect_everywhere("firing")
            post(f"/incidents/{page['incident_id']}/expect")
            expect_everywhere("resolved")
            for level, count in ((60, 1000), (90, 30), (60, 1000)):
                pump.send(level, count)
            expect_everywhere()

            quiet = post("/silences", room="plant", duration_seconds=3600)
            pump.send(500, 20)
            assert system.get("/queue")["incidents"][0]["silenced"]
            expect_everywhere()
            undo(quiet)
            expect_everywhere("firing")
            assert "past its upper limit of 100" in mail.messages[-1][0]
            assert routed.bodies("/notify")[-1]["commonLabels"]["team"] == "pumps"

            assert {path for path, _, _ in slack.posts} == {
                slack.apprise_url.replace("slack:/", "/services")
            }

            tried = post("/alerts/test")["receivers"]
            assert [each["error"] for each in tried] == [None] * 5
            expect_everywhere("firing")

"""The API's calls that reach other services."""

import random
import time

import pytest

from tests.harness.system import wait_for


def test_a_forecast_and_an_acceptance_reach_the_series_partition(shared_system):
    system, noise, first_ts = shared_system, random.Random(1), time.time() - 86_400
    series = {"room": "bearing/drive", "event_type": "temperature"}

    def send(start, count, level):
        rows = [
            {"value": noise.gauss(level, 0.5), "ts": first_ts + 60 * step}
            for step in range(start, start + count)
        ]
        system.publish(("readings.bearing.drive.temperature", row) for row in rows)

    send(0, 600, 60)
    forecast = wait_for(lambda: system.get("/forecast", horizon_seconds=600, **series))
    assert forecast["lower"] < forecast["predicted"] < forecast["upper"]
    assert forecast["predicted"] == pytest.approx(60, abs=2)
    assert system.http.get("/forecast", params=series | {"room": "none"}).status_code == 404

    send(600, 20, 95)
    [paged] = wait_for(lambda: system.get("/queue", room="bearing", paged=True)["incidents"])
    system.http.post(f"/incidents/{paged['incident_id']}/accept").raise_for_status()
    wait_for(lambda: not system.get("/status")["undelivered"]["comparator"])

    # Had the comparator not heard, this would be the first departure getting no worse.
    send(620, 60, 95)
    send(680, 1, 60)
    wait_for(lambda: system.get("/incidents", **series)["total"] >= 2)

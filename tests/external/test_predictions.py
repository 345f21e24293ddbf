"""Five agents against real processes, through kills, a backup and other partitions."""

import signal
import time

import httpx
import psutil

from tests.harness.simulations import agents
from tests.harness.system import System, restore, wait_for


def settled(system):
    return sum(each["settled"] for each in system.get("/predictors")["predictors"])


def kill(system, *names):
    for each in system.get("/status")["services"]:
        if each["name"] in names:
            psutil.Process(each["pid"]).send_signal(signal.SIGKILL)


def test_every_outcome_comes_once_and_track_records_survive(tmp_path):
    start, predictions, readings = time.time() - 1000, [], []
    for number, (value, beliefs) in enumerate(agents.questions(seed=1)):
        series, due = f"quiz.room{number % 4}.answer", start + number
        asked = {"due": due, "horizon_seconds": 3600, "prediction_id": f"q{number}", "page": False}
        predictions += [
            (f"predictions.{series}", asked | agents.interval(belief) | {"predictor": name})
            for name, belief in beliefs.items()
        ]
        readings.append((f"readings.{series}", {"value": value, "ts": due}))

    with System(tmp_path / "first", "--no-refit") as first:
        first.publish(predictions + readings[:50])
        wait_for(lambda: settled(first))
        first.publish(readings[50:100])
        kill(first, "comparator", "focus")
        wait_for(lambda: settled(first) == 500 and first.get("/status")["ready"])
        assert (taken := first.collective("backup", tmp_path / "backup")).returncode == 0, taken

    config = "partitions = 3"
    assert restore(tmp_path / "backup", tmp_path / "second", config).returncode == 0
    with System(tmp_path / "second", "--no-refit", config=config) as second:
        pooled = second.get("/consensus", room="quiz/room0", event_type="answer", due=start + 100)
        assert pooled["predictions"][0]["predictor"] == "ada"
        second.publish(readings[100:])
        second.wait_for_readings(len(readings))
        outcomes = [
            (each["predictor"], each["prediction_id"]) for each in second.stored("OUTCOMES")
        ]
        assert len(outcomes) == len(set(outcomes)) == settled(second) == len(predictions)
        listed = second.collective("predictors").stdout.splitlines()[1:]
        assert [line.split()[0] for line in listed] == list(agents.NOISE)
        assert ["overconfident" in line for line in listed] == [False] * 4 + [True]
        assert "quiz/room3" in second.collective("predictors", "rash", "--room", "quiz").stdout
        score = 'collective_predictor_score{predictor="ada",score="trust"}'
        wait_for(lambda: score in httpx.get(f"{second.url}/metrics").text)

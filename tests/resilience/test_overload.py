import signal

import httpx

from tests.harness import load
from tests.harness.deployment import Deployment
from tests.harness.system import wait_for


def test_full_streams_push_back_and_every_acknowledged_reading_is_judged(tmp_path):
    small = {"storage__input_bytes": "2MiB", "storage__log_bytes": "4MiB", "partitions": 1}
    with Deployment(tmp_path, **small) as deployment:
        (comparator,) = deployment.start().named("comparator")
        comparator.process.send_signal(signal.SIGSTOP)
        publisher, accepted = load.Publisher(deployment.nats_url), 0
        windows = load.windows(load.batches(1000, 5000), window_bytes=1)

        def offer():
            nonlocal accepted
            answer = publisher.send(next(windows))
            accepted += "error" not in answer
            return answer.get("error")

        def is_pushed_back():
            while not (error := offer()):
                pass
            assert error["description"] == "maximum bytes exceeded"
            warnings = " ".join(deployment.status()["warnings"])
            return (
                "waiting to write to collective.frames.0" in warnings and "READINGS is" in warnings
            )

        wait_for(is_pushed_back)
        metrics = httpx.get(deployment.named("sensor")[0].url + "/metrics").text
        assert 'collective_write_retries_total{reason="full"}' in metrics
        comparator.process.send_signal(signal.SIGCONT)
        wait_for(lambda: not offer())
        deployment.wait_for_readings(1000 * accepted)
        assert deployment.status()["readings"] == 1000 * accepted

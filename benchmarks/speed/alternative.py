"""What a Python user would otherwise build: FastStream and River, in one process.

Holt-Winters and a Gaussian scorer per series, with batch pulls, one acknowledgement per batch,
orjson and uvloop. It keeps nothing over a restart.

    python -m benchmarks.speed.alternative NATS_URL READINGS PULL_SIZE
"""

import sys
import time

import orjson
import uvloop
from faststream import AckPolicy, FastStream
from faststream.nats import JStream, NatsBroker, PullSub
from nats.js.api import AckPolicy as NatsAckPolicy
from nats.js.api import ConsumerConfig
from river import anomaly, time_series

SCORE_MIN = 0.99999


async def raw_batch(messages):
    return messages.raw_message


def build(url, expected, pull_size):
    broker = NatsBroker(url, logger=None, apply_types=False)
    app = FastStream(broker, logger=None)
    models, judged, began = {}, 0, 0.0

    def judge(name, value, gaps):
        if (pair := models.get(name)) is None:
            forecaster = time_series.HoltWinters(alpha=0.3, beta=0.05)
            pair = models[name] = [forecaster, anomaly.GaussianScorer(grace_period=20), 0]
        forecaster, scorer, seen = pair
        if seen >= 3:
            error = value - forecaster.forecast(1)[0]
            if scorer.score_one(None, error) > SCORE_MIN:
                gaps.append({"series": name, "actual": value, "error": error})
            scorer.learn_one(None, error)
        forecaster.learn_one(value)
        pair[2] = seen + 1

    @broker.subscriber(
        "readings.>",
        stream=JStream("READINGS", declare=False),
        durable="alternative",
        pull_sub=PullSub(pull_size, timeout=0.2, batch=True),
        config=ConsumerConfig(ack_policy=NatsAckPolicy.ALL, max_ack_pending=-1),
        ack_policy=AckPolicy.MANUAL,
        decoder=raw_batch,
        no_reply=True,
    )
    async def on_batch(messages):
        nonlocal judged, began
        began = began or time.perf_counter()
        gaps = []
        for message in messages:
            body = orjson.loads(message.data)
            if isinstance(body, list):
                for row in body:
                    judge((message.subject, row["room"], row["event_type"]), row["value"], gaps)
                judged += len(body)
            else:
                judge(message.subject, body["value"], gaps)
                judged += 1
        for gap in gaps:
            await broker.publish(orjson.dumps(gap), "gaps.alternative")
        await messages[-1].ack()
        if judged >= expected:
            print(orjson.dumps({"judged": judged, "seconds": time.perf_counter() - began}).decode())
            app.exit()

    return app


if __name__ == "__main__":
    uvloop.run(build(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])).run())

import asyncio
import json
import time

import nats
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from collective_ai.runtime.telemetry.tracing import Tracer
from tests.harness.receiver import Receiver
from tests.harness.system import System, stored, wait_for

TRACE, PUBLISHER_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def spans_in(receiver):
    requests = receiver.bodies("/v1/traces")
    resources = (resource for request in requests for resource in request.resource_spans)
    return [
        span for resource in resources for scope in resource.scope_spans for span in scope.spans
    ]


async def publish_with_a_traced_spike(url):
    now = time.time()
    calm = [{"event_type": "t", "value": 20 + n % 3, "ts": now - 500 + n} for n in range(500)]
    async with await nats.connect(url) as client:
        unsampled = {"traceparent": f"00-{'1' * 32}-{PUBLISHER_SPAN}-00"}
        await client.jetstream().publish(
            "readings.pump", json.dumps(calm).encode(), headers=unsampled
        )
        sampled = {"traceparent": f"00-{TRACE}-{PUBLISHER_SPAN}-01"}
        await client.jetstream().publish("readings.pump.t", b"900", headers=sampled)


def test_one_trace_follows_a_reading_to_its_incident(tmp_path):
    with Receiver(ExportTraceServiceRequest.FromString) as receiver:
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
        }
        with System(tmp_path, variables=variables) as system:
            asyncio.run(publish_with_a_traced_spike(system.nats_url))
            wait_for(lambda: len(spans_in(receiver)) >= 4, 30)
            incident = wait_for(lambda: stored(system.nats_url, "INCIDENTS"))[0]
    assert {span.trace_id.hex() for span in spans_in(receiver)} == {TRACE}
    children = {span.parent_span_id.hex(): span for span in spans_in(receiver)}
    parent, chain = PUBLISHER_SPAN, []
    while parent in children:
        chain.append(children[parent].name)
        parent = children[parent].span_id.hex()
    assert chain == ["sensor", "predictor", "comparator", "focus"]
    assert incident.headers["traceparent"] == f"00-{TRACE}-{parent}-01"


def test_a_protocol_that_is_not_spoken_turns_tracing_off_and_says_so(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4317")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    tracer = Tracer("sensor")
    assert not tracer.enabled
    assert "only as http/protobuf, and not as grpc" in tracer.warnings[0]

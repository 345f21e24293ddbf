import asyncio
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nats
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.harness.system import System, stored, wait_for

TRACE, PUBLISHER_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.server.spans += [span for scope in resource.scope_spans for span in scope.spans]
        self.send_response(200)
        self.end_headers()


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
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        receiver.spans = []
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{receiver.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
        }
        with System(tmp_path, variables=variables) as system:
            asyncio.run(publish_with_a_traced_spike(system.nats_url))
            wait_for(lambda: len(receiver.spans) >= 4, 30)
            incident = wait_for(lambda: stored(system.nats_url, "INCIDENTS"))[0]
        receiver.shutdown()
    assert {span.trace_id.hex() for span in receiver.spans} == {TRACE}
    children = {span.parent_span_id.hex(): span for span in receiver.spans}
    parent, chain = PUBLISHER_SPAN, []
    while parent in children:
        chain.append(children[parent].name)
        parent = children[parent].span_id.hex()
    assert chain == ["sensor", "predictor", "comparator", "focus"]
    assert incident.headers["traceparent"] == f"00-{TRACE}-{parent}-01"

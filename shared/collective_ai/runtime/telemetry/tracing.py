"""OpenTelemetry spans for the readings that their publishers sampled.

Trace context arrives in a `traceparent` header, rides with the reading's row, and leaves in the
headers of its gap and incident. With no exporter configured, the SDK is never imported.
"""

import logging
import os
from collections.abc import Mapping
from typing import TypeVar

Key = TypeVar("Key")

log = logging.getLogger(__name__)

TRACEPARENT = "traceparent"
PROTOCOL = "http/protobuf"


class Tracer:
    def __init__(self, service: str) -> None:
        self._service = service
        is_wanted, protocol = _configured(os.environ), _protocol(os.environ)
        self.enabled = is_wanted and protocol == PROTOCOL
        self.warnings: list[str] = []
        if is_wanted and not self.enabled:
            self.warnings.append(
                f"tracing is off: spans go out only as {PROTOCOL}, and not as {protocol}. Set "
                "OTEL_EXPORTER_OTLP_PROTOCOL to that, and use the collector's HTTP port (4318)"
            )
            log.warning(self.warnings[0])
        if self.enabled:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.resources import Resource
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import BatchSpanProcessor

            name = f"{os.environ.get('OTEL_SERVICE_NAME', 'collective')}-{service}"
            self._provider = TracerProvider(resource=Resource.create({"service.name": name}))
            self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))

    def follow(self, parents: Mapping[Key, str], since: float) -> dict[Key, str]:
        """Record this service's span, from `since` until now, under each sampled parent.

        Returns the traceparents to pass on.
        """
        if not (parents and self.enabled):
            return {}
        children = {parent: self._span(parent, since) for parent in set(parents.values())}
        return {key: child for key, parent in parents.items() if (child := children[parent])}

    def close(self) -> None:
        if self.enabled:
            self._provider.shutdown()

    def _span(self, parent: str, since: float) -> str | None:
        from opentelemetry import trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        propagator, carrier = TraceContextTextMapPropagator(), {TRACEPARENT: parent}
        context = propagator.extract(carrier)
        if not trace.get_current_span(context).get_span_context().is_valid:
            return None
        span = self._provider.get_tracer("collective").start_span(
            self._service, context, trace.SpanKind.CONSUMER, start_time=int(since * 1e9)
        )
        if not span.is_recording():
            return None
        span.set_attribute("messaging.system", "nats")
        span.end()
        propagator.inject(carrier, trace.set_span_in_context(span))
        return carrier[TRACEPARENT]


def _protocol(variables: Mapping[str, str]) -> str:
    general = variables.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    return (variables.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or general or PROTOCOL).strip()


def _configured(variables: Mapping[str, str]) -> bool:
    if variables.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return False
    if exporters := variables.get("OTEL_TRACES_EXPORTER"):
        return "otlp" in exporters.split(",")
    endpoints = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    return any(variables.get(name) for name in endpoints)

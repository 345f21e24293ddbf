"""OTLP requests and replies as bytes, in protobuf or JSON."""

from collections.abc import Sequence

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from collective_services.sensor.formats.values import load_json
from collective_services.sensor.limits import RESOURCE_BYTES_MAX, ROWS_MAX
from collective_services.sensor.refusals import Refusal, Reject


def parse_request(body: bytes, is_json: bool) -> ExportMetricsServiceRequest:
    request = ExportMetricsServiceRequest()
    try:
        if not is_json:
            request.ParseFromString(body)
        elif isinstance(document := load_json(body), dict):
            json_format.ParseDict(document, request, ignore_unknown_fields=True)
        else:
            raise Refusal("malformed", "an OTLP request is a JSON object")
    except (DecodeError, json_format.ParseError, OverflowError) as error:
        raise Refusal("malformed", f"not an OTLP metrics request: {str(error)[:200]}") from None
    _check_size(request)
    return request


def _check_size(request: ExportMetricsServiceRequest) -> None:
    points = 0
    for resource in request.resource_metrics:
        shared_bytes = resource.resource.ByteSize()
        for group in resource.scope_metrics:
            if shared_bytes + group.scope.ByteSize() > RESOURCE_BYTES_MAX:
                raise Refusal("too_large", f"a resource is at most {RESOURCE_BYTES_MAX} bytes")
            points += sum(map(_points, group.metrics)) or 1
            if points > ROWS_MAX:
                raise Refusal("too_large", f"a request holds at most {ROWS_MAX} points")


def _points(metric: Metric) -> int:
    kind = metric.WhichOneof("data")
    return len(getattr(metric, kind).data_points) if kind else 0


def success_reply(rejects: Sequence[Reject], is_json: bool) -> bytes:
    reply = ExportMetricsServiceResponse()
    if rejects:
        reply.partial_success.rejected_data_points = sum(reject.count for reject in rejects)
        reply.partial_success.error_message = rejects[0].detail
    return _encoded(reply, is_json)


def failure_reply(detail: str, is_json: bool) -> bytes:
    return _encoded(Status(message=detail), is_json)


def _encoded(message: Message, is_json: bool) -> bytes:
    return json_format.MessageToJson(message).encode() if is_json else message.SerializeToString()

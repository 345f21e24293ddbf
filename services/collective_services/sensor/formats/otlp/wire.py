"""OTLP requests and replies as bytes, in protobuf or JSON."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from collective_services.sensor.formats.otlp.messages import JsonRequest, ProtobufRequest
from collective_services.sensor.formats.values import load_json
from collective_services.sensor.refusals import Refusal, Reject

# Not strict, since OTLP writes a 64-bit number as a string.
_JSON_DECODER = msgspec.json.Decoder(JsonRequest, strict=False)

M = TypeVar("M", bound=Message)


class MalformedRequestError(Exception):
    """Unlike a `Refusal` of one point, it ends the reading of its request."""


class Request(NamedTuple):
    resources: Iterable[Any]  # with the fields in `messages`
    is_json: bool  # how the parts that are still encoded are written


def parse_request(body: bytes, is_json: bool) -> Request:
    """Protobuf's own JSON parser is ten times slower, and gets what is not in OTLP's spelling.

    It also takes `resource_metrics`, say, or the name of an enum's value.
    """
    if is_json:
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return Request(_JSON_DECODER.decode(body).resource_metrics, is_json=True)
        if not isinstance(document := load_json(body), dict):
            raise Refusal("malformed", "an OTLP request is a JSON object")
        body = _from_document(ExportMetricsServiceRequest, document).SerializeToString()
    with _as_malformed():
        return Request(ProtobufRequest.FromString(body).resource_metrics, is_json=False)


def parse_part(kind: type[M], encoded: bytes, is_json: bool) -> M:
    with _as_malformed():
        return _from_document(kind, load_json(encoded)) if is_json else kind.FromString(encoded)


def _from_document(kind: type[M], document: Any) -> M:
    with _as_malformed():
        if not isinstance(document, dict | None):
            raise json_format.ParseError(f"{kind.__name__} is not an object")
        return json_format.ParseDict(document or {}, kind(), ignore_unknown_fields=True)


@contextmanager
def _as_malformed() -> Iterator[None]:
    try:
        yield
    except (DecodeError, json_format.ParseError, OverflowError, Refusal) as error:
        raise MalformedRequestError(f"not an OTLP metrics request: {str(error)[:200]}") from None


def labels_of(attributes: Iterable[KeyValue]) -> dict[str, str]:
    return {attribute.key: _text(attribute.value) for attribute in attributes}


def _text(value: AnyValue) -> str:
    match value.WhichOneof("value"):
        case None:
            return ""
        case "array_value":
            return f"[{' '.join(map(_text, value.array_value.values))}]"
        case "kvlist_value":
            pairs = sorted(labels_of(value.kvlist_value.values).items())
            return f"{{{' '.join(f'{key}:{text}' for key, text in pairs)}}}"
        case "bool_value":
            return str(value.bool_value).lower()
        case kind:
            return str(getattr(value, kind))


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

"""The status of a request, as HTTP, gRPC or a word gives it, and whose fault a failure is."""

import re
from collections.abc import Mapping
from functools import lru_cache

from collective_ai.runtime.settings.metric_defaults import is_failed_value, labels_tell_of_failure

_GRPC_LABELS = """grpc_code grpc_status grpc.status grpc_response_status rpc_grpc_status_code
    rpc.grpc.status_code rpc.response.status_code""".split()  # noqa: SIM905
# Such as `code`, `status_class`, `httpStatus` or `http.response.status_code`; not `country_code`.
_HTTP_LABEL = re.compile(
    r"((http|response|resp|upstream|envoy|status)[._]?)*(status|code)([._]?(class|group|family))?",
    re.IGNORECASE,
)
_HTTP_CODE = re.compile(r"[1-5](\d\d|xx)")
_OUTCOME_LABEL = re.compile(r"([\w.]+[._])?(status|result|outcome|rcode|success(ful)?)")
_OF_CLIENT = re.compile(r"client|user|valid")
# In the order of their numbers.
_GRPC_CODES = """OK Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists
    PermissionDenied ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented Internal
    Unavailable DataLoss Unauthenticated""".split()  # noqa: SIM905
_GRPC_BY_NAME = {name.lower(): name for name in _GRPC_CODES} | {"cancelled": "Canceled"}
_GRPC_BY_NUMBER = {str(number): name for number, name in enumerate(_GRPC_CODES)}
# A server that sheds load (429, ResourceExhausted) has failed its user too.
_ERRORS = frozenset(
    """429 Unknown DeadlineExceeded ResourceExhausted Unimplemented Internal Unavailable
    DataLoss error""".split()  # noqa: SIM905
)


def status_code(labels: Mapping[str, str]) -> str:
    """Such as `503`, `5xx` or `Unavailable`; empty if the labels hold none."""
    grpc = ""
    for label in (*_GRPC_LABELS, "code"):
        text = labels.get(label, "").replace("_", "").lower()
        grpc = grpc or _GRPC_BY_NAME.get(text, "")
        grpc = grpc or (_GRPC_BY_NUMBER.get(text, "") if label != "code" else "")
    # The shortest name first: a proxy's `status` wins over its `upstream_status`.
    names = sorted(filter(_HTTP_LABEL.fullmatch, labels), key=lambda name: (len(name), name))
    values = (labels[name].lower() for name in names)
    http = next(filter(_HTTP_CODE.fullmatch, values), "")
    return grpc if grpc and (grpc != "OK" or not http) else http


def outcome(labels: Mapping[str, str]) -> str:
    """For requests with no status code: `OK`, `error` or `client_error`; empty if unknown."""
    said = {key: text.lower() for key, text in labels.items() if _OUTCOME_LABEL.fullmatch(key)}
    for key, text in sorted(said.items()):
        if is_failed_value(text) or ("success" in key and text == "false"):
            return "client_error" if _OF_CLIENT.search(text) else "error"
    return "OK" if said and not labels_tell_of_failure(labels) else ""


@lru_cache(maxsize=1024)
def is_error(code: str) -> bool:
    return code.startswith("5") or code in _ERRORS


@lru_cache(maxsize=1024)
def is_client_error(code: str) -> bool:
    return not is_error(code) and (code.startswith(("4", "client")) or code in _GRPC_CODES[1:])

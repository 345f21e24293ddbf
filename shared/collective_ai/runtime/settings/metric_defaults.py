"""Room settings that some series have by their names alone. A user's own settings win.

Golden signals and `up` tell of what users feel, so they have a high priority and wait out blips.
The housekeeping of scrapes, runtimes and kernels tells of causes at best, and never pages.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, TypeAlias, get_args

from collective_ai.runtime.names import SEPARATOR

Signal: TypeAlias = Literal[
    "traffic", "error_ratio", "client_error_ratio", "latency_p50", "latency_p99"
]
UP = "up"
WORKLOAD_LABEL = "workload"

#: A fault of one scrape interval shows in two readings, and in three where pods are staggered.
SIGNAL_WAIT_SECONDS = 90.0
#: A pod is often scraped before it listens, and after it has stopped.
DOWN_WAIT_SECONDS = 120.0

# A plant may call a series `process_temperature`, so common words are matched with what follows.
_HOUSEKEEPING = r"""
    scrape_(duration_seconds|samples_|series_added|body_size_bytes|timeout_seconds|sample_limit)
  | go_(gc_|memstats_|goroutines|threads|info|build_info|sched_|cpu_|memory_|sync_|cgo_|godebug_)
  | process_(cpu_(user_|system_)?seconds|cpu_usage|(resident|virtual)_memory|heap_bytes
      |(open|max)_fds|files_(open|max)|start_time_seconds|network_\w+_bytes|runtime_)
  | process\.(runtime|cpu|memory|thread)\.
  | (prometheus|promhttp|net_conntrack|node_scrape_collector|node_textfile|otelcol)_
  | node_(memory_(?!MemAvailable|SwapFree|HardwareCorrupted)|vmstat_(?!oom_kill)|sockstat_
      |softnet_|schedstat_|procs_|entropy_|timex_(?!sync_status)|time_seconds|filefd_|forks_|intr_
      |context_switches_|arp_|udp_queues|cpu_(scaling|frequency)_|netstat_)
  | python_(gc_|info) | (jvm|nodejs|dotnet|cpython|v8js|erlang_vm)[_.] | ALERTS(_FOR_STATE)?(?!\w)
"""
SIGNALS: tuple[Signal, ...] = get_args(Signal)
#: Finds, in series names laid end to end, at least all that have defaults.
CANDIDATES = re.compile(
    f"{SEPARATOR}({UP}|{'|'.join(SIGNALS)}|{_HOUSEKEEPING})".encode(), re.VERBOSE
)
_IS_HOUSEKEEPING = re.compile(_HOUSEKEEPING, re.VERBOSE)
# After the workload's name comes the metric and, for one instance or status code, its label.
_SIGNAL_ROOM = re.compile(rf"(?:^|/){WORKLOAD_LABEL}=[^/]*(?=/[^/]+(/[^/]+)?\Z)")
# Calls that a process makes would page a second time for the fault of the server that it calls.
NOT_SERVED = re.compile(r"client|outgoing|outbound|error|fail|size|bytes|active|in_?flight")
_DURATION = re.compile(r"duration|latency|[._]time|seconds")
_SERVED = re.compile(r"request|response|http|rpc|handl|server|latency")
_OF_LOAD = re.compile(r"_(total|count)\Z|in_?(flight|progress)|active|concurrent|connections")
_OF_FAILURES = re.compile(r"err|fail|restart|timeout|drop|reject|exception|panic|oom")
# The whole of a label's value, so that a route `/error` or a pod `failover-0` is none.
_FAILED_VALUE = re.compile(
    r"""5(\d\d|xx) | (?!no_?err)[\w .]*
    (err(or(s|ed)?)?|fail(ed|ure)?|timed?_?out|exception|panic|unavailable|exceeded)(_\w+)?""",
    re.IGNORECASE | re.VERBOSE,
)

Group: TypeAlias = Signal | Literal["up", "housekeeping"]
_SIGNAL = {"type": "gauge", "priority": "high", "page_after_seconds": SIGNAL_WAIT_SECONDS}
# Without requests there is no ratio and no latency, so only `traffic` can be missed.
_OF_REQUESTS = _SIGNAL | {"silent_after_seconds": "never"}
METRIC_DEFAULTS: dict[Group, dict[str, Any]] = {
    "traffic": _SIGNAL,
    "error_ratio": _OF_REQUESTS,
    "client_error_ratio": _OF_REQUESTS | {"priority": "normal"},
    "latency_p50": _OF_REQUESTS,
    "latency_p99": _OF_REQUESTS,
    "up": {"priority": "high", "page_after_seconds": DOWN_WAIT_SECONDS},
    "housekeeping": {"priority": "never"},
}


def is_housekeeping(metric: str) -> bool:
    return bool(_IS_HOUSEKEEPING.match(metric))


@lru_cache(maxsize=4096)
def times_requests(histogram: str) -> bool:
    is_served = _SERVED.search(histogram) and not NOT_SERVED.search(histogram)
    return bool(is_served and _DURATION.search(histogram)) and not is_housekeeping(histogram)


def is_mean_latency(event_type: str) -> bool:
    is_own = event_type.endswith("_mean") and not NOT_SERVED.search(event_type)
    return is_own and bool(_DURATION.search(event_type))


def follows_load(event_type: str, labels: Mapping[str, str], is_rate: bool) -> bool:
    """Whether an instance's series moves with its requests, and tells of no failure of its own.

    Of means and of counts by outcome, only sizes and calls to others do.
    """
    if tells_of_failure(event_type):
        return False
    if event_type.endswith("_mean"):
        return bool(NOT_SERVED.search(event_type))
    if labels_tell_of_failure(labels) and not NOT_SERVED.search(event_type):
        return False
    return bool(is_rate or _OF_LOAD.search(event_type))


def tells_of_failure(event_type: str) -> bool:
    return bool(_OF_FAILURES.search(event_type))


def is_failed_value(text: str) -> bool:
    return bool(_FAILED_VALUE.fullmatch(text))


def labels_tell_of_failure(labels: Mapping[str, str]) -> bool:
    """As `cause="timeout"`, `reply="503"` and `error="true"` do."""
    return any(is_failed_value(key if text == "true" else text) for key, text in labels.items())


def workload_of(room: str, event_type: str) -> str | None:
    """The room of the workload, if this series is one of its golden signals."""
    found = _SIGNAL_ROOM.search(room) if event_type in SIGNALS else None
    return room[: found.end()] if found else None


def is_outlier(room: str, event_type: str) -> bool:
    """Whether it is the signal of one instance or status code, which exists only while off."""
    workload = workload_of(room, event_type)
    return workload is not None and room.count("/", len(workload)) > 1


def group_of(room: str, event_type: str) -> Group | None:
    """Which of `METRIC_DEFAULTS` a series has."""
    if event_type == UP:
        return "up"
    if workload_of(room, event_type):
        return SIGNALS[SIGNALS.index(event_type)]
    return "housekeeping" if is_housekeeping(event_type) else None

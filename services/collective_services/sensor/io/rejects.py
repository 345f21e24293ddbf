"""Tells operators and senders what was refused or skipped."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from nats.errors import Error as NatsError

from collective_ai.runtime.names import from_token, to_token
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.telemetry import metrics
from collective_ai.runtime.telemetry.refusals import count_refusal
from collective_services.sensor.refusals import Reject

# A flood of bad input is counted in full, and shown in part.
REJECTS_PER_STEP_MAX = 1000
# Even if every character is escaped, this keeps within the server's 4 KiB for a protocol line.
REJECT_SUBJECT_MAX = 300


async def report(bus: Bus, rejects: Sequence[Reject], skipped: Mapping[str, int]) -> None:
    for reason, count in skipped.items():
        metrics.SKIPPED.labels(reason).inc(count)
    for reject in rejects:
        count_refusal(reject.reason, reject.subject, reject.detail, reject.count)
    for reject in rejects[:REJECTS_PER_STEP_MAX]:
        original = reject.subject.removeprefix(bus.subjects.prefix)[:REJECT_SUBJECT_MAX]
        tokens = [to_token(from_token(token)) or "_" for token in original.split(".")]
        with suppress(NatsError):
            await bus.client.publish(".".join([bus.subjects.rejects, *tokens]), reject.to_json())

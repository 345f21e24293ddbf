"""Tells a live reading from one out of a sender's buffer, and both from history.

A buffer and a backfill look alike: old readings in a rush. They differ in whether anyone was
watching. What a series did after it was first heard live is news, however late it comes.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import LIVE_CADENCES, LIVE_SECONDS, Timeliness
from collective_ai.runtime.frames.frame import Origin
from collective_ai.runtime.kernels import borrowing_kernel

#: Messages closer together than this belong to one upload.
UPLOAD_PAUSE_SECONDS = 0.25
#: After a series' first upload, anything this recent is news, even if it was never heard live.
RECENT_SECONDS = 3600.0

HISTORY_SPAN = np.dtype(
    [
        ("first_ts", "f8"),
        ("until_ts", "f8"),  # its newest reading before it was first heard live; 0 until then
        ("is_uploaded", "?"),  # its first upload is over
    ],
    align=True,
)


@borrowing_kernel
def note_message(history: Record, pause_seconds: float) -> None:
    history.is_uploaded |= pause_seconds >= UPLOAD_PAUSE_SECONDS


@borrowing_kernel
def timeliness_of(state: Record, ts: float, arrival: float, origin: int) -> int:
    """Call this before the reading becomes the newest in `state`, a `PREPROCESSOR` record."""
    history, lag = state.history, arrival - ts
    prompt_seconds = max(LIVE_SECONDS, LIVE_CADENCES * state.cadence.seconds)
    if not state.started:
        history.first_ts = ts
    if origin == Origin.STREAM_HISTORY:
        return Timeliness.BACKFILL.value
    if origin == Origin.BACKFILL:
        return Timeliness.LIVE.value if lag <= prompt_seconds else Timeliness.BACKFILL.value
    if origin == Origin.CURRENT or lag - state.clock.steady_lag <= prompt_seconds:
        if not history.until_ts:
            history.until_ts = state.ts if state.started else ts
        return Timeliness.LIVE.value
    is_recent = history.is_uploaded and ts > history.first_ts and lag <= RECENT_SECONDS
    is_news = is_recent or 0 < history.until_ts < ts
    return Timeliness.BUFFERED.value if is_news else Timeliness.BACKFILL.value

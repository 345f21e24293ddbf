"""What one message may hold. docs/limits.md lists these for users."""

MESSAGE_BYTES_MAX = 8 * 1024**2  # also an HTTP body, as sent
INFLATED_BYTES_MAX = 16 * 1024**2  # an HTTP body, decompressed
ROWS_MAX = 100_000
NAME_CHARS_MAX = 512  # room and event type together
SAMPLE_NAME_BYTES_MAX = 16 * 1024  # it holds several series' names
ROOM_DEPTH_MAX = 16  # which bounds the nesting of objects too
NESTING_MAX = 16  # of a prediction or a command
STATE_CHARS_MAX = 1024  # a string, or a list as JSON
RESOURCE_BYTES_MAX = 32 * 1024  # the attributes that all of an OTLP resource's points share
PREDICTION_BYTES_MAX = 8 * 1024

# Further ahead than a wrong zone, or a day and month swapped, the number is no time at all.
AHEAD_SECONDS_MAX = 366 * 86_400.0
# A clock that is meant to be right may still be ahead by this much.
DRIFT_SECONDS_MAX = 600.0
# A device whose clock was never set counts from 1970.
EARLIEST_TS = 365 * 86_400.0

# Series whose names an HTTP listener remembers. Past this it starts again, which costs only time.
SERIES_CACHED = 2_000_000

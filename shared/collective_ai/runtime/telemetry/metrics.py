"""Every Prometheus metric. Label values are bounded: rooms go through `RoomLabels`."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300)

# What flows through the loop.
READINGS = Counter("collective_readings", "Readings that the comparator finished.", ["room"])
GAPS = Counter("collective_gaps", "Gaps published.", ["room", "kind", "severity"])
REJECTED = Counter("collective_rejected", "Input that was refused.", ["reason"])
SKIPPED = Counter("collective_skipped", "Things accepted but not used, or dropped.", ["reason"])
SERIES = Gauge("collective_series", "Series held.", ["service", "shard"])
INCIDENTS_OPEN = Gauge("collective_incidents_open", "Incidents in the focus queue.", ["paged"])
PAGES = Counter("collective_pages", "Incidents that paged.", ["room"])
ALERTS = Counter("collective_alerts", "Attempts to deliver an alert.", ["receiver", "outcome"])
PAGES_UNDELIVERED = Gauge(
    "collective_pages_undelivered", "Pages that were dropped, and not acted on.", ["receiver"]
)
OUTCOMES = Counter("collective_outcomes", "Outcomes of predictions.", ["predictor", "outcome"])
PREDICTOR_SCORE = Gauge(
    "collective_predictor_score", "A predictor's track record.", ["predictor", "score"]
)
REFITS = Counter("collective_refits", "Refits by the learner.", ["outcome"])
MODELS = Counter("collective_models", "Decisions on model versions.", ["decision"])

# The pipeline's own health.
BACKLOG = Gauge("collective_backlog_messages", "Messages not yet read.", ["service", "shard"])
LATENCY = Histogram(
    "collective_latency_seconds",
    "How long the oldest message of a step had been stored when the step ended.",
    ["service"],
    buckets=_SECONDS,
)
SHARDS = Gauge("collective_shards", "Shards that this replica works on.", ["service"])
WRITE_RETRIES = Counter(
    "collective_write_retries", "Writes that a stream refused or left unanswered.", ["reason"]
)
LOST = Counter("collective_lost_messages", "Messages gone from a log unread.", ["service"])
SET_ASIDE = Counter("collective_set_aside", "Messages on which a step failed.", ["service"])
STUCK = Gauge("collective_shard_stuck", "Whether a shard keeps failing.", ["service", "shard"])
CHECKPOINTS = Counter("collective_checkpoints", "Checkpoints.", ["service", "outcome"])
LIMIT_USED = Gauge("collective_limit_used_ratio", "The share of a limit in use.", ["limit"])

# Peers.
PEER_TRUST = Gauge("collective_peer_trust", "Trust in a peer.", ["peer", "context"])
PEER_UP = Gauge("collective_peer_up", "Whether a peer's hellos are arriving.", ["peer"])
PEER_OFFERS = Gauge("collective_peer_offers", "Offers held, by decision.", ["peer", "decision"])
PEER_REFUSED = Counter("collective_peer_refused", "Records refused from peers.", ["reason"])


class RoomLabels:
    """Rooms as label values. Past the limit, a new room counts under its nearest labelled parent.

    Half of the limit is kept for first segments, so that deep rooms cannot crowd out a new site.
    """

    OTHER = "(other)"

    def __init__(self, labels_max: int) -> None:
        self._labels_max = labels_max
        self._labels: set[str] = set()

    def label(self, room: str) -> str:
        while room not in self._labels:
            parent = room.rpartition("/")[0]
            if len(self._labels) < (self._labels_max // 2 if parent else self._labels_max):
                self._labels.add(room)
            elif parent:
                room = parent
            else:
                return self.OTHER
        return room

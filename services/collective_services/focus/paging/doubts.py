"""Holds doubtful pages to the budget, whatever the estimate of chance is worth.

Each one runs up a debt of one page, which `focus.false_pages_per_week` pays off. While the debt is
at its limit, an incident pages only once it is beyond doubt.
"""

from collections.abc import Callable

import orjson

from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.focus.incidents.incident import Incident, Verdict

#: A page that never gets this far past the threshold says as much about chance as a near miss.
NARROW_MARGIN = 1.0
#: The lone spikes of healthy series stay under twice the threshold, which has learned from them.
BLIP_DELTA_MAX = 0.5
#: So many doubtful pages may come together, or a week's budget if that is more.
BURST_PAGES = 3.0
PAGES_MAX = 1000


def is_doubtful(incident: Incident, value: float) -> bool:
    """Whether an incident with evidence of this `value` is of a kind that healthy series have."""
    evidence = incident.evidence
    if incident.requested or incident.storm_id or evidence.ground in ("harm", "storm"):
        return False
    if value < evidence.threshold + NARROW_MARGIN:
        return True
    if incident.family != "value" or evidence.is_lasting:
        return False
    is_alone = evidence.witnesses - evidence.best_witness + evidence.company < 1
    is_blip = is_alone and evidence.off_until <= incident.opened and incident.delta < BLIP_DELTA_MAX
    return is_blip or incident.members[incident.lead].age_seconds < DAY_SECONDS


class DoubtfulPages:
    """A `high` series has a debt of its own. All others share one."""

    def __init__(
        self, per_week: float, verdict_of: Callable[[str], Verdict | None], state: bytes | None
    ) -> None:
        self._per_week, self._verdict_of = per_week, verdict_of
        # By incident: who owes for it, and when it paged.
        self._pages: dict[str, tuple[str, float]] = {
            incident_id: (debtor, time)
            for incident_id, debtor, time in orjson.loads(state or b"[]")
        }

    def add(self, incident: Incident, time: float) -> None:
        self._pages[incident.incident_id] = _debtor(incident), time
        if len(self._pages) > PAGES_MAX:
            del self._pages[next(iter(self._pages))]

    def clear(self, incident: Incident) -> None:
        """It has turned out to be beyond doubt."""
        self._pages.pop(incident.incident_id, None)

    def has_room_for(self, incident: Incident, time: float) -> bool:
        own, debt = _debtor(incident), 0.0
        owed = (
            paged
            for incident_id, (debtor, paged) in self._pages.items()
            if debtor == own and paged <= time and self._verdict_of(incident_id) != "real"
        )
        # The debt is the most by which the pages since any one of them exceed the budget since.
        for count, paged in enumerate(sorted(owed, reverse=True), 1):
            debt = max(debt, count - self._per_week * (time - paged) / WEEK_SECONDS)
        return debt + 1 <= max(BURST_PAGES, self._per_week)

    def save(self) -> bytes:
        return orjson.dumps([(incident_id, *page) for incident_id, page in self._pages.items()])


def _debtor(incident: Incident) -> str:
    return incident.lead if incident.evidence.priority == "high" else ""

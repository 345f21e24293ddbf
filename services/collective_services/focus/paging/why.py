"""Why an incident paged or did not, and how near it came."""

import math

from collective_services.focus.incidents.evidence import Discount, Ground
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.wording import span

_GROUNDS: dict[Ground, str] = {
    "request": "a limit or prediction that you set has failed",
    "size": "it was so far from normal",
    "duration": "it had lasted so long",
    "breadth": "more than one series was off",
    "storm": "many other rooms were off at the same time",
    "harm": "the change is large enough for users to feel, and it has lasted",
}
_DISCOUNTS: dict[Discount, str] = {
    "expected": "this was marked as expected",
    "returning": "the series was on its way back to an earlier level",
    "verdicts": "earlier incidents here were judged to be noise",
    "lesson": "its like was judged to be noise in other rooms, and it is not much worse",
    "routine": "the series has done the same at this time of day",
    "precedent": "the series has often departed before",
    "youth": "the series is too young for its normal range to be known",
    "first_day": "the series has not seen a whole day, so this may be its daily swing",
    "explained": "golden signals speak for it, or it is only new or unlike its siblings",
    "space_left": "most of the free space is still there",
    "few_events": "it may be no more than one or two events",
    "brief": "it has not lasted long enough",
}


def page_reason(incident: Incident, time: float) -> str:
    """The sentence for an incident that pages at `time`."""
    lasted = time - incident.opened
    when = f"after {span(lasted)}" if lasted >= 1 else "at once"
    if incident.family == "projection":
        return f"It paged {when}, because the series is heading for a limit."
    if incident.members[incident.lead].is_offline:
        return f"It paged {when}, because nothing can be known of a sender that is offline."
    if incident.evidence.ground == "harm" and incident.lacks_data:
        return f"It paged {when}, because the target has stayed down."
    if incident.evidence.ground in ("size", "duration") and incident.lacks_data:
        return f"It paged {when}, because there had been no valid reading for so long."
    if incident.evidence.ground == "breadth" and incident.member_count == 1:
        return f"It paged {when}, because other series of its room moved with it."
    return f"It paged {when}, because {_GROUNDS[incident.evidence.ground or 'storm']}."


def why(incident: Incident) -> str:
    evidence = incident.evidence
    if incident.page_reason:
        return incident.page_reason
    opening = "It has not paged" if incident.is_open else "It did not page"
    if incident.withheld:
        return f"{opening}, because its room is silenced."
    if evidence.is_waiting:
        wait = span(evidence.wait_seconds)
        return f"{opening}, because it must last {wait} first (page_after_seconds)."
    if evidence.is_over_budget:
        return f"{opening}, because it is doubtful, and pages like it have used up the budget."
    if evidence.priority == "never":
        return f"{opening}, because its room's priority is never."
    if (
        evidence.discount in ("explained", "brief", "few_events", "space_left")
        and not evidence.strength
    ):
        return f"{opening}, because {_DISCOUNTS[evidence.discount]}."
    if evidence.discount == "lesson":
        return f"{opening}, because {_DISCOUNTS[evidence.discount]}."
    percent = math.floor(100 * nearness(incident))
    reached = f"{percent}%" if percent else "under 1%"
    sentence = f"{opening}: it came {reached} of the way to a page at {evidence.priority} priority"
    if evidence.discount:
        return f"{sentence}, and counts for less because {_DISCOUNTS[evidence.discount]}."
    return f"{sentence}."


def nearness(incident: Incident) -> float:
    """From 0 to 1, which is a page. At 0.1, chance gives its like ten times too often to page."""
    evidence = incident.evidence
    if incident.paged is not None or evidence.ground:
        return 1.0
    return math.exp(-evidence.shortfall) if evidence.strength else 0.0

"""The sentence that says why an incident paged."""

from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.wording import span
from collective_services.focus.paging.rule import Ground, ground_of

_GROUNDS: dict[Ground, str] = {
    "size": "it was so far from normal",
    "duration": "it had lasted so long",
    "breadth": "more than one series was off",
}


def page_reason(incident: Incident, time: float, bar: float) -> str:
    if incident.requested:
        return "It paged at once, because a limit or prediction that you set has failed."
    lasted = time - incident.opened
    when = f"after {span(lasted)}" if lasted >= 1 else "at once"
    return f"It paged {when}, because {_GROUNDS[ground_of(incident, bar)]}."

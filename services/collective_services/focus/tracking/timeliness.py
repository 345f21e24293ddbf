"""Whether an incident is happening now, happened while its sender was offline, or is history.

Only history alerts nobody. An incident takes the timeliness of its most urgent news, so one that
began in history alerts if it goes on live.
"""

from collective_ai.runtime.forecasting.status import LIVE_CADENCES, LIVE_SECONDS
from collective_ai.runtime.protocol.events import DepartureEvent, EventTimeliness, GapEvent
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.wording import span

_BY_URGENCY: tuple[EventTimeliness, ...] = ("backfill", "buffered", "live")


def timeliness_of(event: GapEvent | DepartureEvent, cadence_seconds: float) -> EventTimeliness:
    """The predictor's word or, for an event that no reading caused, by how soon it came."""
    if "timeliness" in event:
        return event["timeliness"]
    delay_seconds = event["arrival"] - event["time"]
    is_prompt = delay_seconds <= LIVE_SECONDS or delay_seconds <= LIVE_CADENCES * cadence_seconds
    return "live" if is_prompt else "backfill"


def note_timeliness(incident: Incident, timeliness: EventTimeliness) -> None:
    if timeliness != incident.timeliness:
        incident.timeliness = max(incident.timeliness, timeliness, key=_BY_URGENCY.index)


def is_about(event: GapEvent | DepartureEvent, incident: Incident) -> bool:
    """Late readings can be wrong while those in order are right, and the other way round."""
    return event.get("late", False) == incident.is_late


def must_stay_apart(incident: Incident, event: GapEvent, cadence_seconds: float) -> bool:
    """A gap in history must not make a present incident page."""
    is_history = timeliness_of(event, cadence_seconds) == "backfill"
    return not is_about(event, incident) or (is_history and incident.timeliness != "backfill")


def offline_sentence(event: GapEvent) -> str:
    delay = span(event["arrival"] - event["time"])
    return f"This happened while its sender was offline, and was reported {delay} later."

"""Entries of focus' log, written by hand, for tests that need no detector."""

import itertools
import json

from collective_ai.core.compare import severity_of
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import iso
from collective_services.focus.core import Focus

START = 1_767_571_200.0  # Monday 2026-01-05, 00:00 UTC
PUMP = "plant/pump/temperature"

_numbers = itertools.count()


def about(series, at):
    room, _, event_type = series.rpartition("/")
    return {"room": room, "event_type": event_type, "position": 0, "time": at, "arrival": at}


def gap(series=PUMP, at=START, delta=0.5, kind="deviation", actual=70.0, **more):
    """A gap of a series that reads about 60 every 10 seconds."""
    place = about(series, at)
    numbers = {"predicted": 60.0, "lower": 58.5, "upper": 61.5, "actual": actual}
    public = {
        "gap_id": f"{next(_numbers):016x}",
        "room": place.pop("room"),
        "event_type": place.pop("event_type"),
        "ts": iso(at),
        "kind": kind,
        **(dict.fromkeys(numbers) if kind in ("silent", "invalid") else numbers),
        "delta": delta,
        "confidence": 0.9,
        "severity": severity_of(delta).value,
        "focus_score": 0.9 * delta,
    }
    flags = dict.fromkeys(("is_rate", "warming_up", "requested", "returning"), False)
    usual = {"unit": "°C", "readings_seen": 1000, "cadence_seconds": 10.0, **flags}
    return {"type": "gap", "gap": public, **place, **usual, **more}


def news(status, series=PUMP, at=START, actual=70.0, delta=0.5):
    return {"type": "departure", "status": status, "actual": actual, "delta": delta} | about(
        series, at
    )


def fault(series=PUMP, at=START, actual=95.0, **more):
    """A departure that is large and long enough to page."""
    first = gap(series, at, 0.95, actual=actual, **more)
    return [first, news("ongoing", series, at + 300, actual, delta=0.95)]


def departure(series=PUMP, at=START, delta=0.5, readings=1, actual=70.0, **more):
    """A whole departure of a month-old series, with the news that the comparator would send."""
    first = gap(series, at, delta, actual=actual, **{"readings_seen": 250_000, **more})
    times = [at + 10 * (2**n - 1) for n in range(1, readings.bit_length())]
    lasting = [news("ongoing", series, time, actual, delta) for time in times]
    return [first, *lasting, news("recovered", series, at + 10 * (readings + 16))]


def together(*departures):
    """The events of several departures in order of time."""
    return sorted(itertools.chain(*departures), key=lambda event: event["time"])


def progress(at, series=1, **more):
    counts = {"readings": 0, "series": series, "totals": {}, "flooding_room": None}
    tick = {"position": 0, "arrival": at, "after_outage": False, "event_time": at}
    return {"type": "progress", **tick, **counts, **more}


def coalition(change, coalition_id, series, at, absorbed=(), room="plant/pump"):
    """The comparator's notice of a change, with the fields that focus reads."""
    notice = {
        "notice": "coalition",
        "change": change,
        "coalition_id": coalition_id,
        "series": list(series),
        "absorbed": list(absorbed),
        "cause": f"Time to {change}.",
        "time": at,
    }
    return {"type": "notice", "notice": notice, **about(f"{room}/", at)}


def action(verb, at=START, **more):
    return {"type": "action", "action_id": f"a{next(_numbers)}", "action": verb, "time": at, **more}


def silence(room, starts, seconds, repeat=None, timezone="UTC", **more):
    window = {"starts": starts, "seconds": seconds, "repeat": repeat, "timezone": timezone}
    return action("silence", START - 7 * 86_400, room=room, window=window, **more)


def undo(done, at=START):
    return {"type": "undo", "action_id": done["action_id"], "time": at}


class FocusDriver:
    """A focus core and all that it has published. Keywords are sections of the settings."""

    def __init__(self, **settings):
        self.settings = Settings(**settings)
        self.focus = Focus(self.settings)
        self.publications = []

    def feed(self, *entries):
        self.publications += self.focus.step(entries)

    def act(self, verb, at=START, which=-1):
        done = action(
            verb, at, incident_id=self.incidents[which]["incident_id"], by="the night shift"
        )
        self.feed(done)
        return done

    def restart(self):
        self.focus = Focus(self.settings, self.focus.save())

    def notifications(self, receiver):
        return [notification.body for notification in self.focus.outbox.waiting(receiver, 1000)]

    @property
    def messages(self):
        return [
            json.loads(each.payload) for each in self.publications if each.stream == "INCIDENTS"
        ]

    @property
    def incidents(self):
        return list({message["incident_id"]: message for message in self.messages}.values())

    @property
    def pages(self):
        return [incident for incident in self.incidents if incident["paged"]]

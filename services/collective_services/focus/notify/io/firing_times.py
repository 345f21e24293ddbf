"""Keeps each alert firing at a receiver for long enough that a person hears of it.

Alertmanager waits for `group_wait` before it notifies, and tells nobody of an alert that is
resolved by then. The time counts from delivery, since a page and its resolution can be due
together: after a retry, or for a fault in a sender's buffer.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator

from collective_services.focus.notify.alerts import incident_id_of, is_firing
from collective_services.focus.notify.due import DueAlerts
from collective_services.focus.notify.outbox import Notification


class FiringTimes:
    def __init__(self, seconds_min: float, due: DueAlerts, started: float) -> None:
        self._seconds_min, self._due = seconds_min, due
        self._started = started  # The process before may have sent a page just then.
        self._sent: OrderedDict[str, float] = OrderedDict()  # recent pages, by incident id

    def note_sent(self, batch: list[Notification], now: float) -> None:
        for alert in (each.body for each in batch if self._seconds_min and is_firing(each.body)):
            self._sent[incident_id_of(alert)] = now
            self._sent.move_to_end(incident_id_of(alert))
        while self._sent and now - next(iter(self._sent.values())) > self._seconds_min:
            self._sent.popitem(last=False)

    def without_early_resolutions(
        self, waiting: Iterable[Notification], now: float
    ) -> Iterator[Notification]:
        """What an operator has closed is resolved at once: a person has heard of it."""
        if not self._seconds_min:
            yield from waiting
            return
        unsent_pages: set[str] = set()
        held: set[str] = set()
        for each in waiting:
            key = incident_id_of(each.body)
            sent = now if key in unsent_pages else self._sent.get(key, self._started)
            if is_firing(each.body):
                unsent_pages.add(key)
            elif now - sent < self._seconds_min and not self._due.was_closed_by_operator(each.body):
                held.add(key)
            if key not in held:
                yield each

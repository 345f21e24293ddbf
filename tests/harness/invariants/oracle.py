"""Holds the four invariants, from outside: it imports nothing of the product.

It knows what was sent and what operators did, and sees the public streams, the counts of `status`
and the alerts at a receiver.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.harness.invariants.sender_record import SenderRecord

ALERT_SECONDS = 70.0  # docs/incidents.md: an alert is held for 65 s at most, and ticks take time
FUTURE_SECONDS = 366 * 86_400
CLOSING_VERBS = ("expect", "accept", "dismiss")


class Violation(AssertionError):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


@dataclass
class OwedAlert:
    room: str
    since: float  # when its breach was first reported
    arrival: float  # of the reading


class Oracle:
    def __init__(self):
        self.standing = {}  # the actions that have not been undone, by id
        self.incidents = {}  # the latest message about each
        self.firing = {}  # alerts' ids, and when each left
        self.seen = Counter()  # what was checked, to show that a run was no empty one
        self._resolved = {}  # alerts' ids, and when each was last resolved
        self._alert_ids = defaultdict(set)  # by incident: its own, and its storms'
        self._targets = {}  # by action: the incidents that it was on
        self._limit_gaps = {}  # by gap id: room and time
        self._breaches = defaultdict(dict)  # by room and incident: the time of the latest gap
        self._owed = []
        self._muted_until = defaultdict(float)  # by room: the latest undo that found it muted
        self._accepted_rooms = set()
        self._senders = defaultdict(SenderRecord)
        self._sent, self._may_be, self._counted = 0, Counter(), Counter()
        self._refusals_owed = 0

    def sent(self, message, arrival):
        room, sender = message.machine.room, self._senders[message.machine.room]
        for reading in sorted(message.readings, key=lambda each: each.payload["ts"]):
            if reading.payload["ts"] > arrival + FUTURE_SECONDS:
                self._refusals_owed += 1
                continue
            self._sent += len(reading.payload) - 1
            self._may_be += sender.reasons(reading)
            since = sender.breaching_since(reading, arrival)
            sender.note(reading)
            if not since or message.is_backfill or self._is_muted(room, arrival):
                continue
            # The buffered rest of a silenced breach does not show that it outlasted the silence.
            if max(since, reading.taken) > self._muted_until[room]:
                self._owed.append(OwedAlert(room, since, arrival))

    def refused(self, rejects):
        self._refusals_owed -= len(rejects)

    def operated(self, entry, answered_id):
        """A repeat is answered with the id of the first action, whose undo then takes back both."""
        if entry["type"] == "undo":
            # What an operator had closed was not owed then, even if the receiver was down.
            self._owed = [each for each in self._owed if not self._was_told(each)]
            muted = (room for room in self._senders if self._is_muted(room, entry["time"]))
            self._muted_until |= dict.fromkeys(muted, entry["time"])
            standing = self.standing.items()
            self.standing = {at: each for at, each in standing if each["action_id"] != answered_id}
            return
        self.standing[entry["action_id"]] = entry | {"action_id": answered_id}
        targets = self._targets[entry["action_id"]] = self._sharing(entry.get("incident_id"))
        if entry["action"] == "accept":
            self._accepted_rooms |= self._rooms_of(targets)

    def published(self, stream, message, now):
        if stream == "GAPS":
            if message["kind"] == "limit":
                self._limit_gaps[message["gap_id"]] = message["room"], now
            return
        key = message["incident_id"]
        self.incidents[key] = message
        self._alert_ids[key] |= {key, message["storm_id"] or key}
        for room, time in filter(None, map(self._limit_gaps.get, message["new_gap_ids"])):
            self._breaches[room][key] = time

    def received(self, alert, now):
        """No alert leaves during a silence, and firing and resolved take turns."""
        key, is_firing = alert["incident_id"], alert["state"] == "open"
        if is_firing == (key in self.firing):
            raise Violation("resolves", f"{key} is {alert['state']} twice running")
        if not is_firing:
            del self.firing[key]
            self._resolved[key] = now
            return
        self.firing[key] = now
        self.seen["pages"] += 1
        if all(self._is_silenced(room, now) for room in self._rooms_of(self._sharing(key))):
            raise Violation("silence", f"{key} left while all its rooms were silenced")

    def check_breaches(self, now):
        """An unsilenced breach alerts. One that is silenced before its alert leaves is let off."""
        waiting = [each for each in self._owed if not self._is_muted(each.room, now)]
        self._owed = [each for each in waiting if not self._was_told(each)]
        self.seen["breaching readings"] += len(waiting) - len(self._owed)
        for owed in self._owed:
            if now - owed.arrival > ALERT_SECONDS:
                raise Violation("breach", f"no alert by {now} for {owed}")

    def excuse_held_breaches(self, now):
        """While the receiver is down, only an alert that may not be queued yet is let off."""
        self._owed = [
            each
            for each in self._owed
            if now - each.arrival > ALERT_SECONDS or not self._is_muted(each.room, now)
        ]

    def check_resolved(self):
        """Call this when all series are back. After `accept`, the old level may be a fault."""
        for key in self.firing:
            still_open = [each for each in self._sharing(key) if self.is_open(each)]
            if not still_open or not all(self._was_accepted(each) for each in still_open):
                raise Violation("resolves", f"{key} is firing: {self.incidents[key]['story']}")

    def check_counts(self, readings, totals):
        """Every reading is judged, or is counted under a reason that can be true of it."""
        if readings != self._sent or self._refusals_owed:
            raise Violation("counts", f"{readings} of {self._sent}, {self._refusals_owed} refusals")
        for reason in ("late", "repeated", "while_off", "invalid", "refused"):
            count = totals[reason] - self._counted[reason]
            if count > self._may_be[reason]:
                raise Violation("counts", f"{count} {reason}, of {self._may_be[reason]} possible")
            self.seen[reason] += count
        self._counted, self._may_be = Counter(totals), Counter()

    def is_open(self, key):
        return self.incidents[key]["state"] == "open"

    def _was_told(self, owed):
        for key, gap_time in self._breaches[owed.room].items():
            if gap_time < owed.since:
                continue
            done = [each for at, each in self.standing.items() if key in self._targets[at]]
            if any(each["action"] in CLOSING_VERBS and each["time"] > owed.since for each in done):
                return True
            if any(each["action"] == "acknowledge" and each["time"] < owed.since for each in done):
                continue
            for alert_id in self._alert_ids[key]:
                if alert_id in self.firing or self._resolved.get(alert_id, 0) >= owed.arrival:
                    return True
        return False

    def _sharing(self, alert_id):
        return {key for key, ids in self._alert_ids.items() if alert_id in ids}

    def _rooms_of(self, keys):
        return {member["room"] for key in keys for member in self.incidents[key]["members"]}

    def _was_accepted(self, key):
        return bool(self._rooms_of([key]) & self._accepted_rooms)

    def _rules_on(self, room, verb):
        rules = (each for each in self.standing.values() if each["action"] == verb)
        return [each for each in rules if f"{room}/".startswith(f"{each['room']}/")]

    def _is_silenced(self, room, now):
        windows = (each["window"] for each in self._rules_on(room, "silence"))
        return any(0 <= now - each["starts"] < each["seconds"] for each in windows)

    def _is_muted(self, room, now):
        return self._is_silenced(room, now) or bool(self._rules_on(room, "retire"))

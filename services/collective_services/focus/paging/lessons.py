"""What operators' verdicts in one room teach about other rooms: siblings', and peers'.

A *lesson* is a verdict with the pattern of its incident: which kinds of series moved which way, how
far and for how long. It holds no value, so it suits any machine of the kind. A room takes lessons
only if its `lessons` setting says so.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.strict import load_json
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.focus.incidents.incident import Incident

OWN_LESSONS_MAX = 1000  # Past this, the oldest is forgotten.
#: With the next two, this keeps a list of lessons within one message.
LISTED_LESSONS_MAX = 256
MOVES_CHARS_MAX, NOTE_CHARS_MAX = 1500, 300
#: Two patterns are alike if they have this share of their moves in common.
COMMON_SHARE_MIN = 0.5
#: Noise speaks for an incident up to ten times as far off, and up to twice as long.
SIZE_MARGIN, LENGTH_FACTOR, LENGTH_SLACK_READINGS = 2.3, 2.0, 2.0
#: No lesson holds a page back for longer, whatever its issuer says.
HOLD_SECONDS_MAX = 4 * 3600.0
#: An older series has precedents and verdicts of its own.
YOUNG_SECONDS = 2 * WEEK_SECONDS
_RATIO_MIN = 1e-6  # A band of no width gives a delta of 1.

LessonVerdict: TypeAlias = Literal["real", "noise", "expected"]


class Pattern(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    moves: tuple[str, ...]  # each an event type after its direction, such as "+cpu"
    size: Annotated[float, Field(ge=0)]  # ln(how many times its threshold a series was off)
    seconds: Annotated[float, Field(ge=0)]

    @classmethod
    def of(cls, incident: Incident) -> Self:
        members = [m for m in incident.members.values() if in_subtree(m.room, incident.room)]
        moves = {_direction(m.swing) + m.event_type for m in members}
        return cls(
            moves=tuple(sorted(moves)),
            size=max((-math.log(max(1 - m.delta, _RATIO_MIN)) for m in members), default=0),
            seconds=max((m.readings_off * m.cadence_seconds for m in members), default=0),
        )

    @property
    def is_small(self) -> bool:
        return 0 < sum(map(len, self.moves)) + 3 * len(self.moves) <= MOVES_CHARS_MAX

    def is_like(self, other: "Pattern") -> bool:
        ours, theirs = set(self.moves), set(other.moves)
        return len(ours & theirs) >= COMMON_SHARE_MIN * len(ours | theirs)

    def covers(self, other: "Pattern", cadence_seconds: float) -> bool:
        seconds = LENGTH_FACTOR * (self.seconds + LENGTH_SLACK_READINGS * cadence_seconds)
        is_brief = other.seconds < min(seconds, HOLD_SECONDS_MAX)
        return is_brief and other.size < self.size + SIZE_MARGIN


class Judged(BaseModel):
    """The part of a lesson that an offer holds."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    verdict: LessonVerdict
    pattern: Pattern

    @property
    def is_real(self) -> bool:
        return self.verdict == "real"

    def excuses(self, pattern: Pattern, cadence_seconds: float) -> bool:
        return not self.is_real and self.pattern.covers(pattern, cadence_seconds)


class Lesson(Judged):
    id: str  # of its action, or of its offer
    room: str
    event_type: str  # with the cadence, of its incident's lead
    cadence_seconds: float
    tags: dict[str, str]
    note: str = ""  # the operator's comment
    peer: str | None = None
    incident_id: str | None = None


_STORED = TypeAdapter(dict[Literal["own", "borrowed"], list[Lesson]])
LESSON_LIST = TypeAdapter(list[Lesson])


class Lessons:
    """This deployment's own, and those of peers that it has admitted."""

    def __init__(self, settings: Settings, state: bytes | None) -> None:
        stored = load_json(_STORED, state or b'{"own": [], "borrowed": []}', "lessons")
        self._own = {lesson.id: lesson for lesson in stored["own"]}
        self._borrowed = stored["borrowed"]
        self._settings, self._encoded = settings, state

    def learn(self, action_id: str, verdict: LessonVerdict, note: str, incident: Incident) -> None:
        if action_id in self._own or not _is_learned(incident):
            return
        if not (pattern := Pattern.of(incident)).is_small:
            return
        lead = incident.members[incident.lead]
        self._own[action_id] = Lesson(
            verdict=verdict,
            pattern=pattern,
            id=action_id,
            room=incident.room,
            event_type=lead.event_type,
            cadence_seconds=lead.cadence_seconds,
            tags=self._settings.peers.tags_of(incident.room),
            note=note[:NOTE_CHARS_MAX],
            incident_id=incident.incident_id,
        )
        if len(self._own) > OWN_LESSONS_MAX:
            del self._own[next(iter(self._own))]
        self._encoded = None

    def undo(self, action_id: str) -> None:
        if self._own.pop(action_id, None):
            self._encoded = None

    def borrow(self, lessons: Sequence[Any]) -> None:
        """Replace all that came from peers."""
        self._borrowed, self._encoded = LESSON_LIST.validate_python(lessons), None

    def holds_back(self, incident: Incident) -> bool:
        """Whether its like was more often noise than real elsewhere, and never real here."""
        may_hold = self._has_lessons() and incident.evidence.priority != "high"
        if not (may_hold and _is_learned(incident)) or not all(
            each.age_seconds < YOUNG_SECONDS
            and each.state != "shifted"  # It sends no more news, so it could outlast no lesson.
            and self._settings.rooms_for(each.room, each.event_type, each.label_text).lessons
            == "hold"
            for each in incident.members.values()
        ):
            return False
        pattern, cadence = Pattern.of(incident), incident.members[incident.lead].cadence_seconds
        here = (each for each in self._standing() if each.room == incident.room)
        if any(each.is_real and each.pattern.is_like(pattern) for each in here):
            return False
        alike = list(self._alike(incident, pattern))
        noise = sum(each.excuses(pattern, cadence) for each in alike)
        return noise > sum(each.is_real for each in alike)

    def note_for(self, incident: Incident) -> str | None:
        """A sentence for its story: the lesson that holds it back, or else one with a comment."""
        if not (self._has_lessons() and _is_learned(incident) and self._takes_part(incident.room)):
            return None
        pattern, is_held = Pattern.of(incident), incident.paged is None
        cadence, alike = (
            incident.members[incident.lead].cadence_seconds,
            self._alike(incident, pattern),
        )
        told = [
            each for each in alike if (each.excuses(pattern, cadence) if is_held else each.note)
        ]
        if not told:
            return None
        lesson = max(reversed(told), key=lambda each: (each.is_real, bool(each.note)))
        where = lesson.room + (f" at the peer {lesson.peer}" if lesson.peer else "")
        comment = f': "{lesson.note}"' if lesson.note else ""
        return f"Its like in {where} was judged to be {lesson.verdict}{comment}."

    def listing(self) -> dict[str, Any]:
        """For the peer agent: the newest own lessons, the ids of all, and what it has lent."""
        standing = self._standing()
        return {
            "newest": LESSON_LIST.dump_python(standing[-LISTED_LESSONS_MAX:], mode="json"),
            "standing": [each.id for each in standing],
            "borrowed": {each.id: bool(each.note) for each in self._borrowed},
        }

    def save(self) -> bytes:
        self._encoded = self._encoded or _STORED.dump_json(
            {"own": list(self._own.values()), "borrowed": self._borrowed}
        )
        return self._encoded

    def _has_lessons(self) -> bool:
        return bool(self._own or self._borrowed)

    def _standing(self) -> list[Lesson]:
        """Only the latest word on an incident stands."""
        return list({each.incident_id: each for each in self._own.values()}.values())

    def _takes_part(self, room: str) -> bool:
        return self._settings.rooms_for(room).lessons != "off"

    def _alike(self, incident: Incident, pattern: Pattern) -> Iterator[Lesson]:
        """Of peers that are still allowed, and then of its sibling rooms; the oldest first."""
        peers, room = self._settings.peers, incident.room
        tags = peers.tags_of(room)
        for each in (*self._borrowed, *self._standing()):
            if each.tags != tags or not each.pattern.is_like(pattern):
                continue
            if each.peer:
                is_allowed = each.peer in peers.known and peers.known[each.peer].take_models
            else:
                is_allowed = _are_siblings(each.room, room) and self._takes_part(each.room)
            if is_allowed:
                yield each


def _are_siblings(room: str, other: str) -> bool:
    """Their paths differ in one part, as those of the same disk on two hosts do."""
    ours, theirs = room.split("/"), other.split("/")
    return len(ours) == len(theirs) and sum(map(operator.ne, ours, theirs)) == 1


def _direction(swing: float) -> str:
    return "+" if swing > 0 else "-" if swing < 0 else "="


def _is_learned(incident: Incident) -> bool:
    """Whether it rests on learned bands alone: not on a limit, a prediction or missing data."""
    is_requested = incident.requested or any(each.requested for each in incident.members.values())
    return incident.family == "value" and not is_requested

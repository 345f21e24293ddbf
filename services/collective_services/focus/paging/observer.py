"""Turns a member of an incident, and what is known of its series, into an `Observation`."""

import math

from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.focus.incidents.evidence import Discount
from collective_services.focus.incidents.incident import Incident, IncidentMember
from collective_services.focus.paging import evidence as measure
from collective_services.focus.paging.evidence import Observation, size_of
from collective_services.focus.paging.precedents import Precedents
from collective_services.focus.paging.verdicts import FAVOUR_EVIDENCE, REAL_MIN, Verdicts

#: A broken relation counts only by lasting, and at most at this size: its band is narrow. It is no
#: witness, since it follows from the readings of the other members.
RELATION_SIZE_MAX = 0.6
#: Zero is as far as most quantities can fall, however wide their band. It holds at least this size.
STOPPED_SIZE = 1.5
#: Until each hour has been seen, a slow change is more often the day's swing than a fault. That is
#: unlikely in a series' first hour.
FIRST_DAY_FROM_SECONDS, FIRST_DAY_SECONDS = 3600.0, 26 * 3600.0
#: Until each has been seen twice, nothing says how days differ: it may be by the whole swing.
SECOND_DAY_SECONDS = FIRST_DAY_SECONDS + DAY_SECONDS
SILENCE_WAIT_READINGS = 5  # The comparator waits at least this long before a `silent` gap.


class Observer:
    def __init__(self, settings: Settings, precedents: Precedents, verdicts: Verdicts) -> None:
        self._settings, self._precedents, self._verdicts = settings, precedents, verdicts

    def observe(self, incident: Incident, name: str, delta_now: float) -> Observation:
        member = incident.members[name]
        shift, precedents = self._verdicts.shift(name, member), self._precedents.count(name, member)
        real = self._verdicts.count_real(name, member) if precedents else 0
        size, held_size, held_readings = _sizes(member, delta_now)
        has_stopped = member.has_stopped and delta_now > 0
        if has_stopped and held_size < STOPPED_SIZE:
            held_size, held_readings = STOPPED_SIZE, member.readings
        is_gradual = member.kind in ("drift", "volatility") and not has_stopped
        if (
            member.kind == "relation"
            and delta_now
            and self._settings.relation_pages(*split_name(name))
        ):
            held_size, held_readings = min(size_of(delta_now), RELATION_SIZE_MAX), member.readings

        def adjusted(size: float) -> float:
            return max(size - shift, 0) / self._settings.focus.page_bar if size else 0.0

        first, is_silent = next(iter(incident.members.values())), member.kind == "silent"
        is_remote = member.room != first.room
        # The series of one room fall silent together whenever their sender pauses.
        is_witness = member.is_off_alone and (member is first or is_remote or not is_silent)
        return Observation(
            size=adjusted(size),
            held_size=adjusted(held_size),
            held_readings=held_readings,
            readings=member.readings,
            reach=_reach(member),
            cadence_seconds=member.cadence_seconds,
            is_gradual=is_gradual and not _is_outage(member),
            is_outage=_is_outage(member),
            is_silent=is_silent,
            is_remote=is_remote,
            share=member.share * is_witness,
            age_readings=member.age_readings,
            age_seconds=member.age_seconds,
            precedents=max(precedents - real, 0),
            is_routine=_may_be_daily_swing(member)
            or (precedents > 0 and real < REAL_MIN and self._precedents.is_routine(name, member)),
            favour=-FAVOUR_EVIDENCE * shift,
        )

    def discount(self, name: str, member: IncidentMember, seen: Observation) -> Discount | None:
        discounts: dict[Discount, bool] = {
            "verdicts": self._verdicts.shift(name, member) > 0,
            "first_day": _may_be_daily_swing(member),
            "routine": seen.is_routine,
            "precedent": seen.precedents >= 1,
            "youth": _is_young(seen),
        }
        return next((discount for discount, applies in discounts.items() if applies), None)


def _is_young(seen: Observation) -> bool:
    if seen.is_silent:
        return seen.age_readings < 2 * measure.CADENCE_TRUST_READINGS
    return seen.age_readings < measure.TRUST_READINGS or seen.age_seconds < measure.YOUTH_SECONDS


def _may_be_daily_swing(member: IncidentMember) -> bool:
    age_seconds = member.age_seconds + member.last_time - member.latest_gap_time
    until = SECOND_DAY_SECONDS if abs(member.swing) < (member.span or 0) else FIRST_DAY_SECONDS
    is_early = member.age_seconds > FIRST_DAY_FROM_SECONDS and age_seconds < until
    return member.kind == "drift" and is_early and not member.stands_still


def _reach(member: IncidentMember) -> float:
    """As for a stray. Without a span or a swing, it is taken to be one span off."""
    if not member.span or not member.swing or _is_outage(member):
        return 1 / 2
    return 1 / (1 + member.span / abs(member.swing))


def _is_outage(member: IncidentMember) -> bool:
    return member.kind in ("silent", "invalid") or member.stands_still


def _sizes(member: IncidentMember, delta_now: float) -> tuple[float, float, float]:
    """Its greatest size, the size that it has held, and for how many readings."""
    if member.kind == "invalid":
        delta = 1 - 1 / member.readings
    elif _is_outage(member):  # It is off by how long it has been so.
        delta = max(member.delta, delta_now)
    else:
        delta = member.own_delta
    size, now = size_of(delta), size_of(delta_now)
    if member.kind == "silent":  # A hole may be found only at its end, with no news before.
        return size, size, max(member.readings, SILENCE_WAIT_READINGS * math.expm1(size))
    # It can go much further out without a second gap. News comes each time its age doubles.
    is_abrupt = member.kind not in ("relation", "invalid", "drift", "volatility")
    lately = is_abrupt * min(size_of(member.lasting_delta), now)
    peak = max(size, is_abrupt * now)
    if lately**2 / 2 > min(size, now) ** 2:
        return peak, lately, member.readings / 2
    return peak, min(size, now), member.readings

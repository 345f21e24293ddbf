"""One measure for every incident. With each unit of evidence, chance is e times less likely.

    size      = ln(how many times its threshold a series is off)
    hold      = size² × readings for which that size has held
    habit     = 1 + precedents
    lasting   = exp(duration_rate × hold / habit^habit_power) − 1
    strength  = (size^size_power + lasting) / habit^precedent_power
    breadth   = witnesses + company × strays
    by_room   = (extent / extent_unit)^extent_power
    evidence  = ln(the greatest strength × breadth^breadth_power + by_room)

Size counts for little, because healthy series have heavy tails. Hold is the exponent of a Gaussian
mean's tail. A witness is a member that is not there by chance or by schedule. Strays are the
other series of a member's room that left their forecasts with it. Both count by their reach, from
0 to 1, which is a half for a move as large as the series is known to make. The extent is the reach
of a member and its strays together: a whole room that moves far needs no strong gap.

The fitting script compiles these functions with Numba, so they use plain arithmetic.
"""

import math
from typing import NamedTuple

from collective_ai.runtime.times import DAY_SECONDS
from collective_services.focus.paging.weights import Weights

SIZE_MAX = 4.6  # A hundred times the threshold. More tells of a narrow band, not of more harm.
LARGE_SIZE = 1.5
EXPONENT_MAX = 40.0  # Beyond any threshold.
STRENGTH_MIN = 1e-9
SILENCE_GRACE = 1.0  # Holes in a feed are common: a silence holds only beyond this size.
#: A reading of a slower series stands for so long that even a marginal gap is seldom a blip.
SLOW_SECONDS = 300.0
WARM_UP_READINGS = 50.0  # Until then, only silence and an abrupt change that lasts count.
TRUST_READINGS = 100.0  # At this age a series' band is half trusted.
CADENCE_TRUST_READINGS = 16.0  # Its cadence is known much sooner.
#: Series that have not seen a day are often surprised together. At this age one is half a witness.
YOUTH_SECONDS = DAY_SECONDS / 4
#: Separate rooms blip together on schedules, so there a witness counts in full only once it lasts.
REMOTE_WITNESS, LASTING_READINGS = 0.1, 4.0


class Observation(NamedTuple):
    """What is known of one member after one of its events."""

    size: float  # of its strongest gap, or of this news if that is greater
    held_size: float  # the size that it has kept up
    held_readings: float  # and for how long
    readings: float  # since it departed
    reach: float  # of its largest swing
    cadence_seconds: float
    is_gradual: bool
    is_outage: bool  # silent, stuck or invalid
    is_silent: bool
    is_remote: bool  # it is not in the room where the incident began
    share: float  # of a witness, after the chance that it joined by coincidence
    age_readings: float
    age_seconds: float
    precedents: float
    is_routine: bool  # it has done the same at this time of day, or may well do so each day
    favour: float  # evidence that `real` verdicts add, or that `noise` takes from its extent


def size_of(delta: float) -> float:
    return -math.log(max(1 - delta, math.exp(-SIZE_MAX)))


def is_large(delta: float) -> bool:
    """Whether a gap is a failure in its own right, even in a series that is already off."""
    return size_of(delta) >= LARGE_SIZE


def weigh(weights: Weights, seen: Observation) -> tuple[float, float, float]:
    """A member's strength by size and by duration, and what it counts for as a witness."""
    is_abrupt = not (seen.is_gradual or seen.is_outage)
    is_warm = seen.age_readings >= WARM_UP_READINGS or seen.is_silent
    if (seen.size <= 0 and seen.held_size <= 0) or not (is_warm or is_abrupt):
        return 0.0, 0.0, 0.0
    maturity = seen.age_seconds / (seen.age_seconds + YOUTH_SECONDS)
    half_trusted = CADENCE_TRUST_READINGS if seen.is_silent else TRUST_READINGS
    trust = seen.age_readings**2 / (seen.age_readings**2 + half_trusted**2)

    by_size = is_warm * seen.size**weights.size_power * (1 if is_abrupt else weights.gradual_size)
    # Noise gives readings that only just pass the threshold.
    slowness = max(seen.cadence_seconds / SLOW_SECONDS, 1) ** weights.slow_power
    clearness = seen.size**4 / (seen.size**4 + (weights.marginal_size / slowness) ** 4)
    by_size *= clearness * trust

    held_size = max(seen.held_size - SILENCE_GRACE * seen.is_silent, 0)
    hold = max(held_size**2 * seen.held_readings, is_abrupt * is_warm * seen.size**2)
    rate = trust * weights.duration_rate / (1 + seen.precedents) ** weights.habit_power
    rate *= weights.gradual_duration if seen.is_gradual else 1
    rate *= weights.outage_duration if seen.is_outage else 1
    by_duration = 0.0 if seen.is_routine else math.expm1(min(rate * hold, EXPONENT_MAX))

    # The series of one room stand still together whenever it idles.
    is_full = is_abrupt or seen.is_silent or (seen.is_outage and seen.is_remote)
    witness = is_warm * seen.share * (1 if is_full else weights.gradual_witness)
    witness *= 1 if seen.is_remote else seen.reach**weights.reach_power
    witness *= clearness if seen.is_remote and not seen.is_silent else 1
    is_lasting = seen.held_size > 0 and seen.readings >= LASTING_READINGS
    if seen.is_remote and seen.is_routine:
        witness = 0.0
    elif seen.is_remote and not is_lasting:
        witness *= REMOTE_WITNESS * maturity
    elif not seen.is_silent:  # Silence is judged by no band.
        witness *= max(maturity, min(rate * hold / 2, 1) ** 2)
    factor = math.exp(max(seen.favour, 0)) / (1 + seen.precedents) ** weights.precedent_power
    return factor * by_size, factor * by_duration, witness


def extent_of(weights: Weights, seen: Observation, strays: float) -> float:
    """A young series has made few moves, so each of them seems to reach far."""
    if seen.is_routine or seen.age_readings < WARM_UP_READINGS or not strays:
        return 0.0
    experience = seen.age_readings / (seen.age_readings + weights.span_readings)
    favour = math.exp(seen.favour / weights.extent_power)
    return (strays + (0.0 if seen.is_outage else seen.reach)) * experience * favour


def evidence_of(
    weights: Weights, strength: float, witnesses: float = 0, company: float = 0, extent: float = 0
) -> float:
    """`witnesses` leaves out the best one, which always counts as 1."""
    breadth = 1 + witnesses + weights.company * company
    by_room = (extent / weights.extent_unit) ** weights.extent_power
    return math.log(max(strength, STRENGTH_MIN) * breadth**weights.breadth_power + by_room)

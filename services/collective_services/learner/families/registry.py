"""The families among which a refit chooses: the built-in ones, and those that users install."""

import logging
from functools import cache
from importlib.metadata import entry_points

from collective_ai.families import ENTRY_POINT_GROUP, Family
from collective_services.learner.families.autoregression import autoregression
from collective_services.learner.families.cycles import cycle, job, recent_cycle

log = logging.getLogger(__name__)

BUILT_IN: dict[str, Family] = {
    "cycle": cycle,
    "recent_cycle": recent_cycle,
    "job": job,
    "autoregression": autoregression,
}


@cache
def installed_families() -> dict[str, Family]:
    """One that cannot be loaded, or that takes another's name, is left out with a warning."""
    families = dict(BUILT_IN)
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        try:
            if entry.name in families:
                raise ValueError("its name is taken")
            families[entry.name] = entry.load()
        except Exception as error:
            log.warning("the family %s (%s) is not used: %r", entry.name, entry.value, error)
    return families

"""The life of a departure, as a table. `departure` says which event each reading is.

A series that has settled is judged at its new level, and so can depart again. Its old level is
remembered until it returns there or an operator accepts the new one.
"""

from enum import IntEnum

import numpy as np

from collective_services.comparator.detector.findings import Stage


class Phase(IntEnum):
    """Stored state holds these numbers."""

    NORMAL = 0
    DEPARTED = 1
    SHIFTED = 2  # it settled at a new level
    SHIFTED_AND_DEPARTED = 3


class Trigger(IntEnum):
    """What one reading means for a series."""

    NOTHING = 0
    BREACH = 1  # its score is above 1
    WORSE = 2  # it is much further out than at its last gap, or out anew after a calm
    STILL_OFF = 3  # at the 2nd, 4th, 8th, ... reading of the departure
    BACK = 4  # it is calm, and within what is usual for the time
    STEADY = 5  # it is not back, and has long stopped moving away
    RETURNED = 6  # it is within what was usual before it settled
    STARTED_UP = 7  # its first move ever has turned out to be a ramp, such as a first sunrise


#: In this phase, this trigger gives this finding and the next phase. Any other pair does nothing.
TRANSITIONS = (
    (Phase.NORMAL, Trigger.BREACH, Stage.GAP, Phase.DEPARTED),
    (Phase.DEPARTED, Trigger.WORSE, Stage.GAP, Phase.DEPARTED),
    (Phase.DEPARTED, Trigger.STILL_OFF, Stage.ONGOING, Phase.DEPARTED),
    (Phase.DEPARTED, Trigger.BACK, Stage.RECOVERED, Phase.NORMAL),
    (Phase.DEPARTED, Trigger.STARTED_UP, Stage.RECOVERED, Phase.NORMAL),
    (Phase.DEPARTED, Trigger.STEADY, Stage.SETTLED, Phase.SHIFTED),
    (Phase.SHIFTED, Trigger.BREACH, Stage.GAP, Phase.SHIFTED_AND_DEPARTED),
    (Phase.SHIFTED, Trigger.RETURNED, Stage.RECOVERED, Phase.NORMAL),
    (Phase.SHIFTED_AND_DEPARTED, Trigger.WORSE, Stage.GAP, Phase.SHIFTED_AND_DEPARTED),
    (Phase.SHIFTED_AND_DEPARTED, Trigger.STILL_OFF, Stage.ONGOING, Phase.SHIFTED_AND_DEPARTED),
    (Phase.SHIFTED_AND_DEPARTED, Trigger.BACK, Stage.RECOVERED, Phase.SHIFTED),
    (Phase.SHIFTED_AND_DEPARTED, Trigger.STEADY, Stage.SETTLED, Phase.SHIFTED),
    (Phase.SHIFTED_AND_DEPARTED, Trigger.RETURNED, Stage.RECOVERED, Phase.NORMAL),
)

NO_STAGE = -1
#: The same table as kernels read it: `STAGES[phase, trigger]` and `NEXT_PHASES[phase, trigger]`.
STAGES = np.full((len(Phase), len(Trigger)), NO_STAGE)
NEXT_PHASES = np.zeros_like(STAGES)
for _phase, _trigger, _stage, _next_phase in TRANSITIONS:
    STAGES[_phase, _trigger], NEXT_PHASES[_phase, _trigger] = _stage, _next_phase

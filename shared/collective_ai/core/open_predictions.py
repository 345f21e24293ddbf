"""The open predictions of one series: which replaces which, and which a reading answers.

| A prediction with        | Is answered by                                 | How often   |
|--------------------------|------------------------------------------------|-------------|
| `due`                    | The first reading at that time or soon after   | Once        |
| An interval, probability | The first reading within its horizon           | Once        |
| Neither: it *stands*     | Every reading within its horizon               | Each time   |

The state is plain JSON, which the comparator keeps in a series' notes. The library uses it too.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any, TypedDict

from collective_ai.core.statement import ANONYMOUS, Statement, due_time

#: A reading a little early answers for `due`: by up to half a cadence, and a tenth of the lead.
EARLY_CADENCES, EARLY_LEAD_SHARE, ROUNDING_SECONDS = 0.5, 0.1, 0.001
#: A slow series has this many cadences after `due` to report, if that is longer than the horizon.
LATE_CADENCES = 1.5

_due, _until = itemgetter("due"), itemgetter("until")
_due_and_predictor = itemgetter("due", "predictor")


class OpenPrediction(Statement, total=False):
    """A statement with its `predictor`, and its times in event time."""

    answered_from: float  # only with `due`
    until: float  # no later reading answers it
    is_answered: bool  # it has had an outcome
    size: int  # how many it counts as, against a limit
    deadline: float  # the comparator's: the arrival time at which no reading is reported
    forecast: float | None  # the comparator's: the built-in one for `due`, when this was made
    event: Any  # the library's `TMinusEvent`


class Held(TypedDict):
    timed: list[OpenPrediction]  # those with `due`, sorted by it and by predictor
    untimed: dict[str, list[OpenPrediction]]  # by predictor; all but the last have expired
    sizes: dict[str, int]  # by predictor
    size: int
    early_seconds: float  # no reading answers a prediction whose `due` is further ahead


def opened(statement: Statement, made_at: float, cadence_seconds: float = 0.0) -> OpenPrediction:
    prediction: OpenPrediction = {"predictor": ANONYMOUS, "size": 1, **statement}  # type: ignore[typeddict-item]
    horizon_seconds = statement["horizon_seconds"]
    if (due := due_time(statement, made_at)) is None:
        prediction["until"] = made_at + horizon_seconds
        return prediction
    early = min(EARLY_CADENCES * cadence_seconds, EARLY_LEAD_SHARE * (due - made_at))
    prediction.pop("ts", None)
    prediction["due"], prediction["answered_from"] = due, due - max(early, ROUNDING_SECONDS)
    prediction["until"] = due + max(horizon_seconds, LATE_CADENCES * cadence_seconds)
    return prediction


def stands(prediction: Statement) -> bool:
    """Whether a reading leaves it open."""
    return not (
        "due" in prediction
        or "probability" in prediction
        or "lower" in prediction
        or "upper" in prediction
    )


class OpenPredictions:
    __slots__ = ("held",)

    def __init__(self, held: Held | None = None) -> None:
        self.held = held or Held(timed=[], untimed={}, sizes={}, size=0, early_seconds=0.0)

    def __iter__(self) -> Iterator[OpenPrediction]:
        return chain(*self.held["untimed"].values(), self.held["timed"])

    @property
    def answered_from(self) -> float:
        """No earlier reading changes anything."""
        held = self.held
        if held["untimed"]:
            return -math.inf
        return held["timed"][0]["due"] - held["early_seconds"] if held["timed"] else math.inf

    def replaced_by(self, new: OpenPrediction) -> list[OpenPrediction]:
        """Its predictor's one for the same `due`; or those with none that had not yet expired."""
        if "due" not in new:
            made_at = new["until"] - new["horizon_seconds"]
            older = self.held["untimed"].get(new["predictor"], [])
            return older[bisect_left(older, made_at, key=_until) :]
        timed, key = self.held["timed"], _due_and_predictor(new)
        at = bisect_left(timed, key, key=_due_and_predictor)
        return [each for each in timed[at : at + 1] if _due_and_predictor(each) == key]

    def add(self, new: OpenPrediction, replaced: list[OpenPrediction]) -> None:
        """`replaced` is what `replaced_by` gave."""
        held = self.held
        if "due" in new:
            at = bisect_left(held["timed"], _due_and_predictor(new), key=_due_and_predictor)
            held["timed"][at : at + len(replaced)] = [new]
            early_seconds = new["due"] - new["answered_from"] + ROUNDING_SECONDS
            held["early_seconds"] = max(held["early_seconds"], early_seconds)
        else:
            older = held["untimed"].setdefault(new["predictor"], [])
            older[len(older) - len(replaced) :] = [new]
        growth = new["size"]
        for each in replaced:
            growth -= each["size"]
        if growth:
            held["size"] += growth
            held["sizes"][new["predictor"]] = held["sizes"].get(new["predictor"], 0) + growth

    def put(self, new: OpenPrediction) -> int:
        """Add it in place of those that it replaces. Returns how many they were."""
        older = None if "due" in new else self.held["untimed"].get(new["predictor"])
        made_at = new["until"] - new["horizon_seconds"]
        # The usual case needs no search, and changes no count.
        if (
            older
            and len(older) == 1
            and older[0]["until"] >= made_at
            and older[0]["size"] == new["size"]
        ):
            older[0] = new
            return 1
        self.add(new, replaced := self.replaced_by(new))
        return len(replaced)

    def withdraw(self, withdrawal: Statement, made_at: float) -> list[OpenPrediction]:
        wanted = {
            "predictor": withdrawal.get("predictor", ANONYMOUS),
            "prediction_id": withdrawal.get("prediction_id"),
            "due": due_time(withdrawal, made_at),
        }
        if wanted["predictor"] not in self.held["sizes"]:
            return []
        scope = [(key, value) for key, value in wanted.items() if value is not None]
        return self.remove(lambda each: all(each.get(key) == value for key, value in scope))

    def remove(self, is_unwanted: Callable[[OpenPrediction], bool]) -> list[OpenPrediction]:
        held, removed = self.held, list(filter(is_unwanted, self))
        if gone := set(map(id, removed)):
            held["timed"] = [each for each in held["timed"] if id(each) not in gone]
            untimed = (
                (predictor, [each for each in older if id(each) not in gone])
                for predictor, older in held["untimed"].items()
            )
            held["untimed"] = {predictor: older for predictor, older in untimed if older}
            self._uncount(removed)
        return removed

    def answer(
        self, time: float, settles: bool = True
    ) -> tuple[list[OpenPrediction], list[OpenPrediction]]:
        """Those that a reading at this time answers, and those that it is the first to miss.

        Only those that stand stay open. Without `settles`, as for an invalid reading, the others
        wait for the next.
        """
        answered: list[OpenPrediction] = []
        passed: list[OpenPrediction] = []
        held, has_emptied = self.held, False
        for older in held["untimed"].values():
            while older and older[0]["until"] < time:
                passed.append(older.pop(0))
            if older and stands(older[0]):
                answered.append(older[0])
            elif older and settles:
                answered.append(older.pop(0))
                self._uncount(answered[-1:])
            if not older:
                has_emptied = True
        if has_emptied:
            held["untimed"] = {name: older for name, older in held["untimed"].items() if older}
        if held["timed"] and settles:
            answered += self._answer_timed(time, passed)
        if passed:
            self._uncount(passed)
            passed = [each for each in passed if "is_answered" not in each]
        return answered, passed

    def _answer_timed(self, time: float, passed: list[OpenPrediction]) -> list[OpenPrediction]:
        """Of a predictor's points that a reading reaches, it answers only the nearest."""
        timed = self.held["timed"]
        end = bisect_right(timed, time + self.held["early_seconds"], key=_due)
        nearest: dict[str, OpenPrediction] = {}
        waiting = []
        for each in timed[:end]:
            earlier = nearest.get(each["predictor"])
            if each["until"] < time:
                passed.append(each)
            elif each["answered_from"] > time or (
                earlier and each["due"] - time > abs(time - earlier["due"])
            ):
                waiting.append(each)
            else:
                passed += [earlier] if earlier else ()
                nearest[each["predictor"]] = each
        timed[:end] = waiting
        self._uncount(answered := list(nearest.values()))
        return answered

    def _uncount(self, closed: list[OpenPrediction]) -> None:
        held, sizes = self.held, self.held["sizes"]
        for each in closed:
            held["size"] -= each["size"]
            if left := sizes[each["predictor"]] - each["size"]:
                sizes[each["predictor"]] = left
            else:
                del sizes[each["predictor"]]

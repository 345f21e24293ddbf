"""A publisher whose readings are refused hears nothing, so `status` must say it."""

from collective_ai.runtime.protocol.warnings import summed
from collective_ai.runtime.telemetry.refusals import (
    ONGOING_SECONDS_MIN,
    REMEMBERED_SECONDS,
    SUBJECTS_MAX,
    RecentRefusals,
)


def refused_at(*times):
    refusals = RecentRefusals()
    for now in times:
        refusals.note("bad_value", "readings.berlin.boiler", "it is no number", 1, now)
    return refusals


def test_the_first_refusal_is_named_at_once():
    assert summed(refused_at(0).warnings(0)) == [
        "input on 'readings.berlin.boiler' is refused as bad_value, so it cannot alert: "
        "it is no number"
    ]


def test_a_warning_clears_soon_after_a_fast_sender_has_stopped():
    times = [start + tenth / 10 for start in (0, 300) for tenth in range(200)]
    refusals, cleared = refused_at(*times), times[-1] + ONGOING_SECONDS_MIN + 1
    assert not refusals.warnings(cleared)
    assert [(e["count"], e["is_ongoing"]) for e in refusals.listed(cleared)] == [(400, False)]
    assert not refusals.listed(cleared + REMEMBERED_SECONDS)


def test_a_warning_lasts_between_the_batches_of_a_slow_sender():
    refusals = refused_at(*(start + at / 100 for start in (0, 60) for at in range(100)))
    assert refusals.warnings(125)
    assert not refusals.warnings(300)


def test_a_flood_of_subjects_is_one_warning_and_hides_no_other_reason():
    refusals = refused_at(0)
    for number in range(SUBJECTS_MAX - 1):
        refusals.note("bad_name", f"readings.{number}", "it is too long", 1, 1)
    flood, other = summed(refusals.warnings(1))
    assert flood.endswith("(other subjects refused for this reason: 998)")
    assert "boiler" in other
    assert [each["reason"] for each in refusals.listed(1)] == ["bad_name"] * 5 + ["bad_value"]

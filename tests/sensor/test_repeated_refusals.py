"""A publisher whose readings are refused hears nothing, so `status` must say it."""

from collective_services.sensor.refusals import WARNING_SECONDS, RepeatedRefusals
from tests.harness.sensor import wire
from tests.harness.sensor.wire import NOW


def test_a_sender_that_is_refused_again_is_named_until_it_has_stopped():
    rejects = wire.decode("readings.berlin.boiler", {"value": 500, "ts": NOW + 1e8}).rejects
    refusals = RepeatedRefusals()
    refusals.note(rejects * 100, 0)
    assert not refusals.warnings(1)
    refusals.note(rejects, 3600)
    [warning] = refusals.warnings(3605)
    assert "refused as future" in warning
    assert "5 s ago, on 'readings.berlin.boiler': the time " in warning
    assert "over a year in the future" in warning
    assert not refusals.warnings(3600 + WARNING_SECONDS)

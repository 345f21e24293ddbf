from tests.harness import faults as seeded
from tests.harness.deployment import Deployment

ROUNDS = 500


def test_faults_change_no_gap(tmp_path):
    pending, readings = list(seeded.messages(ROUNDS, seed=3)), ROUNDS * seeded.SERIES
    with Deployment(tmp_path / "calm", learner__refit=False) as calm:
        seeded.publish_surely(calm.start().nats_url, pending)
        calm.wait_for_readings(readings)
        expected = seeded.judged_gaps(calm)
    assert len(expected) > 50
    with Deployment(tmp_path / "faults", learner__refit=False, **seeded.SMALL_LOGS) as deployment:
        faults = seeded.Faults(deployment.start(), seed=3)
        seeded.run_with_faults(deployment, pending, faults, faults.plan(17), seconds_between=1.5)
        seeded.check_promises(deployment, readings)
        assert seeded.judged_gaps(deployment) == expected

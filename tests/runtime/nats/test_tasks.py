"""Retrying while NATS fails."""

import pytest
from nats.errors import NoRespondersError

from collective_ai.runtime.nats import tasks


@pytest.mark.parametrize(("warn_after_seconds", "warnings"), [(60, 0), (0.1, 1)])
async def test_only_a_long_wait_is_logged_and_only_once(
    monkeypatch, caplog, warn_after_seconds, warnings
):
    monkeypatch.setattr(tasks, "WARN_AFTER_SECONDS", warn_after_seconds)
    failures = [NoRespondersError() for _ in range(5)]

    async def attempt():
        if failures:
            raise failures.pop()
        return "stored"

    assert await tasks.retry_forever(attempt) == "stored"
    assert caplog.text.count("waiting for NATS") == warnings

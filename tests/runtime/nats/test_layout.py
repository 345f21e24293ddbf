import pytest

from collective_ai.runtime.nats.layout import ensure_streams, streams
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.migrations import Incompatible


async def test_a_budget_that_the_server_cannot_hold_is_refused_by_name(bus):
    settings = Settings(storage={"state_bytes": 2**55})
    with pytest.raises(Incompatible, match=r"no room for STATE.*\[storage\]"):
        await ensure_streams(bus, streams(settings, "any"))

"""Peers with one pump each, and offers of a model for it."""

import json

import numpy as np

from collective_services.peers.protocol.envelope import digest_of
from collective_services.peers.protocol.records import (
    BacktestResult,
    ModelScope,
    Offer,
)
from tests.harness.peers.fleets import DAY, WEEK, Pattern, times_between
from tests.harness.peers.world import LearningPeer, World
from tests.harness.timeline import START

FLOW = "plant/pump/flow"
SCOPE = ModelScope(event_type="flow", cadence_seconds=900)
PASS = BacktestResult(verdict="PASS", reason="trust me")


def fleet(*ages, seed=1, **settings):
    """One peer per age, in seconds, each with one pump of the same kind."""
    names = ("north", "south", "west")[: len(ages)]
    world = World(*names, kind=LearningPeer, start=START + 2 * DAY, **settings)
    world.pattern = Pattern(seed)
    for peer, age in zip(world, ages, strict=True):
        if age:
            times = times_between(world.now - age, world.now)
            peer.readings(times, {FLOW: world.pattern.machine()(times)})
    return world


def good_model(world, **changes):
    template = world.pattern.shape(START + 900 * np.arange(672)).round(3).tolist()
    return {"template": template, "period_seconds": WEEK, "origin": START} | changes


def offer(peer, model, audience=("south", "west"), **changes):
    text, local = json.dumps(model), peer.local
    fields = {"id": "0" * 16, "version": 1, "room": "plant/pump", "scope": SCOPE, "model": text}
    fields |= {"sha256": digest_of(text.encode()), "expires": local.now + DAY} | changes
    return local.issue(local.make(Offer, **fields), audience)


def ruling(peer, digest):
    decision = next(each for each in peer.offers() if each["digest"] == digest)["decision"]
    return decision["tier"], "; ".join(decision["reasons"])

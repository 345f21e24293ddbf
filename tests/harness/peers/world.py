"""Several peers' real cores in one process, on one clock, with a link that a test can spoil."""

import json
from base64 import b64decode
from dataclasses import replace
from functools import partial
from hashlib import sha256

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.focus.core import Focus
from collective_services.learner.offline import OfflineLearner
from collective_services.peers.api import commands, views
from collective_services.peers.core import PeerAgent
from collective_services.peers.handoff import model_versions, sender
from collective_services.peers.handoff.parcels import unpacked_items, unpacked_series
from collective_services.peers.hooks.comparator import PeerComparatorHook
from collective_services.peers.hooks.predictor import PeerPredictorHook
from collective_services.peers.protocol.envelope import public_hex
from collective_services.peers.sharing import checks, lessons
from collective_services.peers.sharing.partition_agent import PartitionAgent
from collective_services.peers.sharing.planning import next_task
from collective_services.peers.voting import polls
from collective_services.predictor.core import Predictor
from tests.harness.timeline import START, name_of


def key_of(name):
    return Ed25519PrivateKey.from_private_bytes(sha256(name.encode()).digest())


def settings_of(name, others, partitions=1, known=None, rooms=None, **peers):
    each = {"share": ["plant"], "take_rooms": ["plant"], **(known or {})}
    pinned = {other: {"public_key": public_hex(key_of(other)), **each} for other in others}
    section = {"name": name, "key_file": "unused", "known": pinned, **peers}
    return Settings(partitions=partitions, peers=section, rooms=rooms or {})


def payload_of(envelope):
    return json.loads(b64decode(json.loads(envelope)["payload"]))


def names_on_the_link(envelopes):
    """The series whose readings, state or incidents these messages carry."""
    names = set()
    for payload in map(payload_of, envelopes):
        for parcel in payload["parcels"] if payload["kind"] == "handover" else ():
            if parcel["holds"] == "readings":
                names |= {row[0] for row in unpacked_items(parcel["data"])}
            elif parcel["holds"] == "focus":
                names |= {n for each in unpacked_items(parcel["data"]) for n in each["members"]}
            elif parcel["holds"] == "rules":
                names |= {n for each in unpacked_items(parcel["data"]) for n in each["shapes"]}
            elif parcel["holds"] == "experience":
                for each in unpacked_items(parcel["data"]):
                    names |= {each["series"]} if "series" in each else set()
                    names |= set(each.get("judgement", {}).get("departures", ()))
            elif parcel["holds"] == "learner":
                names |= {name for name, _ in unpacked_items(parcel["data"])}
            else:
                names |= set(unpacked_series(parcel["data"], parcel["holds"]).names)
    return names


class Peer:
    """A deployment. Its agent saves before it sends, and `crash` takes it back to that save."""

    def __init__(self, world, name, settings):
        self.world, self.name, self.settings, self.policy = world, name, settings, None
        self.agent = PeerAgent(settings, key_of(name))
        self.predictors = [
            PeerPredictorHook(Predictor(settings), n) for n in range(settings.partitions)
        ]
        self.comparators = [
            PeerComparatorHook(Comparator(settings), n) for n in range(settings.partitions)
        ]
        self.focus = Focus(settings)
        self.inbox, self.results, self.publications = [], [], []
        self.crashes_after_saving = False
        self._sequence = self._results_read = 0
        self._saved = self.agent.save(), 0

    @property
    def local(self):
        return self.agent.at(self.world.now)

    def operate(self, name, **arguments):
        answer = commands.execute(self.local, name, arguments)
        self._save()
        return answer

    def feed(self, frame):
        """As the sensor does: readings to their room's partition, and all else to each."""
        self._sequence += 1
        frame = replace(frame, position=np.arange(len(frame)) + (self._sequence << ROW_BITS))
        owners = frame.names.partitions(self.settings.partitions)[frame.series]
        to_all = np.array([name.endswith("\x1f") for name in frame.names])[frame.series]
        for number, predictor in enumerate(self.predictors):
            predicted = predictor.step(frame.select(to_all | (owners == number)))
            self._follow(number, predicted)
            where = {"partition": number, "partitions": self.settings.partitions}
            events = self.comparators[number].step(predicted)
            self._report([e | where if e["type"] == "progress" else e for e in events])

    def command(self, name, literal):
        builder = FrameBuilder()
        builder.add(name, self.world.now, json.loads(json.dumps(literal)), RowKind.COMMAND)
        self.feed(builder.build())

    def turn(self):
        now, agent = self.world.now, self.agent
        self.feed(Frame.tick(now))
        unread = list(enumerate(self.results))[self._results_read :]
        agent.on_results([(event, sequence) for sequence, event in unread], now)
        self._results_read = len(self.results)
        while self.inbox:
            agent.receive(self.inbox.pop(0), now)
        for handoff in agent.local.state.handoffs.values():
            if handoff.cut_at is not None:
                room = handoff.terms.room
                from_focus = self.focus.handoff.export_room(room, now)
                sender.finish_preparing(self.local, handoff, from_focus, self._versions(room))
        self._review()
        outbox = agent.take_outbox(now)
        self._save()
        while entries := agent.local.state.entries:
            entry = entries.pop(0)
            if entry.log == "input":
                self.command(series_name(entry.room), entry.body)
            else:
                self._report([entry.body])
        if self.crashes_after_saving:
            self.crashes_after_saving = False
            self.crash()
            return
        for to, envelope in outbox:
            self.world.carry(self.name, to, envelope)

    def tell_focus(self, *entries):
        self._report(entries)

    def lose_unread_results(self):
        """As when the results log is trimmed while the agent is down."""
        self._results_read = len(self.results)

    def crash(self):
        """The agent forgets all since its last save; the other cores are saved and loaded."""
        state, self._results_read = self._saved
        settings, self.inbox = self.settings, []
        self.agent = PeerAgent(settings, key_of(self.name), self.policy, state)
        for number in range(settings.partitions):
            for hooks in (self.predictors, self.comparators):
                hook = hooks[number]
                saved = hook.core.save() | hook.save()
                hooks[number] = type(hook)(type(hook.core)(settings, saved), number, saved)
        self.focus = Focus(settings, self.focus.save())

    def restart(self, settings=None, policy=None):
        self._save()
        self.settings, self.policy = settings or self.settings, policy
        self.crash()

    def published(self, stream):
        return [json.loads(each.payload) for each in self.publications if each.stream == stream]

    def offers(self, issuer=None):
        listed = views.offers(self.local, 1000, 0)["offers"]
        return [offer for offer in listed if issuer in (None, offer["issuer"])]

    def _follow(self, partition, predicted):
        """What a learner does with the predictor's output."""

    def _versions(self, room):
        return []

    def _review(self):
        self.agent.review(self.world.now)

    def _report(self, events):
        events = json.loads(json.dumps(events))
        self.results += [event for event in events if event["type"] == "handoff"]
        for publication in self.focus.step(events):
            self.publications.append(publication)
            if publication.stream == "INCIDENTS":
                polls.on_incident(self.local, json.loads(publication.payload))

    def _save(self):
        self._saved = self.agent.save(), self._results_read


class LearningPeer(Peer):
    """With a learner, and so with one partition."""

    def __init__(self, world, name, settings):
        super().__init__(world, name, settings)
        self.learner = OfflineLearner(settings)
        self.learner.core.on_command = partial(model_versions.apply_step, self.learner.core, 0)
        self.partition_agent = PartitionAgent(self.learner.core)
        self.forecasts = []  # frames of readings

    def readings(self, times, columns):
        """`columns` maps paths such as `plant/pump/flow` to values at those times."""
        grid = np.column_stack(list(columns.values()))
        series = np.tile(range(len(columns)), len(times))
        self.feed(Frame.of(map(name_of, columns), series, times.repeat(len(columns)), grid.ravel()))

    def origin(self, path):
        active = self.learner.core.versions.active(name_of(path))
        return active and active["origin"]

    def restart(self, settings=None, policy=None):
        super().restart(settings, policy)
        self.learner.core.settings = self.settings
        self.partition_agent = PartitionAgent(self.learner.core)

    def _follow(self, partition, predicted):
        self.learner.step(predicted)
        if (predicted.row_kind == RowKind.NUMBER).any():
            self.forecasts.append(predicted.select(predicted.row_kind == RowKind.NUMBER))

    def _versions(self, room):
        return model_versions.page_of(self.learner.core, room, "")

    def _review(self):
        super()._review()
        core, run = self.learner.core, self.learner.run
        for name in core.due([], 1000):
            if command := run(core.refit(name)):
                self.command(name, command)
        report = run(self.partition_agent.run_task(next_task(self.local)))
        for name, command in self.agent.on_reports([report], self.world.now):
            self.command(name, command)
        while task := checks.lease_backtest(self.local):
            checks.finish_backtest(
                self.local, task.job, task.lease, run(self.partition_agent.run_backtest(task))
            )
        lessons.exchange(self.local, json.loads(json.dumps(self.focus.pager.lessons.listing())))


class World:
    """Keywords go to each peer's `settings_of`."""

    def __init__(self, *names, kind=Peer, start=START, **settings):
        self.now = float(start)
        self.captured = []  # (sender, receiver, envelope)
        self.copies = lambda sender, to, envelope: 1  # how many times a message arrives
        self.peers = {
            name: kind(self, name, settings_of(name, set(names) - {name}, **settings))
            for name in names
        }

    def __iter__(self):
        return iter(self.peers.values())

    def carry(self, sender, to, envelope):
        self.captured.append((sender, to, envelope))
        if to in self.peers:
            self.peers[to].inbox += [envelope] * self.copies(sender, to, envelope)

    def cut(self):
        self.copies = lambda *_: 0

    def mend(self):
        self.copies = lambda *_: 1

    def turns(self, count=12, seconds=5):
        for _ in range(count):
            self.now += seconds
            for peer in self:
                peer.turn()

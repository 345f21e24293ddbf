"""Turns the agent's decisions into the next task for the learner's partitions."""

from collective_services.peers.handoff.phases import room_owners
from collective_services.peers.local_peer import LocalPeer, short_id
from collective_services.peers.protocol.records import Offer
from collective_services.peers.sharing.admission import tier_of
from collective_services.peers.sharing.offering import due_offers
from collective_services.peers.sharing.tasks import AdmittedModel, PartitionTask
from collective_services.peers.sync.withdrawals import WithdrawalIndex

SHAPES_PER_TASK_MAX = 16
LOANS_BYTES_MAX = 512 * 1024


def next_task(local: LocalPeer) -> PartitionTask:
    """What the partitions should lend and recall. It is the same until the facts change."""
    survey = local.state.survey
    young = [group.scope for group in survey.groups if group.young]
    loans = [
        AdmittedModel(
            digest=digest, peer=offer.issuer, room=offer.room, scope=offer.scope, model=offer.model
        )
        for digest, offer in local.records_of(Offer)
        if tier_of(local, digest) == "ACCEPT"
        and offer.holds == "shape"
        and any(not offer.scope.differences(scope) for scope in young)
    ]
    while sum(len(loan.model) for loan in loans) > LOANS_BYTES_MAX:
        # Too many for one message. Drop some by the clock, so that each gets into a later task.
        del loans[int(local.now * 1000) % len(loans)]
    withdrawn = WithdrawalIndex(local)
    recall = [digest for digest in survey.borrowers if _is_unusable(local, digest, withdrawn)]
    # A series may have no shape to give yet, so those that are due take turns.
    due = sorted(due_offers(local), key=lambda series: short_id(series, local.now))
    return PartitionTask(
        lend=tuple(loans),
        recall=tuple(recall),
        shapes=tuple(due[:SHAPES_PER_TASK_MAX]),
        chosen=tuple(sorted(local.state.chosen)),
        room_owners=room_owners(local),
    )


def _is_unusable(local: LocalPeer, digest: str, withdrawn: WithdrawalIndex) -> bool:
    """Whether the series that use an offer must be rolled back.

    A handoff can bring series that use this peer's own offer, or one that it was never sent. The
    latter is unusable, because its withdrawal would never arrive here.
    """
    offer = local.record(digest, Offer)
    return offer is None or withdrawn.covers(offer) or tier_of(local, digest) == "REJECT"

"""The peer agent's state."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.rename("memory", "agent"),
    changes.drop("agent.format"),
    changes.rename("agent.contacts", "sync_states"),
    changes.rename("agent.sync_states.*.greeted", "last_hello"),
    changes.rename("agent.admissions.*.decisions.*.ruling", "result"),
    changes.rename("agent.survey.stocks", "groups"),
    changes.rename("agent.survey.groups.*.exemplars", "candidates"),
    changes.add("agent.survey.groups.*.natures", {}),
    changes.rename("agent.requests", "check_requests"),
    changes.rename("agent.polls.*.trouble", "summary"),
    changes.rename("agent.asked", "vote_requests"),
    changes.rename("agent.troubles", "incidents"),
    changes.rename("agent.handoffs.*.said", "last_sent"),
    changes.add("agent.sync_states.*.last_arrival", lambda sync_state: sync_state["heard"]),
    changes.add("agent.handoffs.*.reports_read", {}),
    changes.add("agent.handoffs.*.readings_taken", {}),
    changes.add("agent.handoffs.*.owes_acknowledgement", False),
    changes.add("agent.handoffs.*.wants_repeat", False),
    changes.add("agent.handoffs.*.last_acknowledged", 0.0),
    changes.add("agent.handoffs.*.released", None),
]

# Admission of one offered model. The first tier that has a reason applies, with all its reasons.
#
# A policy defines `decision`, as at the end of this one, from this `input`:
#
#   offer              holds (shape, nature or lesson), room, scope, withdrawn, expired, superseded
#   issuer             name, permitted, fresh, trust
#   scope_differences  the parts in which the nearest local scope differs
#   dependencies       each with name and state: a tier, missing or cyclic
#   evidence           each with digest, checker, own, trust, verdict, reason, figures, in_scope, fresh
#
# If a policy fails, the tier is UNKNOWN.
package collective.admission

import rego.v1

# One failed claim takes a new checker below this.
trusted_from := 0.4

# Two malformed offers take a new issuer below this. Its offers are still tested, so it can recover.
issuer_trusted_from := 0.3

counts(evidence) if {
	evidence.fresh
	evidence.in_scope
	evidence.own
}

counts(evidence) if {
	evidence.fresh
	evidence.in_scope
	evidence.trust >= trusted_from
}

failures := [e | some e in input.evidence; e.verdict == "FAIL"; counts(e)]

passes := [e | some e in input.evidence; e.verdict == "PASS"; e.checker != input.issuer.name; counts(e)]

# Only a shape has a backtest. Other evidence gives its own reason.
told(outcome, e) := concat("", [outcome, " a backtest at ", e.checker]) if {
	input.offer.holds == "shape"
} else := concat("", ["at ", e.checker, ", ", e.reason])

reject contains "withdrawn by its issuer" if input.offer.withdrawn

reject contains "its issuer is not permitted to offer models" if not input.issuer.permitted

reject contains told("failed", e) if some e in failures

reject contains concat("", ["depends on a rejected offer: ", d.name]) if {
	some d in input.dependencies
	d.state == "REJECT"
}

unknown contains concat("", ["a dependency is ", d.state, ": ", d.name]) if {
	some d in input.dependencies
	d.state in {"missing", "cyclic"}
}

unknown contains "its issuer has not been heard from lately" if not input.issuer.fresh

requalify contains concat("", ["the scope differs in ", part]) if some part in input.scope_differences

requalify contains "its issuer's offers are trusted too little" if input.issuer.trust < issuer_trusted_from

requalify contains "the offer expired" if input.offer.expired

requalify contains "a newer version replaces it" if input.offer.superseded

requalify contains "no fresh PASS in scope from anyone but its producer" if count(passes) == 0

accept contains told("passed", e) if some e in passes

decision := {"tier": "REJECT", "reasons": reject, "evidence": [e.digest | some e in failures]} if {
	count(reject) > 0
} else := {"tier": "UNKNOWN", "reasons": unknown, "evidence": []} if {
	count(unknown) > 0
} else := {"tier": "REQUALIFY", "reasons": requalify, "evidence": []} if {
	count(requalify) > 0
} else := {"tier": "ACCEPT", "reasons": accept, "evidence": [e.digest | some e in passes]}

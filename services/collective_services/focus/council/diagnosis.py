"""The personas' vote. It only reads the incident, so it can neither change nor cause a page."""

from functools import lru_cache
from typing import Literal

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.consensus import Consensus, Outcome, Vote, decide
from collective_services.focus.council.evidence import IncidentEvidence
from collective_services.focus.council.personas import LIKELY, PERSONAS, POSSIBLE
from collective_services.focus.incidents.incident import Incident

UNKNOWN = "unknown"
_EXPLANATIONS = {persona.name: persona.explanation for persona in PERSONAS}


class FindingView(TypedDict):
    persona: str
    position: Literal["likely", "possible", "unlikely"]
    confidence: float
    text: str
    figures: dict[str, float]


class Diagnosis(TypedDict):
    cause: str  # the persona that leads, or UNKNOWN if none has a positive sign
    conclusive: bool  # if not, `cause` is only a guess
    outcome: str
    share: float  # of the vote
    summary: str
    findings: list[FindingView]


def diagnose(incident: Incident) -> Diagnosis:
    evidence = IncidentEvidence.of(incident)
    findings = {persona.name: persona.read(evidence) for persona in PERSONAS}
    result = _vote(*(each.confidence for each in findings.values()))
    assert result.leader, "every persona votes"
    cause, leading = result.leader, findings[result.leader]
    is_accepted = result.outcome is Outcome.ACCEPTED
    if leading.confidence < LIKELY:
        conclusion = "The council does not know the cause"
    elif is_accepted:
        conclusion = f"Probably {_explanation(cause, incident)}"
    else:
        second = max((name for name in findings if name != cause), key=result.weights.__getitem__)
        first, other = _explanation(cause, incident), _explanation(second, incident)
        conclusion = f"The council is split: {first}, or else {other}"
    return {
        "cause": cause if leading.confidence > POSSIBLE else UNKNOWN,
        "conclusive": is_accepted and leading.confidence >= LIKELY,
        "outcome": result.outcome.value,
        "share": round(result.measure, 3),
        "summary": f"{conclusion}. {leading.text}",
        "findings": [
            {
                "persona": name,
                "position": _position(each.confidence),
                "confidence": round(each.confidence, 3),
                "text": each.text,
                "figures": each.figures,
            }
            for name, each in findings.items()
        ],
    }


@lru_cache(maxsize=1024)
def _vote(*confidences: float) -> Consensus:
    """Most incidents, and all of a storm's, come to one of a few sets of confidences."""
    votes = zip(PERSONAS, confidences, strict=True)
    return decide(Vote(persona.name, persona.name, confidence) for persona, confidence in votes)


def _explanation(persona: str, incident: Incident) -> str:
    """Missing or invalid data cannot tell a dead sensor from a machine that is down."""
    if persona == "sensor_fault" and incident.lacks_data:
        return "a failure at the source: the machine, its sensor or its link"
    return _EXPLANATIONS[persona]


def _position(confidence: float) -> Literal["likely", "possible", "unlikely"]:
    return (
        "likely" if confidence >= LIKELY else "possible" if confidence >= POSSIBLE else "unlikely"
    )

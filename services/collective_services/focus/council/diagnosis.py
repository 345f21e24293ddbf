"""The personas' vote. It only reads the incident, so it can neither change nor cause a page."""

from typing import Literal

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.consensus import Outcome, Vote, decide
from collective_services.focus.council.evidence import IncidentEvidence
from collective_services.focus.council.personas import LIKELY, PERSONAS, POSSIBLE
from collective_services.focus.incidents.incident import Incident

_EXPLANATIONS = {persona.name: persona.explanation for persona in PERSONAS}


class FindingView(TypedDict):
    persona: str
    position: Literal["likely", "possible", "unlikely"]
    confidence: float
    text: str
    figures: dict[str, float]


class Diagnosis(TypedDict):
    cause: str  # the persona that leads, even if the vote is not accepted
    outcome: str
    share: float  # of the vote
    summary: str
    findings: list[FindingView]


def diagnose(incident: Incident) -> Diagnosis:
    evidence = IncidentEvidence.of(incident)
    findings = {persona.name: persona.read(evidence) for persona in PERSONAS}
    result = decide(Vote(name, name, each.confidence) for name, each in findings.items())
    assert result.leader, "every persona votes"
    cause, leading = result.leader, findings[result.leader]
    if result.outcome is not Outcome.ACCEPTED:
        second = max((name for name in findings if name != cause), key=result.weights.__getitem__)
        conclusion = (
            f"The council is split: {_EXPLANATIONS[cause]}, or else {_EXPLANATIONS[second]}"
        )
    else:
        conclusion = (
            f"{'Probably' if leading.confidence >= LIKELY else 'Possibly'} {_EXPLANATIONS[cause]}"
        )
    return {
        "cause": cause,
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


def _position(confidence: float) -> Literal["likely", "possible", "unlikely"]:
    return (
        "likely" if confidence >= LIKELY else "possible" if confidence >= POSSIBLE else "unlikely"
    )

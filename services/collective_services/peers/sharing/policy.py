"""The Rego policy that decides on offers, evaluated in process."""

from importlib.resources import files
from typing import Any

import orjson
from pydantic import ValidationError

from collective_services.peers.protocol.envelope import digest_of
from collective_services.peers.state.sharing import PolicyResult


def default_policy() -> str:
    return files(__package__).joinpath("policy.rego").read_text()


class AdmissionPolicy:
    """A policy that is broken, in any way, gives `UNKNOWN` for every offer."""

    def __init__(self, source: str) -> None:
        try:
            import regopy
        except ImportError as error:
            raise ImportError("peers need an extra: pip install '.[peers]' in a clone") from error
        self.digest = digest_of(source.encode())
        self.problem: str | None = None
        self._error = regopy.RegoError
        self._rego = regopy.Interpreter()
        try:
            self._rego.add_module("admission.rego", source)
            self._bundle = self._rego.build("decision = data.collective.admission.decision")
        except regopy.RegoError:
            self.problem = "it does not compile"

    def evaluate(self, facts: dict[str, Any]) -> PolicyResult:
        if self.problem:
            return _failed(self.problem)
        try:
            # `set_input` does not escape quotes in strings.
            self._rego.set_input_term(orjson.dumps(facts).decode())
            output = self._rego.query_bundle(self._bundle)
            return PolicyResult.model_validate(orjson.loads(str(output))["bindings"]["decision"])
        except ValidationError:
            return _failed("its decision is not {tier, reasons, evidence}")
        except (self._error, ValueError, KeyError, TypeError):
            return _failed("data.collective.admission.decision is undefined, or an error")


def _failed(problem: str) -> PolicyResult:
    return PolicyResult(tier="UNKNOWN", reasons=(f"the policy failed: {problem}",))

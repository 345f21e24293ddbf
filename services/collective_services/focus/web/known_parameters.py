"""Refuses query parameters that a route does not read, so that a mistyped filter is not ignored."""

from collections.abc import Iterator

from fastapi import HTTPException, Request
from fastapi.dependencies.models import Dependant


async def refuse_unknown_parameters(request: Request) -> None:
    known = set(_parameters(request.scope["route"].dependant))
    if unknown := sorted(request.query_params.keys() - known):
        taken = ", ".join(sorted(known)) or "none"
        raise HTTPException(422, f"unknown query parameter {unknown[0]!r}: this call takes {taken}")


def _parameters(dependant: Dependant) -> Iterator[str]:
    yield from (parameter.alias for parameter in dependant.query_params)
    for each in dependant.dependencies:
        yield from _parameters(each)

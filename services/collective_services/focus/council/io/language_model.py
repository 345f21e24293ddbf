"""A client of the OpenAI chat completions API. Nothing else in Collective talks to a model."""

import asyncio

import httpx
import orjson

from collective_ai.runtime.settings.council import CouncilSettings

REPLY_BYTES_MAX = 1024**2
ANSWER_CHARACTERS_MAX = 4_000


class CompletionFailed(Exception):
    """Says why, in words that hold neither the endpoint nor its key."""


async def complete(
    http: httpx.AsyncClient, settings: CouncilSettings, brief: str, prompt: str, deadline: float
) -> str:
    """`deadline` is on the event loop's clock."""
    try:
        async with asyncio.timeout_at(deadline):
            reply = await _post(http, settings, brief, prompt)
        text: str = orjson.loads(reply)["choices"][0]["message"]["content"].strip()
    except TimeoutError:
        raise CompletionFailed(f"the model took over {settings.deadline_seconds:g} s") from None
    except httpx.HTTPError as error:
        raise CompletionFailed(f"the model could not be reached ({type(error).__name__})") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CompletionFailed("the model's reply was not a chat completion") from None
    if not text:
        raise CompletionFailed("the model's answer was empty")
    return text[:ANSWER_CHARACTERS_MAX]


async def _post(
    http: httpx.AsyncClient, settings: CouncilSettings, brief: str, prompt: str
) -> bytes:
    assert settings.endpoint
    base, key = httpx.URL(str(settings.endpoint.get_secret_value())), settings.api_key
    request = http.stream(
        "POST",
        base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions"),
        headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
        json={
            "model": settings.model,
            "messages": [{"role": "system", "content": brief}, {"role": "user", "content": prompt}],
            "max_tokens": settings.answer_tokens_max,
        },
        timeout=None,
    )
    async with request as reply:
        if not reply.is_success:
            raise CompletionFailed(f"the model's server answered {reply.status_code}")
        body = b""
        async for chunk in reply.aiter_bytes():
            body += chunk
            if len(body) > REPLY_BYTES_MAX:
                raise CompletionFailed("the model's reply was over 1 MiB")
        return body

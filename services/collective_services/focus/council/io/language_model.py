"""A client of the OpenAI chat completions API. Nothing else calls a language model."""

import asyncio
import re

import httpx
import orjson

from collective_ai.runtime.settings.council import CouncilSettings

REPLY_BYTES_MAX = 1024**2
ANSWER_CHARACTERS_MAX = 4_000
# A reasoning model counts its hidden thinking against the limit of tokens.
REASONING_TOKENS_MAX = 4_000
_ERROR_FIELD = re.compile(rb'"(?:code|param)":\s*"([a-z_]{1,40})"')


class CompletionFailed(Exception):
    """Says why, in words that hold neither the endpoint nor its key."""


async def complete(
    http: httpx.AsyncClient, settings: CouncilSettings, brief: str, prompt: str, deadline: float
) -> str:
    """`deadline` is on the event loop's clock."""
    try:
        async with asyncio.timeout_at(deadline):
            choice = orjson.loads(await _ask(http, settings, brief, prompt))["choices"][0]
        text: str = (choice["message"]["content"] or "").strip()
    except TimeoutError:
        raise CompletionFailed(f"the model took over {settings.deadline_seconds:g} s") from None
    except httpx.HTTPError as error:
        raise CompletionFailed(f"the model could not be reached ({type(error).__name__})") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CompletionFailed("the model's reply was not a chat completion") from None
    if not text and choice.get("finish_reason") == "length":
        raise CompletionFailed("the model ran out of tokens: raise council.answer_tokens_max")
    if not text:
        raise CompletionFailed("the model's answer was empty")
    return text[:ANSWER_CHARACTERS_MAX]


async def _ask(
    http: httpx.AsyncClient, settings: CouncilSettings, brief: str, prompt: str
) -> bytes:
    """Most servers know only `max_tokens`. OpenAI's reasoning models refuse it, and say so."""
    messages = [{"role": "system", "content": brief}, {"role": "user", "content": prompt}]
    asked, tokens = {"model": settings.model, "messages": messages}, settings.answer_tokens_max
    status, reply = await _post(http, settings, asked | {"max_tokens": tokens})
    if status == httpx.codes.BAD_REQUEST and b"max_completion_tokens" in reply:
        limit = {"max_completion_tokens": tokens + REASONING_TOKENS_MAX}
        status, reply = await _post(http, settings, asked | limit)
    if not httpx.codes.is_success(status):
        # An error's message may quote the key, so only its code and parameter are told.
        cause = b", ".join(_ERROR_FIELD.findall(reply)[:2]).decode()
        raise CompletionFailed(f"the model's server answered {status}" + (cause and f" ({cause})"))
    return reply


async def _post(
    http: httpx.AsyncClient, settings: CouncilSettings, asked: object
) -> tuple[int, bytes]:
    assert settings.endpoint
    base, key = httpx.URL(str(settings.endpoint.get_secret_value())), settings.api_key
    request = http.stream(
        "POST",
        base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions"),
        headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
        json=asked,
        timeout=None,
    )
    async with request as reply:
        body = b""
        async for chunk in reply.aiter_bytes():
            body += chunk
            if len(body) > REPLY_BYTES_MAX:
                raise CompletionFailed("the model's reply was over 1 MiB")
        return reply.status_code, body

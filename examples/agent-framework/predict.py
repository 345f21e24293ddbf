"""A Microsoft Agent Framework agent makes a prediction through A2A, and learns its outcome.

    pip install agent-framework-core agent-framework-a2a
    collective a2a --allow-writes
    python predict.py plant1/pump temperature 42

The chat client is a script and not a language model, so this runs with no account or key. Give
`Agent` any of the framework's chat clients in its place: the instructions are written for one.
"""

import argparse
import asyncio
import json
import os
import time

import httpx
from a2a.client import A2ACardResolver
from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
)
from agent_framework_a2a import A2AAgent

INSTRUCTIONS = (
    "Register the user's prediction with Collective, wait for its outcome, and say how it went."
)


class ScriptedChatClient(FunctionInvocationLayer, BaseChatClient):
    """Makes the tool calls that a model would, each from the result of the one before."""

    async def _inner_get_response(self, *, messages, **_):
        wanted = json.loads(next(each.text for each in messages if each.role == "user"))
        contents = (content for message in messages for content in message.contents)
        results = [json.loads(each.result) for each in contents if each.type == "function_result"]
        if not results:
            reply = call(0, "register_prediction", **wanted)
        elif "error" in results[-1]:
            reply = f"Collective refused: {results[-1]['error']}"
        elif not (outcome := results[-1].get("outcome")):
            series = {key: wanted[key] for key in ("room", "event_type")}
            prediction_id = results[0]["prediction_id"]
            reply = call(len(results), "await_outcome", **series, prediction_id=prediction_id)
        else:
            reply = (
                f"{outcome}: predicted {wanted['predicted_value']}, read {results[-1]['actual']}"
            )
        return ChatResponse(messages=[Message("assistant", [reply])])


def call(number, skill, **arguments):
    task = json.dumps({"skill": skill, **arguments})
    return Content.from_function_call(str(number), "collective", arguments={"task": task})


async def main(options):
    token = os.environ.get("COLLECTIVE_HTTP__TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        card = await A2ACardResolver(http, options.url).get_agent_card()
        skills = "\n\n".join(f"{skill.id}: {skill.description}" for skill in card.skills)
        collective = A2AAgent(agent_card=card, http_client=http).as_tool(name="collective")
        agent = Agent(ScriptedChatClient(), f"{INSTRUCTIONS}\n\n{skills}", tools=[collective])
        wanted = {
            "room": options.room,
            "event_type": options.event_type,
            "predicted_value": options.value,
            "confidence": 0.8,
            "due": time.time() + options.in_seconds,
            "predictor": "agent-framework-example",
            "page": False,
        }
        print((await agent.run(json.dumps(wanted))).text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Predict a series' value, and see if it holds.")
    parser.add_argument("room")
    parser.add_argument("event_type")
    parser.add_argument("value", type=float)
    parser.add_argument("--in-seconds", type=float, default=5, help="when the prediction is due")
    parser.add_argument("--url", default="http://127.0.0.1:8480", help="of `collective a2a`")
    asyncio.run(main(parser.parse_args()))

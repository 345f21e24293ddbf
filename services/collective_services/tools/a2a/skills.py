"""Runs the skill that a message asks for, and answers with one message. No task is kept."""

from typing import Any

import orjson
from a2a.helpers import get_data_parts, get_message_text, new_data_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.types import AgentSkill, Message
from a2a.utils.errors import TaskNotCancelableError
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, Tool

from collective_services.tools.mcp.api import caller_headers

HOW_TO_ASK = (
    'Send one JSON object, as a data part or as text: "skill" and that skill\'s arguments, such as'
    ' {"skill": "forecast", "room": "plant1/pump", "event_type": "temperature"}.'
    ' The answer is one object too. If the skill failed, it has only "error".'
)
_SKILL_IDS = {"read_incident": "explain_incident"}


class SkillExecutor(AgentExecutor):
    def __init__(self, server: MCPServer[Any], tools: list[Tool]) -> None:
        self._server = server
        self._tools = {_SKILL_IDS.get(tool.name, tool.name): tool for tool in tools}

    def skills(self) -> list[AgentSkill]:
        return [_skill(skill_id, tool) for skill_id, tool in self._tools.items()]

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        # The API sees who is calling, so no caller can borrow this server's rights.
        caller_headers.set(context.call_context.state["auth"])
        try:
            answer = await self._run(_request_in(context.message or Message()))
        except ToolError as error:
            answer = {"error": str(error)}
        reply = new_data_message(answer, "application/json", context.context_id)
        await event_queue.enqueue_event(reply)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError

    async def _run(self, arguments: dict[str, Any]) -> Any:
        tool = self._tools.get(str(arguments.pop("skill", "")))
        if tool is None:
            raise ToolError(f"The skills are {', '.join(self._tools)}. {HOW_TO_ASK}")
        if unknown := arguments.keys() - tool.input_schema["properties"]:
            raise ToolError(f"This skill does not take {', '.join(sorted(unknown))}.")
        try:
            result = await self._server.call_tool(tool.name, arguments)
        except ToolError as error:  # The caller knows of skills, and not of tools.
            cause = str(error).removeprefix(f"Error executing tool {tool.name}: ")
            raise ToolError(cause) from None
        assert isinstance(result, CallToolResult)  # No tool asks its caller for more input.
        return result.structured_content


def _request_in(message: Message) -> dict[str, Any]:
    """Empty if the message holds no JSON object."""
    try:
        found = get_data_parts(message.parts) or [orjson.loads(get_message_text(message))]
    except ValueError:
        return {}
    return found[0] if isinstance(found[0], dict) else {}


def _skill(skill_id: str, tool: Tool) -> AgentSkill:
    schema = orjson.dumps(tool.input_schema).decode()
    return AgentSkill(
        id=skill_id,
        name=skill_id.replace("_", " ").capitalize(),
        description=f"{tool.description}\n\nArguments, as JSON Schema: {schema}",
        tags=["read" if tool.annotations and tool.annotations.read_only_hint else "write"],
    )

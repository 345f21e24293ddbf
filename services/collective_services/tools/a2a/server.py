"""The agent card and the JSON-RPC endpoint, behind the guard that the services' ports have."""

from typing import Any

from a2a.auth.user import UnauthenticatedUser, User
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import (
    DefaultServerCallContextBuilder,
    create_agent_card_routes,
    create_jsonrpc_routes,
)
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    HTTPAuthSecurityScheme,
    SecurityRequirement,
    SecurityScheme,
    StringList,
)
from a2a.utils.constants import PROTOCOL_VERSION_1_0, TransportProtocol
from mcp.server.mcpserver import MCPServer
from starlette.applications import Starlette
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request

from collective_ai.runtime.http.server import HttpServer
from collective_ai.runtime.settings import Settings
from collective_services.tools.a2a.skills import HOW_TO_ASK, SkillExecutor

BODY_BYTES_MAX = 1024**2
_MEDIA_TYPES = ["application/json", "text/plain"]


class _CallContext(DefaultServerCallContextBuilder):
    def build_user(self, request: Request) -> User:
        """The SDK tells users apart only to keep their tasks. The API checks their rights."""
        return UnauthenticatedUser()


async def serve(http: HttpServer, server: MCPServer[Any], settings: Settings) -> None:
    executor = SkillExecutor(server, await server.list_tools())
    card = _card(server, http.url, executor.skills(), bool(settings.http.secret_token()))
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/", _CallContext())]
    app = RequestBodyLimitMiddleware(Starlette(routes=routes), max_body_size=BODY_BYTES_MAX)
    await http.serve(app, lambda: True)


def _card(server: MCPServer[Any], url: str, skills: list[AgentSkill], has_token: bool) -> AgentCard:
    interface = AgentInterface(
        url=url, protocol_binding=TransportProtocol.JSONRPC, protocol_version=PROTOCOL_VERSION_1_0
    )
    card = AgentCard(
        name="Collective",
        description=f"{server.instructions} {HOW_TO_ASK}",
        version=server.version,
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=False, push_notifications=False),
        default_input_modes=_MEDIA_TYPES,
        default_output_modes=_MEDIA_TYPES[:1],
        skills=skills,
    )
    if has_token:
        scheme = SecurityScheme(http_auth_security_scheme=HTTPAuthSecurityScheme(scheme="Bearer"))
        card.security_schemes["token"].CopyFrom(scheme)
        card.security_requirements.append(SecurityRequirement(schemes={"token": StringList()}))
    return card

"""A served agent, with the a2a-sdk's own client and a controller's."""

import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx
from a2a.client import Client, ClientConfig, create_client
from a2a.types import a2a_pb2 as a2a
from google.protobuf.json_format import MessageToDict

from deskspec.agents.a2a import ServedAgent, serve_agent


def http_client(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, verify=False, timeout=60)


def request(text, **fields):
    message = a2a.Message(message_id=uuid.uuid4().hex, role=a2a.ROLE_USER, parts=[a2a.Part(text=text)], **fields)
    return a2a.SendMessageRequest(message=message)


def said(status):
    """The parts of a status's message: text as it is, and data as JSON."""
    return [part.text or MessageToDict(part.data) for part in status.message.parts]


@dataclass
class AgentClients:
    served: ServedAgent
    client: Client
    streaming: Client
    control: httpx.AsyncClient

    async def send(self, text, *, wait=True, more_parts=(), **fields):
        sent = request(text, **fields)
        sent.message.parts.extend(more_parts)
        sent.configuration.return_immediately = not wait
        [reply] = [reply async for reply in self.client.send_message(sent)]
        return reply.task

    async def get(self, task):
        return await self.client.get_task(a2a.GetTaskRequest(id=task.id))

    async def cancel(self, task):
        return await self.client.cancel_task(a2a.CancelTaskRequest(id=task.id))

    async def post(self, path, **body):
        reply = await self.control.post(f"/ext/{path}", json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def refusal(self, path, **body):
        reply = await self.control.post(f"/ext/{path}", json=body)
        return reply.status_code, reply.json()["error"]["code"]

    async def card(self):
        return (await self.control.get("/.well-known/agent-card.json")).json()


@asynccontextmanager
async def served_with_clients(agent, **options):
    async with (
        serve_agent(agent, port=0, **options) as served,
        http_client(served.url, served.agent_token) as http,
        http_client(served.url, served.control_token) as control,
    ):
        clients = [await create_client(served.url, ClientConfig(httpx_client=http, streaming=s)) for s in (False, True)]
        yield AgentClients(served, *clients, control)

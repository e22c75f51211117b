"""The trajectory extension, over HTTP, with the events of real tasks."""

import asyncio
import hashlib
import json
import uuid
from functools import partial

import pytest

from deskspec.agents.a2a import serve_agent, serving
from deskspec.agents.a2a.trajectory_store import Retention, TrajectoryStore
from deskspec.generated import trajectory
from tests.agents.a2a.clients import http_client
from tests.support.store import SIGNATURE, object_store

pytestmark = pytest.mark.anyio


class Controller:
    """Serves an agent that records what its message tells it to, and reads that back."""

    def __init__(self):
        self.is_waiting = asyncio.Event()

    async def agent(self, assignment):
        plan, log = json.loads(assignment.text), assignment.trajectory
        log.set_format("steps/1")
        for event in plan.get("events", ()):
            log.append(event)
        if "native" in plan:
            log.set_native(plan["native"], "native/2")
        if plan.get("wait"):
            try:
                self.is_waiting.set()
                await asyncio.Event().wait()
            finally:
                log.append({"step": "clean up"})
        return "done"

    async def rpc(self, method, **params):
        reply = await self.http.post("/a2a", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        return reply.json()["result"]

    async def send(self, **plan):
        parts = [{"kind": "text", "text": json.dumps(plan)}]
        message = {"role": "user", "messageId": str(uuid.uuid4()), "contextId": "chat", "parts": parts}
        return await self.rpc("message/send", message=message, configuration={"blocking": not plan.get("wait")})

    async def get(self, status=200, **request):
        reply = await self.http.post(trajectory.GET.path, json=request)
        assert reply.status_code == status, reply.text
        return reply.json()


@pytest.fixture
async def controller(monkeypatch):
    monkeypatch.setattr(serving, "TrajectoryStore", partial(TrajectoryStore, Retention(max_bytes=20_000)))
    controller = Controller()
    async with serve_agent(controller.agent, port=0) as served, http_client(served.url, served.control_token) as http:
        controller.http = http
        yield controller


async def test_a_task_is_followed_from_its_first_event_to_its_clean_up(controller):
    await controller.send(events=[{"step": 1}])
    task_id = (await controller.send(events=[{"step": 2}, {"step": None}], wait=True))["id"]
    await controller.is_waiting.wait()
    about = {"context_id": "chat", "task_id": task_id, "format": "steps/1"}
    first = {**about, "state": "running", "events": [{"step": 1}, {"step": 2}], "next": 2, "has_more": True}
    assert await controller.get(context_id="chat", after=0, limit=2) == first
    await controller.get(404, task_id=task_id)

    await controller.rpc("tasks/cancel", id=task_id)
    rest = [{"step": None}, {"step": "clean up"}]
    last = {**about, "state": "canceled", "events": rest, "next": 4, "has_more": False}
    assert await controller.get(context_id="chat", after=2) == last
    assert await controller.get(task_id=task_id, after=1) == {**last, "next": 3}
    assert await controller.get(task_id=task_id) == {"trajectory": [{"step": 2}, *rest], "format": "steps/1"}
    assert (await controller.get(context_id="chat"))["trajectory"] == first["events"] + rest


async def test_a_native_payload_is_the_record_and_comes_with_its_format(controller):
    for native in ({"turns": [1]}, 2**60 + 1, None):
        task_id = (await controller.send(events=[{"step": 1}], native=native))["id"]
        assert await controller.get(task_id=task_id) == {"trajectory": native, "format": "native/2"}
    page = await controller.get(task_id=task_id, after=0)
    assert (page["state"], page["format"], page["events"]) == ("completed", "steps/1", [{"step": 1}])


async def test_a_record_is_uploaded_through_a_grant(controller):
    task_id = (await controller.send(events=[{"step": "é"}], native={"turns": 1}))["id"]
    with object_store() as store:

        def objects(key, media_type="application/json", **limits):
            return {"trajectory": store.writable(key, **limits).to_wire() | {"media_type": media_type}}

        answer = await controller.get(task_id=task_id, objects=objects("task"))
        await controller.get(context_id="chat", objects=objects("context"))
        await controller.get(400, task_id=task_id, objects=objects("text", "text/plain"))
        await controller.get(400, task_id=task_id, after=0, objects=objects("page"))
        await controller.get(410, task_id=task_id, objects=objects("late", expires_in_s=-1))
        await controller.get(413, task_id=task_id, objects=objects("small", max_bytes=2))
        store.fail(403)
        assert SIGNATURE not in str(await controller.get(502, task_id=task_id, objects=objects("refused")))
    stored = {key: json.loads(content) for key, content in store.objects.items()}
    assert stored == {"task": {"turns": 1}, "context": [{"step": "é"}]}
    uploaded = {"size_bytes": len(store.objects["task"]), "sha256": hashlib.sha256(store.objects["task"]).hexdigest()}
    assert answer == {"objects": {"trajectory": uploaded}, "format": "native/2"}


async def test_a_task_whose_event_finds_no_room_fails_and_says_why(controller):
    task = await controller.send(events=[{"step": 1}, {"step": "x" * 20_000}])
    assert task["status"]["message"]["parts"][-1]["data"]["error_code"] == "framework.trajectory_full"
    page = await controller.get(task_id=task["id"], after=0)
    assert (page["state"], page["events"]) == ("failed", [{"step": 1}])


async def test_a_request_must_have_one_of_the_forms_on_the_card(controller):
    task_id = (await controller.send(events=[{}]))["id"]
    await controller.get(400)
    for fields in ({"context_id": "chat"}, {"limit": 1}, {"after": 2}, {"after": "0"}, {"after": 0, "limit": 1001}):
        await controller.get(400, task_id=task_id, **fields)
    await controller.get(404, context_id="other", after=0)

    card = (await controller.http.get("/.well-known/agent.json")).json()
    [params] = [entry["params"] for entry in card["capabilities"]["extensions"] if entry["uri"] == trajectory.URI]
    assert {"required": ["task_id", "after"], "optional": ["limit"]} in params["methods"]["get"]["request"]["oneOf"]

"""Tasks from start to end, driven by the a2a-sdk's own client."""

import asyncio
import json
import re
import subprocess
from pathlib import Path

import pytest
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors

from deskspec.agents import Agent
from deskspec.agents.a2a import Answer, executor, serve_agent
from deskspec.contract import UsageError
from tests.agents.a2a.clients import request, said, served_with_clients
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[3]
EXAMPLE = f"{ROOT}/examples/word_counter.py:count_words"


class Gated:
    """Each task waits until its text is let through, unless that is `quick`."""

    def __init__(self):
        self.gates, self.stopped = {}, []

    async def __call__(self, assignment):
        self.gates[assignment.text] = gate = asyncio.Event()
        assignment.progress("waiting")
        try:
            if assignment.text != "quick":
                await gate.wait()
        finally:
            self.stopped.append(assignment.text)
        return Answer(assignment.text, usage={"input_tokens": 12})

    async def started(self, text):
        return await eventually(lambda: self.gates.get(text))


async def test_the_example_is_sent_to_streamed_and_read_and_a_context_keeps_its_session():
    async with served_with_clients(EXAMPLE) as clients:
        first = await clients.send("one two")
        assert first.status.state == a2a.TASK_STATE_COMPLETED
        assert said(first.status) == ["2 words so far", {"structured_output": {"total": 2}}]
        assert await clients.get(first) == first
        opening, *rest = [
            each async for each in clients.streaming.send_message(request("3", context_id=first.context_id))
        ]
        assert opening.task.status.state == a2a.TASK_STATE_SUBMITTED
        assert [artifact.parts for artifact in first.artifacts] == [first.status.message.parts]
        assert rest.pop(-2).artifact_update.artifact.parts[0].text == "3 words so far"
        assert [(each.status_update.status.state, said(each.status_update.status)[:1]) for each in rest] == [
            (a2a.TASK_STATE_WORKING, []),
            (a2a.TASK_STATE_WORKING, ["Counting"]),
            (a2a.TASK_STATE_COMPLETED, ["3 words so far"]),
        ]
        assert said((await clients.send("anew")).status)[0] == "1 words so far"
        assert (await clients.post("trajectory", task_id=first.id))["trajectory"] == [{"words": 2}]
        page = await clients.client.list_tasks(a2a.ListTasksRequest(context_id=first.context_id, page_size=1))
        last = await clients.client.list_tasks(
            a2a.ListTasksRequest(context_id=first.context_id, page_token=page.next_page_token)
        )
        assert [task.id for task in (*page.tasks, *last.tasks)] == [opening.task.id, first.id]


async def test_a_callers_mistake_is_at_most_a_line_of_the_log_and_has_none_of_its_text(caplog):
    message = {"role": "user", "parts": [{"kind": "text", "text": "hunter2"}]}
    mistakes = [
        ("0.3", "message/send", {"message": message}),
        ("0.3", "tasks/resubscribe", {"id": "hunter2"}),
        ("1.0", "SendMessage", {"message": {"parts": "hunter2"}}),
        ("1.0", "hunter2", {}),
        ("hunter2", "GetTask", {"id": "1"}),
    ]
    async with served_with_clients(EXAMPLE) as clients:
        for version, method, params in mistakes:
            caplog.clear()
            call = {"jsonrpc": "2.0", "id": "hunter2", "method": method, "params": params}
            assert '"error"' in (await clients.control.post("/a2a", json=call, headers={"A2A-Version": version})).text
            assert len(caplog.text.splitlines()) <= 1
            assert "hunter2" not in caplog.text


async def test_a_context_runs_one_task_at_a_time_and_a_cancel_lets_the_next_one_in():
    agent = Gated()
    async with served_with_clients(agent) as clients:
        first, skipped, last = [await clients.send(text, wait=False, context_id="c") for text in ("1", "2", "3")]
        assert first.status.state == a2a.TASK_STATE_SUBMITTED
        await clients.send("quick")
        assert (await clients.get(last)).status.state == a2a.TASK_STATE_WORKING
        assert list(agent.gates) == ["1", "quick"]
        await clients.cancel(skipped)
        assert (await clients.cancel(first)).status.state == a2a.TASK_STATE_CANCELED
        assert agent.stopped == ["quick", "1"]
        await agent.started("3")
        async for event in clients.streaming.subscribe(a2a.SubscribeToTaskRequest(id=last.id)):
            agent.gates["3"].set()
            status = event.status_update.status
        assert said(status) == ["3", {"usage": {"input_tokens": 12}}]
        assert "2" not in agent.gates
        assert (await clients.post("trajectory", task_id=skipped.id, after=0))["state"] == "canceled"


async def test_mistakes_get_their_a2a_errors():
    async with served_with_clients(Gated()) as clients:
        ended = await clients.send("quick")
        for error, call in (
            (errors.TaskNotCancelableError, lambda: clients.cancel(ended)),
            (errors.TaskNotFoundError, lambda: clients.get(a2a.Task(id="none"))),
            (errors.TaskNotFoundError, lambda: clients.send("quick", task_id="none")),
            (errors.UnsupportedOperationError, lambda: clients.send("quick", task_id=ended.id)),
            (errors.InvalidParamsError, lambda: clients.send(" ")),
            (errors.InvalidParamsError, lambda: clients.send("quick", context_id="c" * 257)),
            (errors.InvalidParamsError, lambda: clients.send("quick", metadata={"role": "a\r\nb"})),
        ):
            with pytest.raises(error):
                await call()
        for method, code in (("tasks/pushNotificationConfig/list", -32003), ("tasks/cancel", -32002), ("no", -32601)):
            call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"id": ended.id}}
            assert (await clients.control.post("/a2a", json=call)).json()["error"]["code"] == code
        assert (await clients.control.post("/a2a", content="{")).json()["error"]["code"] == -32700


async def test_a_crash_or_an_invalid_answer_fails_the_task_and_tells_only_the_log_why(caplog):
    outcomes = [KeyError("s3cret"), TimeoutError("s3cret"), asyncio.CancelledError("s3cret"), SystemExit(2), None, ""]
    outcomes += [Answer("a", usage={"cost_usd": -1}), Answer(structured_output=float("nan"))]
    outcomes += [Answer("a", usage={"input_tokens": True}), Answer(error="a", error_type="mine")]

    async def agent(assignment):
        if isinstance(outcome := outcomes[int(assignment.text)], BaseException):
            raise outcome
        return outcome

    async with served_with_clients(agent) as clients:
        for number in range(len(outcomes)):
            task = await clients.send(str(number), context_id="c")
            text, trailer = said(task.status)
            assert task.status.state == a2a.TASK_STATE_FAILED
            assert (trailer["error_type"], trailer["error_code"]) == ("infra_error", "framework.unhandled_exception")
            assert re.search("[0-9a-f]{32}", text)[0] in caplog.text
            assert "s3cret" not in str(task)
    assert "s3cret" in caplog.text


async def test_an_answer_is_sent_or_fails_however_deep_it_is():
    async def agent(assignment):
        depth = int(assignment.text)
        return Answer(structured_output=json.loads('{"a":' * depth + "1" + "}" * depth))

    async with served_with_clients(agent) as clients:
        states = [(await clients.send(str(depth))).status.state for depth in range(28, 35)]
    assert (states[0], states[-1]) == (a2a.TASK_STATE_COMPLETED, a2a.TASK_STATE_FAILED)
    assert a2a.TASK_STATE_CANCELED not in states


async def test_an_error_with_half_a_character_is_still_told_and_unknown_usage_is_left_out():
    async def agent(assignment):
        return Answer(error="cut \ud83d", usage={"cost_usd": None})

    async with served_with_clients(agent) as clients:
        ending = {"error_type": "agent_error", "error_code": "agent.failed", "error_message": "cut \ufffd"}
        assert said((await clients.send("go")).status) == ["cut \ufffd", ending]


@pytest.mark.parametrize("place", ["data", "metadata"])
async def test_a_number_that_could_not_be_sent_back_is_refused_and_spoils_no_list(place):
    message = {"role": "user", "messageId": "1", "parts": [{"kind": "data", "data": {"n": 0}}], "metadata": {"n": 0}}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": message}})
    async with served_with_clients(EXAMPLE) as clients:
        reply = await clients.control.post(
            "/a2a", content=call.replace(f'"{place}": {{"n": 0', f'"{place}": {{"n": 1e999')
        )
        assert reply.json()["error"]["code"] == -32602
        assert not (await clients.client.list_tasks(a2a.ListTasksRequest())).tasks


@pytest.mark.slow
async def test_the_timeout_stops_a_task():
    agent = Gated()
    async with served_with_clients(agent) as clients:
        await clients.post("agent-config", timeout_seconds=1)
        task = await clients.send("for ever")
        assert (task.status.state, said(task.status)[1]["error_code"]) == (a2a.TASK_STATE_FAILED, "framework.timeout")
        assert agent.stopped == ["for ever"]


async def test_stopping_the_server_stops_its_tasks():
    agent = Gated()
    async with served_with_clients(agent) as clients:
        await clients.send("for ever", wait=False)
        await agent.started("for ever")
    assert agent.stopped == ["for ever"]


async def test_tasks_and_sessions_are_bounded(monkeypatch):
    for limit in ("MAX_ENDED", "MAX_UNFINISHED", "MAX_SESSIONS"):
        monkeypatch.setattr(executor, limit, 1)

    async def agent(assignment):
        if assignment.text == "hang":
            await asyncio.Event().wait()
        return Answer(assignment.session or "new", session="known")

    async with served_with_clients(agent) as clients:
        tasks = [await clients.send("hi", context_id=context) for context in "aaba"]
        assert [said(task.status)[0] for task in tasks] == ["new", "known", "new", "new"]
        with pytest.raises(errors.TaskNotFoundError):
            await clients.get(tasks[-2])
        await clients.send("hang", wait=False)
        with pytest.raises(errors.InternalError, match="too many unfinished"):
            await clients.send("hi")


async def test_a_subscriber_that_is_behind_misses_old_progress_but_not_the_end():
    task = executor.TrackedTask(request("hi").message)
    events = task.subscribe()
    await anext(events)
    for number in range(1000):
        task.progress(str(number))
    task.update(a2a.TASK_STATE_COMPLETED)
    *progress, end = [event.status async for event in events]
    assert (len(progress), said(progress[-1])) == (executor.MAX_UNREAD_UPDATES - 1, ["999"])
    assert end.state == a2a.TASK_STATE_COMPLETED


async def test_whole_numbers_stay_whole_in_both_directions():
    async def agent(assignment):
        return Answer(repr((assignment.parts[0]["data"], assignment.metadata)), usage={"input_tokens": 12})

    message = {"role": "user", "messageId": "1", "parts": [{"kind": "data", "data": {"n": 3}}], "metadata": {"x": 0.5}}
    async with served_with_clients(agent) as clients:
        for method in ("message/send", "message/stream"):
            call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}
            text = (await clients.control.post("/a2a", json=call)).text
            assert "({'n': 3}, {'x': 0.5})" in text
            assert re.search(r'"input_tokens": ?12}', text)


@pytest.mark.parametrize(
    ("agent", "options", "message"),
    [
        ("clod", {}, "not a kind"),
        ("json:loads", {}, "isn't an agent"),
        ("json:nothing", {}, "can't load"),
        (asyncio.Event().wait, {}, "takes an Assignment"),
        (EXAMPLE, {"timeout_seconds": -1}, "timeout_seconds"),
        (EXAMPLE, {"run_options": {"denied_tools": ["bash"]}}, "can't be held"),
        (EXAMPLE, {"run_options": {"allowed_tools": []}}, "can't be held"),
        (EXAMPLE, {"run_options": {"inherit_env": False}}, "can't be held"),
        (Agent("codex", "true"), {"model": "--yolo"}, "can't be the model"),
        (Agent("codex", "true"), {"run_options": {"session_id": "s1"}}, "session_id"),
    ],
)
async def test_a_mistake_at_start_is_named(agent, options, message):
    with pytest.raises(UsageError, match=message):
        async with serve_agent(agent, port=0, **options):
            pass


@pytest.mark.slow
async def test_a_real_client_of_version_0_3_drives_tasks():
    python = await asyncio.to_thread(subprocess.check_output, [ROOT / "scripts" / "a2a-0.3"], text=True)
    agent = Gated()
    async with served_with_clients(agent) as clients:
        command = [
            python.strip(),
            Path(__file__).with_name("old_client.py"),
            clients.served.url,
            clients.served.agent_token,
        ]
        done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert done.stdout.splitlines() == [
            "0.3.0 Gated 5",
            "completed quick {'usage': {'input_tokens': 12}}",
            "submitted working working working completed",
            "completed",
            "canceled",
        ]
        assert agent.stopped == ["quick", "quick", "for ever"]


@pytest.mark.parametrize("method", ["message/send", "message/stream", "SendMessage", "SendStreamingMessage"])
async def test_large_integers_stay_exact_and_an_ended_task_takes_no_message(method):
    numbers = {"n": [2**53 + 1, -(10**30), str(2**60)]}
    heard = []

    async def agent(assignment):
        heard.extend([assignment.parts[0]["data"], assignment.metadata])
        return Answer(structured_output={"id": 2**64 + 1})

    is_old = "/" in method
    part = {"kind": "data", "data": numbers} if is_old else {"data": numbers}
    message = {"role": "user" if is_old else "ROLE_USER", "messageId": "1", "parts": [part], "metadata": numbers}
    call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}
    headers = {} if is_old else {"A2A-Version": "1.0"}
    async with served_with_clients(agent) as clients:
        text = (await clients.control.post("/a2a", json=call, headers=headers)).text.replace(" ", "")
        assert heard == [numbers, numbers]
        assert text.count(f'{{"id":{2**64 + 1}}}') == 2  # In the artifact and in the status.
        assert text.count(json.dumps(numbers).replace(" ", "")) == 2  # In the history.

        [brief] = (await clients.client.list_tasks(a2a.ListTasksRequest())).tasks
        [whole] = (await clients.client.list_tasks(a2a.ListTasksRequest(include_artifacts=True))).tasks
        assert (len(brief.artifacts), len(whole.artifacts)) == (0, 1)
        message["taskId"] = brief.id
        assert re.search(r'"code": ?-32004', (await clients.control.post("/a2a", json=call, headers=headers)).text)

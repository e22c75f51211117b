"""A2A's methods, which the SDK calls for clients of either version.

The SDK's default handler keeps every task for good and lets a context's tasks overlap, so this stands in its place.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import NoReturn

from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.types import a2a_pb2 as a2a
from a2a.utils import errors
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.proto_utils import validate_proto_required_fields

from deskspec.agents.a2a.executor import TaskExecutor, TrackedTask
from deskspec.agents.a2a.messages import check_message


class AgentRequestHandler(RequestHandler):
    """Serves A2A's methods from a `TaskExecutor`."""

    def __init__(self, executor: TaskExecutor) -> None:
        self._executor = executor

    async def on_message_send(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> a2a.Task:
        task = self._submit(params)
        if not params.configuration.return_immediately:
            await task.ended.wait()
        return paging.apply_history_length(task.snapshot(), params.configuration)

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        async with aclosing(self._submit(params).subscribe()) as events:
            async for event in events:
                yield paging.apply_history_length(event, params.configuration) if isinstance(event, a2a.Task) else event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        task = self._executor.find(params.id)
        if task.ended.is_set():
            raise errors.UnsupportedOperationError("the task has ended; get it")
        async with aclosing(task.subscribe()) as events:
            async for event in events:
                yield event

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        paging.validate_history_length(params)
        return paging.apply_history_length(self._executor.find(params.id).snapshot(), params)

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: ServerCallContext) -> a2a.Task:
        return (await self._executor.cancel(params.id)).snapshot()

    async def on_list_tasks(self, params: a2a.ListTasksRequest, context: ServerCallContext) -> a2a.ListTasksResponse:
        paging.validate_history_length(params)
        size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        paging.validate_page_size(size)
        found = rest = [task for task in self._executor.tasks() if _matches(task, params)]
        if params.page_token:
            if (last := paging.decode_list_tasks_cursor(params.page_token)) is None:
                raise errors.InvalidParamsError("pageToken isn't one that this agent gave")
            rest = [task for task in found if _cursor(task).sort_key() < last.sort_key()]
        page = sorted(rest, key=lambda task: _cursor(task).sort_key(), reverse=True)[:size]
        return a2a.ListTasksResponse(
            tasks=[_listed(task, params) for task in page],
            next_page_token=paging.encode_list_tasks_cursor(_cursor(page[-1])) if len(rest) > size else "",
            page_size=size,
            total_size=len(found),
        )

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("the public card is the only one")

    async def _refuse_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = _refuse_push
    on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = _refuse_push
    on_delete_task_push_notification_config = _refuse_push

    def _submit(self, params: a2a.SendMessageRequest) -> TrackedTask:
        validate_proto_required_fields(params)
        paging.validate_history_length(params.configuration)
        check_message(params.message)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        if params.message.task_id:
            cure = "to go on, send its contextId and no taskId"
            if self._executor.find(params.message.task_id).ended.is_set():
                raise errors.UnsupportedOperationError(f"the task has ended; {cure}")
            raise errors.InvalidParamsError(f"a task takes one message; {cure}")
        return self._executor.submit(params.message)


def _listed(task: TrackedTask, params: a2a.ListTasksRequest) -> a2a.Task:
    listed = task.snapshot()
    if not params.include_artifacts:
        listed.ClearField("artifacts")
    return paging.apply_history_length(listed, params)


def _matches(task: TrackedTask, params: a2a.ListTasksRequest) -> bool:
    return (
        params.context_id in ("", task.context_id)
        and params.status in (a2a.TASK_STATE_UNSPECIFIED, task.status.state)
        and task.status.timestamp.ToNanoseconds() >= params.status_timestamp_after.ToNanoseconds()
    )


def _cursor(task: TrackedTask) -> paging.ListTasksCursor:
    return paging.ListTasksCursor(task.status.timestamp.ToNanoseconds(), task.id)

"""The trajectory extension."""

import asyncio
import io
from typing import Any

from pydantic_core import from_json

from deskspec.agents.a2a.trajectory_store import TrajectoryPage, TrajectoryRecord, TrajectoryStore
from deskspec.contract import Context, JsonObject, Operation
from deskspec.data.uploads import upload_object
from deskspec.generated import core, data_objects, trajectory

_MEDIA_TYPE = "application/json"
_REQUEST_FORMS = [
    form
    for subject in ("task_id", "context_id")
    for form in (
        {"required": [subject]},
        {"required": [subject, "objects"]},
        {"required": [subject, "after"], "optional": ["limit"]},
    )
]


class Trajectory(trajectory.TrajectoryHandler):
    """Serves the store's events in pages, whole, or as an upload."""

    def __init__(self, store: TrajectoryStore) -> None:
        self._store = store

    def advertised_shapes(self, method: Operation[Any, Any]) -> JsonObject:
        return {**super().advertised_shapes(method), "request": {"oneOf": _REQUEST_FORMS}}

    async def get(self, request: trajectory.GetRequest, context: Context) -> trajectory.GetResponse:
        _check_form(request)
        store, subject = self._store, request.task_id or request.context_id or ""
        if request.after is not None:
            read_page = store.task_page if request.task_id else store.context_page
            page = read_page(subject, request.after, request.limit or trajectory.MAX_PAGE_EVENTS)
            return await asyncio.to_thread(_page_response, page)
        record = store.task_record(subject) if request.task_id else store.context_record(subject)
        if request.objects:
            return await self._upload(record, request.objects.trajectory)
        return await asyncio.to_thread(_record_response, record)

    async def _upload(self, record: TrajectoryRecord, target: data_objects.WriteObject) -> trajectory.GetResponse:
        uploaded = await upload_object(target, io.BytesIO(await asyncio.to_thread(record.json)))
        return trajectory.GetResponse(objects=trajectory.GetResponseObjects(trajectory=uploaded), format=record.format)


def _check_form(request: trajectory.GetRequest) -> None:
    given = {name for name, value in request if value is not None}
    if not any(given - set(form.get("optional", ())) == set(form["required"]) for form in _REQUEST_FORMS):
        raise core.InvalidParamsError(
            "give one of task_id and context_id: alone, with objects, or with after and perhaps limit"
        )
    if request.objects and request.objects.trajectory.media_type != _MEDIA_TYPE:
        raise core.InvalidArgumentError(f"objects.trajectory.media_type must be {_MEDIA_TYPE}")


def _page_response(page: TrajectoryPage) -> trajectory.GetResponse:
    return trajectory.GetResponse.unchecked(**vars(page) | {"events": [from_json(event) for event in page.events]})


def _record_response(record: TrajectoryRecord) -> trajectory.GetResponse:
    content = record.content
    # Event by event, since one long parse would keep the event loop from the interpreter.
    value = from_json(content) if isinstance(content, bytes) else [from_json(event) for event in content]
    return trajectory.GetResponse.unchecked(trajectory=value, format=record.format)

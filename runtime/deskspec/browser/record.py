"""What happened in a browser, as a pure function of a series of events and their times.

Most events are the browser's. Those named here are ours, and say what the protocol doesn't. An entry is replaced and
never changed, so a snapshot stays as it was.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from deskspec._util.text import valid_text
from deskspec.browser.devtools import DISCONNECTED, Event
from deskspec.contract import Model
from deskspec.contract.model import JsonObject
from deskspec.generated.browser import KEPT_BYTES, LONGEST_TEXT, ClosedTab, Crash, Dialog, Download, Record, Tab
from deskspec.generated.computer_app import LaunchEntry
from deskspec.generated.core import RequestTooLargeError

_M = TypeVar("_M", bound=Model)

CLOSING = "deskspec.closing"  # {targetId, ours}: whether we are asking this tab to close.
HIDDEN = "deskspec.hidden"  # {targetId}: this page is ours, and belongs in no list.
ANSWERING = "deskspec.answering"  # {targetId}: the `dialogs` setting is answering this tab's dialog.
CRASHED = "deskspec.crashed"  # {targetId, reason, url?}: once for each crash, of which the browser may tell twice.
MEASURED = "deskspec.measured"  # {guid, size?, sha256?}: a completed download has been read.


class _Budget:
    """The size limit of one list. Its first entries stay for good, and the newest share the rest."""

    def __init__(self, size: int) -> None:
        self._free, self._free_for_first = size, size // 2
        self._newest: deque[tuple[object, int]] = deque()

    def admit(self, key: object, size: int) -> list[object]:
        """Gives the keys of the entries that must go."""
        self._free -= size
        self._free_for_first -= size
        if self._free_for_first < 0:
            self._newest.append((key, size))
        dropped = []
        while self._free < 0 and len(self._newest) > 1:
            old, freed = self._newest.popleft()
            self._free += freed
            dropped.append(old)
        return dropped


class RecordBuilder:
    """Builds the record from events. Only `apply` may change `tabs`, the open ones by id, and their `sessions`.

    `on_change` is given each change as an episode's `BrowserEvent`, less its time and its app.
    """

    def __init__(
        self, since: str, kept_bytes: int = KEPT_BYTES, on_change: Callable[[JsonObject], None] = lambda _: None
    ) -> None:
        self._on_change = on_change
        self.tabs: dict[str, Tab] = {}
        self.sessions: dict[str, str] = {}
        self.addresses: dict[str, str] = {}
        """The open tabs' URLs, uncut."""
        self.downloads: dict[str, Download] = {}
        self._since = since
        self._budgets: defaultdict[str, _Budget] = defaultdict(lambda: _Budget(kept_bytes))
        self._closed: dict[int, ClosedTab] = {}
        self._crashes: dict[int, Crash] = {}
        self._dialogs: dict[int, Dialog] = {}
        self._open_dialogs: dict[str, tuple[int, Dialog]] = {}
        self._closing: set[str] = set()
        self._answering: set[str] = set()
        self.dropped: Counter[str] = Counter()
        self._serial = 0

    def begin_at(self, since: str) -> None:
        """Date the record, and the tabs that are open, to this time."""
        self._since = since
        self.tabs.update({key: _with(tab, opened_at=since) for key, tab in self.tabs.items()})

    def tab_of(self, session: str | None) -> str | None:
        return next((tab for tab, its in self.sessions.items() if its == session), None)

    def open_dialog(self, tab: str) -> Dialog | None:
        return self._open_dialogs[tab][1] if tab in self._open_dialogs else None

    def snapshot(self, active: str | None, launches: Sequence[LaunchEntry]) -> Record:
        stops = _stops(launches)
        return Record(
            since=self._since,
            tabs=[_with(tab, active=tab.id == active) for tab in self.tabs.values()],
            closed_tabs=[_with_cause(tab, stops) for tab in self._closed.values()],
            downloads=list(self.downloads.values()),
            dialogs=list(self._dialogs.values()),
            crashes=list(self._crashes.values()) or None,
            launches=list(launches),
            dropped=dict(self.dropped) or None,
        )

    def apply(self, event: Event, at: str) -> None:
        method, params = event.method, event.params
        target = params.get("targetId", "")
        if method == "Target.targetCreated":
            self._open(params["targetInfo"], at)
        elif method == "Target.attachedToTarget":
            self._attach(params["targetInfo"], params["sessionId"], at)
        elif method == "Target.targetInfoChanged":
            self._describe(params["targetInfo"])
        elif method == "Target.detachedFromTarget":
            self.sessions.pop(self.tab_of(params["sessionId"]) or "", None)
        elif method == "Target.targetDestroyed":
            self._close(target, "agentenv" if target in self._closing else "unknown", at)
        elif method == "Page.javascriptDialogOpening":
            self._open_dialog(self.tab_of(event.session), params, at)
        elif method == "Page.javascriptDialogClosed":
            self._close_dialog(self.tab_of(event.session) or "", params, at)
        elif method == "Browser.downloadWillBegin":
            self._begin_download(params, at)
        elif method == "Browser.downloadProgress":
            self._end_download(params["guid"], params["state"], params.get("filePath"), at)
        elif method == CRASHED and (crashed := self.tabs.get(target)):
            url = _text(params.get("url") or crashed.url)
            crash = Crash(tab=target, url=url, title=crashed.title, at=at, reason=params["reason"])
            self._keep("crashes", self._crashes, self._next_serial(), crash)
            self._emit("tab_crashed", crash.url, tab=target, text=crash.title)
        elif method == MEASURED and (download := self.downloads.get(params["guid"])):
            self._note_measured(download, params, at)
        elif method == CLOSING and target in self.tabs:
            (self._closing.add if params["ours"] else self._closing.discard)(target)
        elif method == ANSWERING and target in self._open_dialogs:
            self._answering.add(target)
        elif method == HIDDEN:
            self._forget(target)
        elif method == DISCONNECTED:
            for tab in list(self.tabs):
                self._close(tab, "agentenv" if tab in self._closing else "exit", at)
            for guid in self.downloads:
                self._end_download(guid, "canceled", None, at)

    def _open(self, info: JsonObject, at: str) -> None:
        # A subtype marks a page that is being prerendered, which nobody sees.
        if info["type"] == "page" and not info.get("subtype") and (key := info["targetId"]) not in self.tabs:
            tab = Tab(id=key, url="", title="", opened_at=at, opener=info.get("openerId"), active=False)
            tab = self.tabs[key] = _described(tab, info)
            self.addresses[key] = info["url"]
            self._emit("tab_opened", tab.url, tab=key, text=tab.title)

    def _attach(self, info: JsonObject, session: str, at: str) -> None:
        self._open(info, at)
        if info["targetId"] in self.tabs:
            self.sessions.setdefault(info["targetId"], session)

    def _describe(self, info: JsonObject) -> None:
        if tab := self.tabs.get(info["targetId"]):
            now = self.tabs[tab.id] = _described(tab, info)
            self.addresses[tab.id] = info["url"] or self.addresses[tab.id]
            if now != tab:
                self._emit("titled" if now.url == tab.url else "navigated", now.url, tab=tab.id, text=now.title)

    def _close(self, key: str, by: Any, at: str) -> None:
        if tab := self.tabs.get(key):
            closed = ClosedTab(**tab.model_dump(exclude={"active"}), closed_at=at, closed_by=by)
            self._keep("closed_tabs", self._closed, self._next_serial(), closed)
            self._forget(key)
            self._emit("tab_closed", tab.url, tab=key, text=tab.title)

    def _forget(self, tab: str) -> None:
        for known in (self.tabs, self.sessions, self.addresses, self._open_dialogs):
            known.pop(tab, None)
        self._closing.discard(tab)
        self._answering.discard(tab)

    def _open_dialog(self, tab: str | None, params: JsonObject, at: str) -> None:
        if tab is None:
            return
        dialog = Dialog(
            tab=tab,
            type=params["type"],
            message=_text(params["message"]),
            default_text=_text(params.get("defaultPrompt", "")) or None,
            url=_text(params["url"]),
            opened_at=at,
            answer=None,
            by=None,
        )
        self._open_dialogs[tab] = self._next_serial(), dialog
        self._answering.discard(tab)
        self._keep("dialogs", self._dialogs, *self._open_dialogs[tab])
        self._emit("dialog_opened", dialog.url, tab=tab, text=dialog.message)

    def _close_dialog(self, tab: str, params: JsonObject, at: str) -> None:
        if tab not in self._open_dialogs:
            return
        serial, dialog = self._open_dialogs.pop(tab)
        accepted = params["result"]
        answer = "accepted" if accepted else "dismissed"
        self._emit("dialog_closed", dialog.url, tab=tab, text=dialog.message, outcome=answer)
        if serial in self._dialogs:
            self._dialogs[serial] = _with(
                dialog,
                answer=answer,
                by="agentenv" if tab in self._answering else "agent",
                answered_at=at,
                input=_text(params.get("userInput", "")) or None if accepted else None,
            )
        if dialog.type == "beforeunload" and not accepted:
            self._closing.discard(tab)

    def _begin_download(self, params: JsonObject, at: str) -> None:
        if (guid := params["guid"]) not in self.downloads:  # One that is resumed begins again.
            url, filename = _text(params["url"]), _text(params["suggestedFilename"])
            download = Download(guid=guid, url=url, filename=filename, state="inProgress", started_at=at)
            self._keep("downloads", self.downloads, guid, download)
            self._emit("download_started", url, text=filename)

    def _end_download(self, guid: str, state: str, path: str | None, at: str) -> None:
        download = self.downloads.get(guid)
        if download is None or download.state == "completed" or download.state == state:
            return
        path = path or None if state == "completed" else None
        is_over = state != "inProgress" and path is None  # A file has yet to be measured.
        self.downloads[guid] = _with(download, state=state, path=path and _text(path), ended_at=at if is_over else None)
        if is_over:
            self._emit_end(self.downloads[guid])

    def _note_measured(self, download: Download, measures: JsonObject, at: str) -> None:
        download = _with(download, ended_at=at, **measures)
        # The browser takes such a file for an extension, deletes it when it can't be installed, and reports success.
        if download.size is None and download.filename.lower().endswith(".crx"):
            download = _with(download, state="canceled", path=None)
        self.downloads[download.guid] = download
        self._emit_end(download)

    def _emit_end(self, download: Download) -> None:
        self._emit("download_ended", download.url, text=download.filename, outcome=download.state, path=download.path)

    def _emit(self, event: str, url: str, **details: str | None) -> None:
        self._on_change({"type": "browser", "event": event, "url": url, **{k: v for k, v in details.items() if v}})

    def _next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def _keep(self, name: str, entries: dict[Any, _M], key: object, entry: _M) -> None:
        entries[key] = entry
        for old in self._budgets[name].admit(key, len(entry.model_dump_json().encode())):
            del entries[old]
            self.dropped[name] += 1


def require_complete(dropped: Mapping[str, int]) -> None:
    """A grader must not take an entry that was pushed out for one that never was."""
    if dropped:
        lost = ", ".join(f"{count} of its {name}" for name, count in dropped.items())
        raise RequestTooLargeError(f"the browser's record has lost {lost}", hint="Call `record` with partial.")


def _with(entry: _M, **changes: object) -> _M:
    return entry.model_copy(update=changes)


def _described(tab: Tab, info: JsonObject) -> Tab:
    # In mid-navigation the browser may report no URL, and the tab is still where it was.
    return _with(tab, url=_text(info["url"]) or tab.url, title=_text(info["title"]))


def _text(text: str) -> str:
    """A page's text may be of any length, and hold half of a surrogate pair, which UTF-8 can't."""
    return valid_text(text[:LONGEST_TEXT])


def _stops(launches: Sequence[LaunchEntry]) -> list[tuple[datetime, datetime | None]]:
    """The spans from each stop to the launch after it."""
    spans: list[tuple[datetime, datetime | None]] = []
    for entry in launches:
        if entry.event == "stop":
            spans.append((datetime.fromisoformat(entry.at), None))
        elif entry.event == "launch" and spans and spans[-1][1] is None:
            spans[-1] = spans[-1][0], datetime.fromisoformat(entry.at)
    return spans


def _with_cause(tab: ClosedTab, stops: Sequence[tuple[datetime, datetime | None]]) -> ClosedTab:
    """A browser that is told to stop closes its tabs just as a user would, so only the time tells them apart."""
    at = datetime.fromisoformat(tab.closed_at)
    is_stopped = any(start <= at and (end is None or at < end) for start, end in stops)
    return _with(tab, closed_by="stop") if is_stopped and tab.closed_by != "agentenv" else tab

"""Tracks the unfinished work that an action started in the browser's pages, for settling.

Timers, animations and a script's requests are followed inside each frame and worker, by work.js. Navigations,
downloads and the resources that a page loads are followed here. All of it goes over DevTools sessions of its own, so
that the domains which it turns on and off are nobody else's.
"""

import asyncio
import functools
import secrets
import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from math import inf
from typing import Any

from deskspec.browser.devtools import DISCONNECTED, DevTools, Event
from deskspec.browser.network import NetworkLog
from deskspec.computer.driver import Pace
from deskspec.computer.settling.work import WorkReport, WorkSource
from deskspec.contract import JsonObject
from deskspec.generated.browser import LONGEST_POST
from deskspec.generated.computer import SETTLE_LOOP_MS, SETTLE_WORK_MS, BusyKind
from deskspec.process.clock import Clock

_ATTACH = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_FROM_BROWSER = {**_ATTACH, "filter": [{"type": "page"}, {"type": "shared_worker"}]}
_FROM_PAGE = {**_ATTACH, "filter": [{"type": "iframe"}, {"type": "worker"}]}
_NO_BODIES = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": LONGEST_POST}
_RESOURCES = {"Script", "Stylesheet", "Image", "Font"}
_MOST_RELOADS = 2  # A picture that is fetched again and again is a camera's or a poll's.

_PROMPT_S = 0.25  # A page that takes longer to answer before an action is busy with something older.
_JUST_NOW_S = 0.05
_LOOK_S = 0.1
_TITLE_S = 0.22  # The window shows a new title 200 ms after it hears of it.
_STUCK_S = 1.0
_STUCK_ADVICE = "The page is stuck in a script. To leave it, close its tab with Control+w."
_ANSWER_TIMEOUT_S = SETTLE_WORK_MS / 1000
_TIMEOUT_PER_KEY_S = 0.02  # A page answers nothing while it has keys to take.
_LONGEST_REFRESH_S = 1
# A frame is on the screen by the time that the next begins.
_FRAMES_TO_DRAW = 2
# While a page moves, no still screen confirms that. So a frame more is given after real work, or on a busy machine.
# A frame loop always gets it, since the browser may then show each frame one late.
_SLOW_LOOK_S = 0.025

Answer = asyncio.Future[JsonObject]


@dataclass(eq=False)
class _Target:
    """A tab, a frame in a process of its own, or a worker."""

    id: str
    type: str
    session: str
    parent: str | None
    frames: list[int] = field(default_factory=list)
    """The contexts of the other frames in its process."""
    are_frames_known: bool = True
    question: asyncio.Future[Any] | None = None
    """The one question that it has yet to answer, or whose answer hasn't been read."""
    question_is_for: float | None = None
    asked_at: float = 0
    answers: list[Answer] = field(default_factory=list)
    was_busy: bool = False
    """Whether it was slow to answer even before the action."""
    is_hidden: bool = False
    has_dialog: bool = False
    has_crashed: bool = False

    @property
    def is_page(self) -> bool:
        return self.type in ("page", "iframe")

    @property
    def contexts(self) -> list[JsonObject]:
        """The parameters that address each of its frames."""
        return [{}, *({"contextId": context} for context in self.frames)]

    @property
    def is_awaited(self) -> bool:
        """Only the page that the agent sees is waited for when it was busy already."""
        return not self.was_busy or (self.type == "page" and not self.is_hidden)


@dataclass(frozen=True)
class _Load:
    """A navigation, a download or a resource that is under way."""

    began: float
    session: str | None = None
    frame: str | None = None


class PageWork(WorkSource):
    """Reports the pages' unfinished work. With `answers_dialogs`, no dialog waits for the agent.

    `network` is given these sessions' events. On sessions of its own, each request of a step would be reported twice.
    """

    def __init__(
        self,
        devtools: DevTools,
        clock: Clock,
        *,
        has_window: bool,
        answers_dialogs: bool,
        network: NetworkLog | None = None,
    ) -> None:
        self.pid: int | None = None
        self.watched_at = 0.0
        """The monotonic time at which the last action began."""
        self.was_eventful = False
        """Whether a cookie, a title or the tabs may have changed since the last action began."""
        self._reported_at = 0.0
        self.rested_at = 0.0
        """The monotonic time of the last report, if by it a page had drawn all of an input's work, and was still."""
        self._network = network
        self._devtools, self._clock, self._has_window = devtools, clock, has_window
        self._answers_dialogs = answers_dialogs
        self._name = f"_{secrets.token_hex(8)}"  # A constant of the global scope, which no property shows.
        self._targets: dict[str, _Target] = {}
        self._navigations: dict[str, _Load] = {}
        self._loads: dict[str, _Load] = {}
        self._reloads: Counter[str] = Counter()
        self._is_watching = False
        self._clean_frames = 0
        self._was_slow = self._is_only_title_due = False
        self._title_due_at = 0.0  # By the pages' clock.
        self._unpaced: set[_Target] = set()  # Those too busy to be asked between the present input's keys.
        self._browser_acted_at = self._loaded_at = 0.0
        self._answered: tuple[float, WorkReport] | None = None
        devtools.listen(self._on_browser_event)

    async def attach(self) -> None:
        """Once for each launch, before any site loads."""
        session = (await self._devtools.call("Target.attachToBrowserTarget"))["sessionId"]
        self._devtools.divert(session, self._on_event)
        await self._devtools.call("Target.setAutoAttach", _FROM_BROWSER, session=session)

    @property
    def was_just_quiet(self) -> bool:
        """Whether every page answered a moment ago, with no news. That holds between actions sent one after another."""
        is_recent = time.monotonic() - self._reported_at < _JUST_NOW_S
        have_answered = not any(target.question or target.was_busy for target in self._targets.values())
        return is_recent and have_answered and bool(self._network) and not self.was_eventful

    async def watch(self) -> None:
        targets = [] if self.was_just_quiet else self._live_targets()
        self._clean_frames, self._answered, self._is_watching = 0, None, True
        self._was_slow, self.watched_at = False, time.monotonic()
        self._is_only_title_due = self.was_eventful = False
        self._reloads.clear()
        prompt = []
        for target in targets:
            if not self._network:  # With a log, it is on all the time.
                self._devtools.send("Network.enable", _NO_BODIES, session=target.session)
            if target.question and not target.question.done():
                continue  # It is as busy as it was.
            # A worker breaks off its script for any call but one that runs another.
            answer = self._devtools.request("Runtime.evaluate", {"expression": ""}, session=target.session)
            self._note_question(target, answer, None)
            prompt += [] if target.was_busy and not target.is_awaited else [answer]
        if prompt and not self._is_blocked:
            await asyncio.wait(prompt, timeout=_PROMPT_S)
        for target in self._live_targets():
            target.was_busy = self._silence_s(target) > 0 and (target.was_busy or self._silence_s(target) >= _PROMPT_S)

    async def stop_watching(self) -> None:
        if self._is_watching:
            self._is_watching = False
            for target in () if self._network else self._live_targets():
                self._devtools.send("Network.disable", session=target.session)
            self._loads = {key: load for key, load in self._loads.items() if load.session is None}

    async def keep_up(self, events: int) -> Pace:
        """Every frame is asked, and only the one with the focus has an answer."""
        if not events:
            self._unpaced = {target for target in self._targets.values() if target.was_busy}
        question = _evaluation(f"{self._name}.keepUp({events}, {int(self._has_window)})")
        asked = {
            self._devtools.request("Runtime.evaluate", question | context, session=target.session): target
            for target in self._live_targets()
            if target.is_page and target not in self._unpaced
            for context in target.contexts
        }
        waiting, deadline = set(asked), time.monotonic() + _STUCK_S + events * _TIMEOUT_PER_KEY_S
        while waiting and not self._is_blocked and time.monotonic() < deadline:
            done, waiting = await asyncio.wait(waiting, timeout=_LOOK_S, return_when=asyncio.FIRST_COMPLETED)
            for found in _values(done):
                burst = found.get("burst")
                return Pace(burst if isinstance(burst, int) else None, bool(found.get("isPolled")))
        self._unpaced.update(asked[answer] for answer in waiting)
        return Pace()

    async def take_input(self, since: float, keys: int) -> bool:
        """The browser reads keys far faster than a page takes them, and acts on a shortcut only after the page."""
        timeout_s = _ANSWER_TIMEOUT_S + keys * _TIMEOUT_PER_KEY_S
        while self._has_window:
            looks = await self._look(since, SETTLE_LOOP_MS / 1000, after_input=True)
            self._answered = since, self._summarise(looks, since)
            silences = [self._silence_s(target) for target in self._silent() if target.is_page]
            if not any(look.get("isTakingInput") for look in looks) and min(silences, default=inf) > timeout_s:
                return not silences
        return True

    async def report(self, since: float, loop_limit_s: float) -> WorkReport:
        answered, self._answered = self._answered, None
        if answered and answered[0] == since:
            return answered[1]
        if self._is_only_title_due:  # Each look costs the browser a frame, and none would bring the title sooner.
            await asyncio.sleep(min(self._title_due_at - self._clock.now(), _TITLE_S))
        return self._summarise(await self._look(since, loop_limit_s), since)

    async def _look(self, since: float, loop_limit_s: float, *, after_input: bool = False) -> list[JsonObject]:
        """The answers of those that answer soon. The others keep their question, and are heard at a later look."""
        page_since = since + self._clock.offset_s
        call = f"{self._name}.look({int(page_since * 1000)}, {loop_limit_s * 1000}, {int(after_input)})"
        question = _evaluation(call)
        for target in self._live_targets():
            if target.question is None or (target.question.done() and target.question_is_for != since):
                self.was_eventful |= bool(target.answers)  # What they told is lost.
                self._ask(target, question, since)
        asked = [target.question for target in self._live_targets() if target.question and target.is_awaited]
        if unanswered := [answer for answer in asked if not answer.done()]:
            began = time.monotonic()
            await asyncio.wait(unanswered, timeout=_LOOK_S / 10 if self._is_blocked else _LOOK_S)
            self._was_slow |= time.monotonic() - began > _SLOW_LOOK_S
        looks = []
        for target in self._live_targets():
            if target.question and target.question.done():
                found = list(_values(target.answers)) if target.question_is_for == since else []
                # A page that was replaced, or has new frames, has yet to be asked properly.
                if target.is_page and (target.question_is_for != since or not target.are_frames_known):
                    found.append({"hasRun": True, "isTakingInput": target.question_is_for != since})
                target.is_hidden = any(look.get("isHidden") for look in found)
                target.question, target.answers = None, []
                looks += found
        return looks

    def _ask(self, target: _Target, question: JsonObject, since: float) -> None:
        request = functools.partial(self._devtools.request, session=target.session)
        if not target.are_frames_known:
            # Enabling lists the contexts. Left on, it would send us each line of the page's console.
            target.frames, target.are_frames_known = [], True
            request("Runtime.enable")
            self._note_question(target, request("Runtime.disable"), None)
            return
        answers = [request("Runtime.evaluate", question | context) for context in target.contexts]
        everything = answers[0] if len(answers) == 1 else asyncio.gather(*answers, return_exceptions=True)
        self._note_question(target, everything, since)
        target.answers = answers

    def _note_question(self, target: _Target, question: asyncio.Future[Any], since: float | None) -> None:
        target.question, target.question_is_for, target.asked_at, target.answers = question, since, time.monotonic(), []

    def _summarise(self, looks: Collection[JsonObject], since: float) -> WorkReport:
        pending: set[BusyKind] = {kind for look in looks for kind in look.get("pending", ())}
        overdue: set[BusyKind] = {kind for look in looks for kind in look.get("overdue", ())}
        if any(load.began >= since for load in (*self._navigations.values(), *self._loads.values())):
            pending.add("network")
        if self._answers_dialogs and self._is_blocked:
            pending.add("program")
        silences = [self._silence_s(target) for target in self._silent()]
        for silence_s in silences:
            (pending if silence_s < _ANSWER_TIMEOUT_S else overdue).add("program")
        self._title_due_at = max((look.get("retitledAt", 0) for look in looks), default=0) / 1000 + _TITLE_S
        is_title_due = self._has_window and self._clock.now() < self._title_due_at
        self._is_only_title_due = is_title_due and not pending
        if is_title_due:
            pending.add("drawing")

        is_moving = any(look.get("isMoving") for look in looks)
        has_run = any(look.get("hasRun") for look in looks)
        self._clean_frames = 0 if pending else 1 if has_run else self._clean_frames + 1
        has_frame_loop = any(look.get("hasFrameLoop") for look in looks)
        self._was_slow |= bool(pending)
        frames_needed = _FRAMES_TO_DRAW + (has_frame_loop or (is_moving and self._was_slow))
        is_browsers_own = self._browser_acted_at >= since or any(look.get("hasBrowserInput") for look in looks)
        self._reported_at = time.monotonic()
        took_input = any(look.get("hasInput") for look in looks) and not is_browsers_own
        self.was_eventful |= not took_input or bool(silences) or any(look.get("hasWritten") for look in looks)
        report = WorkReport(
            pid=self.pid if self._devtools.is_connected else None,
            pending=tuple(pending),
            overdue=tuple(overdue),
            is_drawn=self._clean_frames >= frames_needed or not self._targets,
            took_input=took_input,
            is_moving=is_moving,
            has_frame_loop=has_frame_loop,
            has_loaded=self._loaded_at >= since,
            advice=_STUCK_ADVICE if max(silences, default=0) > _STUCK_S else None,
        )
        is_unquiet = pending or overdue or is_moving or has_frame_loop
        self.rested_at = time.monotonic() if report.is_drawn and report.took_input and not is_unquiet else 0
        return report

    @property
    def _is_blocked(self) -> bool:
        """A dialog stops its page, and the others of that process."""
        return any(target.has_dialog for target in self._targets.values())

    def _live_targets(self) -> list[_Target]:
        return [target for target in self._targets.values() if not (target.has_crashed or target.has_dialog)]

    def _silent(self) -> list[_Target]:
        """Not a tab whose next page is on the way, which answers nothing meanwhile."""
        waited_for = [] if self._is_blocked else [t for t in self._live_targets() if t.id not in self._navigations]
        return [target for target in waited_for if target.is_awaited and self._silence_s(target)]

    def _silence_s(self, target: _Target) -> float:
        return time.monotonic() - target.asked_at if target.question and not target.question.done() else 0

    def _on_browser_event(self, event: Event) -> None:
        if event.method == "Browser.downloadWillBegin":
            self._loads[event.params["guid"]] = _Load(time.time())
            self._browser_acted_at = time.time()
        elif event.method == "Browser.downloadProgress" and event.params["state"] != "inProgress":
            self._loads.pop(event.params["guid"], None)
        elif event.method == DISCONNECTED:
            self._targets, self._navigations, self._loads = {}, {}, {}
            if self._network:
                self._network.apply(event)

    def _on_event(self, event: Event) -> None:
        method, params = event.method, event.params
        self.was_eventful = True
        if self._network:
            self._network.apply(event)
        if method.startswith("Network.") and not self._is_watching:
            return
        if method == "Target.attachedToTarget":
            self._set_up(params["targetInfo"], params["sessionId"], event.session)
        elif method == "Target.detachedFromTarget":
            self._forget(params["sessionId"])
        elif target := self._targets.get(event.session or ""):
            self._on_load_event(target, method, params)
            self._on_page_event(target, method, params)

    def _on_load_event(self, target: _Target, method: str, params: JsonObject) -> None:
        if method == "Network.requestWillBeSent" and params.get("type") in _RESOURCES:
            address = params["request"]["url"].partition("?")[0]
            self._reloads[address] += params["type"] == "Image" and "?" in params["request"]["url"]
            if self._reloads[address] <= _MOST_RELOADS or self._navigations:
                self._loads[params["requestId"]] = _Load(time.time(), target.session, params.get("frameId"))
        elif method in ("Network.loadingFinished", "Network.loadingFailed"):
            if self._loads.pop(params["requestId"], None):
                self._clean_frames = 0
        elif method == "Page.frameScheduledNavigation" and 0 < params["delay"] <= _LONGEST_REFRESH_S:
            self._loads[f"refresh {params['frameId']}"] = _Load(time.time(), target.session, params["frameId"])
        elif method == "Page.frameClearedScheduledNavigation":
            self._loads.pop(f"refresh {params['frameId']}", None)
        elif method == "Page.frameStartedLoading":
            self._navigations[params["frameId"]] = _Load(time.time(), target.session)
        elif method in ("Page.frameStoppedLoading", "Page.frameDetached"):
            if self._navigations.pop(params["frameId"], None):
                # A new document's first frame takes a longer way to the screen.
                self._clean_frames = 0
                self._browser_acted_at = self._loaded_at = time.time()
        elif method == "Page.frameNavigated":  # Nothing tells of the end of the last document's requests.
            frame = params["frame"]["id"]
            self._loads = {key: load for key, load in self._loads.items() if load.frame != frame}

    def _on_page_event(self, target: _Target, method: str, params: JsonObject) -> None:
        if method == "Page.frameAttached" or (method == "Page.frameNavigated" and params["frame"]["id"] != target.id):
            target.are_frames_known = False
        elif method == "Page.frameNavigated":  # A page from the back-forward cache brings its frames along.
            target.frames, target.are_frames_known, target.was_busy = [], params.get("type") == "Navigation", False
            self._clean_frames = 0
        elif method == "Runtime.executionContextCreated":
            about = params["context"].get("auxData", {})
            if about.get("isDefault") and about.get("frameId") != target.id:
                target.frames.append(params["context"]["id"])
        elif method in ("Page.javascriptDialogOpening", "Page.javascriptDialogClosed"):
            target.has_dialog = method.endswith("Opening")
            self._browser_acted_at = time.time()
            for other in self._targets.values():  # Its silence meanwhile was no script's.
                other.asked_at, other.was_busy = time.monotonic(), False
        elif method in ("Inspector.targetCrashed", "Inspector.targetReloadedAfterCrash"):
            target.has_crashed, target.question = method.endswith("Crashed"), None
            self._drop_loads(target.session)

    def _set_up(self, info: JsonObject, session: str, parent: str | None) -> None:
        target = _Target(info["targetId"], info["type"], session, parent)
        self._devtools.divert(session, self._on_event)
        send = functools.partial(self._devtools.send, session=session)
        script = f"const {self._name} = {_script()};"
        if target.is_page:
            send("Page.enable")
            send("Page.addScriptToEvaluateOnNewDocument", {"source": script, "runImmediately": True})
        else:
            send("Runtime.evaluate", {"expression": script, "silent": True})
        send("Target.setAutoAttach", _FROM_PAGE)
        if self._is_watching or self._network:
            send("Network.enable", _NO_BODIES)
        send("Runtime.runIfWaitingForDebugger")
        self._loads.pop(target.id, None)  # A worker's script has its id.
        if not info.get("subtype"):  # Which marks a page that is being prerendered.
            self._targets[session], self._clean_frames = target, 0
        if target.type == "page":
            self._browser_acted_at = time.time()

    def _forget(self, session: str) -> None:
        self._devtools.divert(session, None)
        self._drop_loads(session)
        if (target := self._targets.pop(session, None)) and target.type == "page":
            self._browser_acted_at = time.time()
        for child in [child for child in self._targets.values() if child.parent == session]:
            self._forget(child.session)

    def _drop_loads(self, session: str) -> None:
        self._navigations = {key: load for key, load in self._navigations.items() if load.session != session}
        self._loads = {key: load for key, load in self._loads.items() if load.session != session}


@functools.cache
def _script() -> str:
    return files(__package__).joinpath("work.js").read_text(encoding="utf-8")


def _evaluation(expression: str) -> JsonObject:
    return {"expression": expression, "awaitPromise": True, "returnByValue": True, "silent": True}


def _values(answers: Iterable[Answer]) -> Iterable[JsonObject]:
    """A frame that has gone meanwhile gives none."""
    for answer in answers:
        if not answer.exception() and isinstance(value := answer.result().get("result", {}).get("value"), dict):
            yield value

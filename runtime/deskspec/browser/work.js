// Follows the work of one frame or worker, and who caused it. It runs before the page's own scripts.
//
// Each piece of work has the `origin` of its cause: the time of the input, or of whatever else began the chain.
// An action's work is that whose origin is no earlier than the action. Polling from before it stays out that way.
// This is an expression, whose value has `look` and `keepUp`. The page gets no new property, and the functions still seem native.
(() => {
  "use strict";

  const LONGEST_TIMER_MS = 1000;
  const REPLY_MS = 500; // How long a socket's answer is waited for. None need come.
  const FRAME_MS = 250; // A frame that hasn't come by then is being held back, as a hidden page's are.
  const LOAD_LOOP_MS = 500; // A loop that starts with the page is most likely its clock, or its polling.
  const BUBBLE_MS = 350; // For the browser's own message on an invalid field to fade in.
  const ENDLESS_MS = 2500;
  const SERIES_GAP_MS = 1500;
  const KEY_MS = 150; // A key that hasn't come by then went elsewhere.
  const PROMPT_TIMER_MS = 20; // Waited for after each key. A longer one is most likely a debounce, which typing should outrun.
  const HANDOVER_MS = 500; // Waited for where a field may be about to pass the focus on.
  const SHORT_FIELD = 32; // Codes, dates and card numbers are shorter. Past this, a field gets its text in bursts.
  const SLOWEST_POLL_MS = 100;
  const MICROTASK_HOPS = 32;
  const DEEPEST = 50;
  const KEPT = 64;
  const INPUTS = "keydown keyup input pointerdown pointerup pointermove mousedown mouseup click dblclick auxclick contextmenu wheel dragover drop";
  const BROWSER_CONTROLS = "select, input:is([type=file], [type=color], [type*=date], [type=time], [type=month], [type=week], [list])";
  const ENDLESS_ELEMENTS = "[repeatCount=indefinite], marquee, progress:indeterminate, video";

  void self.WorkerGlobalScope; // A worker that is yet to start has no timers until this is read.

  // The page may replace any of these later.
  const { Map, Set, WeakMap, WeakSet, WeakRef, Promise, Proxy, setTimeout, clearTimeout, queueMicrotask, requestAnimationFrame, document } = self;
  const { apply, construct } = Reflect;
  const { now } = Date;
  const { then } = Promise.prototype;
  const { addEventListener } = EventTarget.prototype;
  const { toString } = Function.prototype;
  const { querySelectorAll } = self.Document?.prototype ?? {};
  const { matches } = self.Element?.prototype ?? {};
  const select = (selector) => [...apply(querySelectorAll, document, [selector])];
  const listen = (target, type, listener) => apply(addEventListener, target, [type, listener, { capture: true, passive: true }]);

  const bornAt = now();
  const pending = new Set();
  const ended = new Map(); // Since the last look, by key.
  const uncaused = new Map(); // The series of work that had no known cause, by key.
  const endless = new Set(); // The keys of slow loops that have never ended, such as an editor's caret.
  let running = null;
  let dispatching = null;
  let inputAt = 0;
  let browserInputAt = 0; // The last input that the browser itself may answer, with a menu or a dialog.
  let inputs = 0;
  let keyEvents = 0; // Since `keepUp` last answered.
  let keyDownAt = 0;
  let onKeyEvent = null;
  let actionAt = 0; // When the latest action was first heard of.
  let latestSince = 0;
  let retitling = null;
  let hasSetCookie = false; // Since the last report.
  let reportedTitle = null;
  let lastInput = "";
  let hasRunSinceFrame = false;
  let isFrameRequested = false;
  let areFramesHeld = false; // As they are for a frame that is out of sight.

  // Causes

  function remember(map, key, value) {
    map.delete(key);
    map.set(key, value);
    if (map.size > KEPT) map.delete(map.keys().next().value);
  }

  const currentCause = () => running?.work ?? (dispatching?.event.eventPhase ? dispatching.work : null);

  // Work with no known cause is the action's, unless it is one of a steady series, such as a worker's ticks.
  function causeBySeries(key, at) {
    let series = uncaused.get(key);
    const gap = at - series?.at;
    if (!(gap <= SERIES_GAP_MS && (series.isSteady || actionAt <= series.at))) series = { began: at, count: 0 };
    series.isSteady ||= ++series.count > 3 && at - series.began > LONGEST_TIMER_MS && gap < 2 * series.gap + 50;
    if (series.count > 2) series.loop ??= { at };
    remember(uncaused, key, Object.assign(series, { at, gap }));
    return { origin: series.isSteady ? series.began : at, loop: series.loop, depth: 0 };
  }

  // A game's or a canvas app's loop acts on input by itself. What it does that it wasn't doing lately has no known cause.
  function isNewForFrameLoop({ kind, loop, key: ownKey }, key, at) {
    if (kind !== "animation" || !loop || key === ownKey || key.startsWith("requestAnimationFrame")) return false;
    const last = (loop.done ??= new Map()).get(key);
    remember(loop.done, key, at);
    return !(at - last < LONGEST_TIMER_MS) && loop.at < actionAt;
  }

  function create(kind, key, cause = currentCause(), repeats = false) {
    const at = now();
    const parent = (cause && !isNewForFrameLoop(cause, key, at) && cause) || causeBySeries(key, at);
    const work = { kind, key, at, origin: parent.origin, loop: parent.loop, depth: parent.depth + 1, due: at, expires: Infinity };
    if (kind !== "network") for (let above = parent; above && !repeats; above = above.parent) repeats = above.key === key;
    if (!work.loop && (repeats || work.depth > DEEPEST)) work.loop = { at };
    if (!work.loop) work.parent = parent;
    else if (kind === "network") work.loop.isPolling = true;
    return work;
  }

  function begin(...description) {
    const work = create(...description);
    pending.add(work);
    return work;
  }

  function note(work) {
    hasRunSinceFrame ||= work.origin >= latestSince;
    if (!(ended.get(work.key)?.origin > work.origin)) remember(ended, work.key, work);
    return work;
  }

  function end(work) {
    if (pending.delete(work)) note(work);
  }

  // What runs now is this work's doing, and so are the promise callbacks that follow. No event marks their end.
  function resume(work) {
    const turn = (running = { work });
    let hops = MICROTASK_HOPS;
    const hop = () => running === turn && (hops-- ? queueMicrotask(hop) : (running = null));
    queueMicrotask(hop);
  }

  function during(event, work) {
    running = null;
    dispatching = { event, work };
  }

  // Wrapping

  const originals = new WeakMap();

  function wrap(owner, name, handler, part = "value") {
    while (owner && !Object.hasOwn(owner, name)) owner = Object.getPrototypeOf(owner); // A worker inherits its globals.
    const descriptor = owner && Object.getOwnPropertyDescriptor(owner, name);
    if (!descriptor?.[part]) return;
    const proxy = new Proxy(descriptor[part], { __proto__: null, ...handler });
    originals.set(proxy, descriptor[part]);
    Object.defineProperty(owner, name, { ...descriptor, [part]: proxy });
    if (handler.construct) proxy.prototype.constructor = proxy;
  }

  // `after` is given the result, the object and the arguments. What it returns, if anything, replaces the result.
  function afterCall(owner, name, after, part) {
    const call = (target, that, given) => {
      const result = apply(target, that, given);
      return after(result, that, given) ?? result;
    };
    wrap(owner, name, { apply: call }, part);
  }

  function afterNew(name, after) {
    const make = (target, given, newTarget) => {
      const made = construct(target, given, newTarget);
      after(made);
      return made;
    };
    wrap(self, name, { construct: make });
  }

  wrap(Function.prototype, "toString", { apply: (target, that, given) => apply(target, originals.get(that) ?? that, given) });

  // Timers and frames

  const timers = new Map();

  function wrapScheduler(name, cancel, kind, { repeats = false, scheduled = new Map(), expiresMs } = {}) {
    const schedule = (target, that, given) => {
      const [callback, delay] = given;
      if (typeof callback !== "function") return apply(target, that, given);
      const delayMs = (kind === "timer" && typeof delay !== "object" && Number(delay)) || 0;
      const key = `${name} ${delayMs} ${apply(toString, callback, []).slice(0, 200)}`;
      given[0] = function (...passed) {
        if (repeats) work.due = now() + delayMs;
        else if (scheduled.delete(id)) pending.delete(work);
        const { loop } = note(work);
        if (loop && !loop.isPolling && delayMs >= FRAME_MS && now() - loop.at > ENDLESS_MS && endless.size < KEPT) endless.add(key);
        resume(work);
        return apply(callback, this, passed);
      };
      const id = apply(target, that, given);
      const work = create(kind, key, undefined, repeats);
      work.due += delayMs;
      work.delayMs = delayMs;
      if (expiresMs) work.expires = work.at + expiresMs;
      if (delayMs <= LONGEST_TIMER_MS && !endless.has(key)) pending.add(work);
      scheduled.set(id, work);
      return id;
    };
    wrap(self, name, { apply: schedule });
    afterCall(self, cancel, (result, that, [given]) => {
      const id = typeof given === "string" ? Number(given) : given;
      pending.delete(scheduled.get(id));
      scheduled.delete(id);
    });
  }

  wrapScheduler("setTimeout", "clearTimeout", "timer", { scheduled: timers });
  wrapScheduler("setInterval", "clearInterval", "timer", { scheduled: timers, repeats: true });
  wrapScheduler("requestIdleCallback", "cancelIdleCallback", "timer", { expiresMs: LONGEST_TIMER_MS });
  wrapScheduler("requestAnimationFrame", "cancelAnimationFrame", "animation", { expiresMs: FRAME_MS });

  // Requests

  // The page gets a new promise, or a rejection that it ignores would count as handled.
  function follow(promise, kind, key) {
    const work = begin(kind, key);
    const settle = () => (end(work), resume(work));
    return apply(then, promise, [(value) => (settle(), value), (error) => { settle(); throw error; }]);
  }

  // One that is to outlive its page is a beacon, whose answer nobody uses.
  afterCall(self, "fetch", (promise, that, [input, options]) => (options?.keepalive ? null : follow(promise, "network", `fetch ${typeof input === "string" ? input.split("?")[0].slice(0, 200) : ""}`)));
  for (const name of ["arrayBuffer", "blob", "bytes", "formData", "json", "text"]) {
    afterCall(Response.prototype, name, (promise) => follow(promise, "network", "body"));
  }
  afterCall(self.Scheduler?.prototype, "postTask", (promise, that, [, options]) => (options?.delay > LONGEST_TIMER_MS ? null : follow(promise, "timer", "task")));

  // A body counts while the page waits for more of it. One that nobody reads never finishes loading.
  const bodies = new WeakSet();
  afterCall(Response.prototype, "body", (stream) => void (stream && bodies.add(stream)), "get");
  for (const name of ["pipeThrough", "getReader", "values", Symbol.asyncIterator]) {
    afterCall(ReadableStream.prototype, name, (made, stream) => void (bodies.has(stream) && bodies.add(made)));
  }
  ReadableStream.prototype[Symbol.asyncIterator] = ReadableStream.prototype.values;
  const followRead = (promise, reader) => (bodies.has(reader) ? follow(promise, "network", "body") : null);
  afterCall(ReadableStreamDefaultReader.prototype, "read", followRead);
  afterCall(Object.getPrototypeOf(new ReadableStream().values()), "next", followRead);

  const requests = new WeakMap();
  afterNew("XMLHttpRequest", (request) => {
    for (const type of ["readystatechange", "progress", "load", "error", "timeout", "abort", "loadend"]) {
      listen(request, type, (event) => {
        const work = requests.get(request);
        if (!work || request.readyState === request.OPENED) return;
        if (request.readyState === request.DONE) end(work);
        during(event, work);
      });
    }
  });
  afterCall(self.XMLHttpRequest?.prototype, "open", (result, request) => end(requests.get(request)));
  afterCall(self.XMLHttpRequest?.prototype, "send", (result, request) => {
    if (request.readyState === request.OPENED) requests.set(request, begin("network", "request"));
  });

  // Messages

  const replies = new WeakMap();
  const BACKGROUND = { origin: 0, depth: 0, loop: { at: 0 } };

  function expectReply(socket, cause) {
    pending.delete(replies.get(socket));
    const work = begin("network", "reply", cause);
    work.expires = work.at + REPLY_MS;
    replies.set(socket, work);
  }

  for (const name of ["WebSocket", "EventSource"]) {
    afterNew(name, (socket) => {
      expectReply(socket);
      for (const type of ["open", "message", "error", "close"]) {
        listen(socket, type, (event) => {
          const reply = replies.get(socket);
          const isReply = pending.has(reply) && now() < reply.expires;
          const work = create("network", name, isReply ? reply : BACKGROUND);
          pending.delete(reply);
          during(event, note(work));
          // An answer that is streamed goes on for as long as its pieces keep coming.
          if (!isReply || name !== "EventSource" || socket.readyState !== socket.OPEN) return;
          work.loop ??= { at: now() };
          expectReply(socket, work);
        });
      }
    });
  }
  afterCall(WebSocket.prototype, "send", (result, socket) => expectReply(socket));

  // Frameworks schedule their rendering through a channel, so a cause has to pass through it.
  const posted = new WeakMap();
  afterNew("MessageChannel", ({ port1, port2 }) => {
    for (const [from, to] of [[port1, port2], [port2, port1]]) {
      listen(to, "message", (event) => {
        const cause = posted.get(from);
        posted.delete(from);
        during(event, note(create("program", `channel ${cause?.depth}`, cause ?? BACKGROUND)));
      });
    }
  });
  afterCall(MessagePort.prototype, "postMessage", (result, port) => {
    const cause = currentCause() ?? create("program", "post");
    if (!(posted.get(port)?.origin > cause.origin)) posted.set(port, cause);
  });
  const onMessage = (event) => during(event, note(create("program", "message", null)));
  afterNew("Worker", (worker) => listen(worker, "message", onMessage));
  listen(self, "message", onMessage);

  // Input and animations

  const shadowRoots = new Set();
  const animations = new Map();
  const suspected = new WeakSet(); // Elements that have begun an animation just after background work.

  function onInput(event) {
    if (!event.isTrusted) return;
    const at = (actionAt = inputAt = now());
    inputs++;
    lastInput = event.type;
    if (event.type === "keydown") keyDownAt = at;
    if (event.type.startsWith("key") && event.key !== "Shift") keyEvents++, onKeyEvent?.();
    if (!isFrameRequested) requestAnimationFrame(() => (isFrameRequested = hasRunSinceFrame = false));
    isFrameRequested = true;
    const isShortcut = event.type === "keydown" && (event.ctrlKey || event.altKey || event.metaKey || /^(F\d|Browser|Context)/.test(event.key));
    const opensControl = /^(key|pointer)down$|^click$/.test(event.type) && event.composedPath()[0].closest?.(BROWSER_CONTROLS);
    if (isShortcut || opensControl || event.type === "contextmenu" || event.type === "auxclick") browserInputAt = at;
    during(event, note({ kind: "drawing", key: "input", at, origin: at, depth: 0 }));
  }

  if (document) {
    for (const type of INPUTS.split(" ")) listen(self, type, onInput);
    listen(self, "blur", ({ target }) => target === self && !document.hasFocus() && (browserInputAt = now()));
    listen(self, "scroll", (event) => during(event, note(create("animation", "scroll", null))));
    listen(self, "invalid", () => (begin("animation", "bubble").expires = now() + BUBBLE_MS));
    listen(self, "DOMContentLoaded", () => (retitling = { origin: bornAt, at: now() }));
    // At the end of a load the window shows the title at once. An icon comes later, and as slowly as a title.
    listen(self, "readystatechange", () => {
      if (document.readyState === "complete" && !select("link[rel~=icon]").length) retitling = null;
    });
    afterCall(Document.prototype, "title", () => void (retitling = create("drawing", "title")), "set");
    afterCall(Document.prototype, "cookie", () => void (hasSetCookie = true), "set");
    for (const name of ["set", "delete"]) afterCall(self.CookieStore?.prototype, name, () => void (hasSetCookie = true));
    afterCall(Document.prototype, "startViewTransition", ({ finished }) => void follow(finished, "animation", "view").catch(() => {}));
    afterCall(Element.prototype, "attachShadow", (root) => void shadowRoots.add(new WeakRef(root)));
  }

  function scopes() {
    for (const root of shadowRoots) if (!root.deref()) shadowRoots.delete(root);
    return [document, ...[...shadowRoots].map((root) => root.deref()).filter((root) => root?.isConnected)];
  }

  // Nothing says what started an animation, so it is put down to the youngest work that has just run.
  function followAnimations(since) {
    const playing = new Set(scopes().flatMap((scope) => scope.getAnimations()).filter((each) => each.playState === "running" && each.timeline === document.timeline));
    const over = [...animations].filter(([animation]) => !playing.has(animation));
    let suspects = [...ended.values()].filter(({ origin, kind }) => origin >= since || kind !== "animation");
    if (!suspects.length) suspects = over.map(([, work]) => work);
    const youngest = suspects.reduce((one, other) => (one && one.origin >= other.origin ? one : other), null);
    for (const [animation, work] of over) animations.delete(animation), end(work);
    let isMoving = false;
    for (const animation of playing) {
      const { endTime, delay } = animation.effect?.getComputedTiming() ?? {};
      if (delay > LONGEST_TIMER_MS) continue; // Such as a message's fading out, after which there is nothing to read.
      if (!animations.has(animation) && Number.isFinite(endTime)) {
        const ageMs = animation.startTime === null ? 0 : document.timeline.currentTime - animation.startTime;
        const isOld = animation.playbackRate > 0 && now() - ageMs < since - 20;
        // Once may be chance, and to wait in vain is the lesser harm.
        const target = animation.effect.target ?? animation;
        const isChance = youngest?.origin < since && !suspected.has(target) && suspected.add(target);
        animations.set(animation, begin("animation", "style", isOld ? BACKGROUND : isChance ? null : youngest));
      }
      isMoving ||= !(animations.get(animation)?.origin >= since);
    }
    return isMoving || select(ENDLESS_ELEMENTS).some((element) => !element.paused);
  }

  // Keeping up with keys

  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const frame = () => new Promise((resolve) => (requestAnimationFrame(resolve), setTimeout(resolve, FRAME_MS)));

  // Null if the keys go to another frame, or to no page.
  // A headless page gets the focus only with its first input.
  function focusedElement(hasWindow) {
    const hasFocus = document.hasFocus() || (!hasWindow && !document.hidden && self === self.top);
    let element = hasFocus ? (document.activeElement ?? document.documentElement) : null;
    while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
    return element?.contentWindow ? null : element;
  }

  // Keys reach a page by another way than our question, which can overtake them.
  async function keysArrived(events) {
    for (let seen = -1; keyEvents < events && keyEvents > seen; ) {
      seen = keyEvents;
      await new Promise((resolve) => {
        const giveUp = setTimeout(resolve, KEY_MS);
        onKeyEvent = () => resolve(clearTimeout(giveUp));
      });
    }
  }

  // The timers and frames that the last key asked for, in which a page moves the focus or reformats a field.
  async function keyHandled(field) {
    const length = field.value?.length;
    const mayHandOver = field.localName === "input" && (length === 1 || length === field.maxLength);
    const until = now() + HANDOVER_MS;
    const longestMs = mayHandOver ? HANDOVER_MS : PROMPT_TIMER_MS;
    const isAwaited = (work) => work.origin >= keyDownAt && !work.loop && work.delayMs <= longestMs && !work.key.startsWith("requestIdle");
    // A framework may first render in a task of its own.
    if (mayHandOver) await frame();
    while (now() < until && [...pending].some(isAwaited)) await pause(1);
  }

  // The periods of the loops that may be reading which keys are down. Keys for a field are taken as events.
  function pollingPeriods(element) {
    if (element.isContentEditable || apply(matches, element, ["input, textarea, select"])) return [];
    return [...pending].filter((work) => work.loop && work.delayMs <= SLOWEST_POLL_MS && now() < work.expires).map((work) => work.delayMs);
  }

  async function keepUp(events, hasWindow) {
    const first = focusedElement(hasWindow);
    if (first && events) {
      await keysArrived(events);
      await keyHandled(first);
      const periods = pollingPeriods(first);
      // Two frames, since a game with a fixed time step may let one pass.
      if (periods.length) await frame(), await frame(), await pause(Math.max(...periods));
    }
    keyEvents = 0;
    const element = focusedElement(hasWindow);
    if (!element) return null;
    const isPolled = pollingPeriods(element).length > 0;
    if (element.localName !== "input") return { isPolled };
    const room = element.maxLength - element.value.length;
    return { burst: element.value.length < SHORT_FIELD ? 1 : room > 0 ? room : null };
  }

  // The report

  function report(since, loopLimitMs) {
    let isMoving = Boolean(document) && !document.hidden && followAnimations(since);
    let hasFrameLoop = false;
    const at = now();
    const isLoading = bornAt >= since && inputAt < bornAt;
    const [waiting, overdue] = [new Set(), new Set()];
    const loopEnd = ({ loop }) => (loop ? loop.at + (isLoading ? LOAD_LOOP_MS : loopLimitMs) : Infinity);
    for (const work of pending) {
      if (at > work.expires) pending.delete(work);
      else if (work.origin < since) hasFrameLoop ||= work.kind === "animation";
      else if (Math.max(at, work.due) < loopEnd(work)) waiting.add(work.kind);
      else if (!isLoading) overdue.add(work.kind);
      else isMoving ||= work.kind === "animation";
    }
    if (document && bornAt >= since && document.readyState !== "complete") waiting.add("network");
    const isOwn = (work) => work.origin >= since && at < loopEnd(work) && !endless.has(work.key);
    const recent = [...ended.values()];
    ended.clear();
    const hasWritten = hasSetCookie || reportedTitle !== document?.title;
    hasSetCookie = false;
    reportedTitle = document?.title;
    return {
      pending: [...waiting],
      overdue: [...overdue],
      hasRun: recent.some(isOwn),
      isMoving: isMoving || overdue.size > 0,
      hasFrameLoop,
      isHidden: Boolean(document?.hidden),
      retitledAt: retitling && self === self.top && isOwn(retitling) ? retitling.at : 0,
      hasWritten,
      hasInput: inputAt >= since,
      hasBrowserInput: browserInputAt >= since,
    };
  }

  // A page reports as its next frame begins, by when it has handled all the input that it was sent.
  // A click's own frame is usually over by now, and is as good if `justAfterInput`.
  function look(since, loopLimitMs, justAfterInput) {
    if (since !== latestSince) (latestSince = since), (actionAt = now());
    const isInvolved = self === self.top || Math.max(inputAt, bornAt) >= since || [...ended.values()].some(({ origin }) => origin >= since);
    const hasHadFrame = justAfterInput && inputAt >= since && !hasRunSinceFrame && /click$/.test(lastInput);
    if (!document || document.hidden || !isInvolved || hasHadFrame || areFramesHeld) return report(since, loopLimitMs);
    const inputsBefore = inputs;
    return new Promise((resolve) => {
      let isDone = false;
      const answer = () => {
        if (isDone) return;
        isDone = true;
        clearTimeout(giveUp);
        resolve({ ...report(since, loopLimitMs), isTakingInput: inputs > inputsBefore });
      };
      const giveUp = setTimeout(() => answer((areFramesHeld = self !== self.top)), FRAME_MS);
      requestAnimationFrame(() => answer((areFramesHeld = false)));
    });
  }

  return { look, keepUp };
})()

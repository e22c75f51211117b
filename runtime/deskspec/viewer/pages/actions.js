// How both pages tell an event: its icon, words and points. Whatever an event says becomes a text node, never markup.
//
//   const entry = Actions.describe(event);  // an Event of spec/episode-format.yaml
//   list.append(Actions.row(entry));
//   Actions.mark(svg, entry);               // an <svg class="marks"> that covers the screen; null clears it
"use strict";

globalThis.Actions = (() => {
  const LONGEST_DETAIL = 240; // More than a row can show.
  const PLAIN_ROLES = ["default", "agent"];

  // Paths on a 16 by 16 grid.
  const ICONS = {
    pointer: "M3.5 2.5l9.5 4.3-4.2 1.9L7 13z",
    drag: "M2.5 12.5c6 0 3-8 10.5-8M10.5 2l2.7 2.5L10.5 7",
    scroll: "M8 2v12M5 5l3-3 3 3M5 11l3 3 3-3",
    text: "M3.5 4.5V3h9v1.5M8 3v10M6 13h4",
    key: "M1.5 4h13v8.5h-13zM4.5 7h.01M8 7h.01M11.5 7h.01M5.5 10h5",
    look: "M2 5.5V3h3M11 3h3v2.5M14 10.5V13h-3M5 13H2v-2.5M8 6.3a1.7 1.7 0 100 3.4 1.7 1.7 0 000-3.4",
    wait: "M8 2a6 6 0 100 12A6 6 0 008 2M8 5v3.2l2 1.3",
    call: "M3 4.5L6.5 8 3 11.5M8.5 12H13",
    page: "M8 2a6 6 0 100 12A6 6 0 008 2M2 8h12M8 2c-3 3.5-3 8.5 0 12 3-3.5 3-8.5 0-12",
    download: "M8 2.5V10M5 7.2l3 3 3-3M3 13.2h10",
    app: "M2 3h12v10H2zM2 6h12",
    note: "M2.5 3h11v8H7.5l-3 2.5V11h-2z",
    task: "M4 14V2.5M4 3h8.5l-2 3 2 3H4",
    done: "M3 8.5l3.3 3.3L13 4.5",
    reply: "M4 3v6h8.5M10 6.3L12.7 9 10 11.7",
    alert: "M8 2.3l6.3 11H1.7zM8 6.7v2.7M8 11.4h.01",
    info: "M8 2a6 6 0 100 12A6 6 0 008 2M8 7.5V11M8 5.2h.01",
    play: "M5 3.2v9.6L12.5 8z",
    pause: "M4.5 3.5H6v9H4.5zM10 3.5h1.5v9H10z",
    previous: "M10 3.5L5.5 8l4.5 4.5",
    next: "M6 3.5L10.5 8 6 12.5",
  };

  // Arguments are as they were sent, so any of them may be missing or of any type.
  const show = (value) => (value === undefined ? "" : typeof value === "string" ? value : JSON.stringify(value));
  const join = (...parts) => parts.filter(Boolean).join(" ");
  const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
  const chord = (keys) => (Array.isArray(keys) ? keys.map((key) => (key === " " ? "Space" : show(key))).join(" + ") : show(keys));
  const held = ({ modifiers }) => (modifiers?.length ? `with ${chord(modifiers)}` : "");
  const place = ({ x, y }) => (x === undefined ? "" : `${show(x)}, ${show(y)}`);
  const times = (count) => (count !== undefined && count !== 1 ? `×${show(count)}` : "");
  const pairs = (fields) => Object.entries(fields).map(([name, value]) => `${name}=${show(value)}`).join(" ");

  function clickTitle({ button, count }) {
    const kind = [count === 2 && "double", count === 3 && "triple", button !== "left" && show(button), "click"];
    return capital(join(...kind));
  }

  // Each gives an icon, a title and a detail, from the arguments, the points and the result.
  const TOOLS = new Map(Object.entries({
    computer_screenshot: (args, _, result) => ["look", args.region ? "Zoom" : "Screenshot", show(args.region ?? result.frame_id)],
    computer_click: (args, [at]) => ["pointer", clickTitle(args), join(place(at ?? args), held(args))],
    computer_elements: (args) => ["look", "List elements", args.query === undefined ? "" : show(args.query)],
    computer_elements_click: (args, [at]) => ["pointer", clickTitle(args), join(`element ${show(args.id)}`, at && place(at), held(args))],
    computer_drag: (args, path) => ["drag", "Drag", join(path.length ? `${place(path[0])} → ${place(path.at(-1))}` : show(args.path), held(args))],
    computer_scroll: (args) => ["scroll", "Scroll", join(show(args.direction), times(args.amount), held(args))],
    computer_type: (args) => ["text", "Type", `“${show(args.text).replaceAll("\n", "↵").replaceAll("\t", "⇥")}”`],
    computer_key: (args) => ["key", "Press", join(chord(args.keys), times(args.repeat))],
    computer_keyboard_down: (args) => ["key", "Hold", chord(args.keys)],
    computer_keyboard_up: (args) => ["key", "Release", chord(args.keys)],
    computer_pointer_move: (args, [at]) => ["pointer", "Move", place(at ?? args)],
    computer_pointer_down: (args, [at]) => ["pointer", "Button down", join(show(args.button), place(at ?? args))],
    computer_pointer_up: (args, [at]) => ["pointer", "Button up", join(show(args.button), place(at ?? args))],
    computer_wait: (args) => ["wait", "Wait", args.ms === undefined ? "" : `${show(args.ms)} ms`],
  }));

  const BROWSER = new Map(Object.entries({
    tab_opened: ({ url }) => ["page", "Tab opened", url],
    navigated: ({ url }) => ["page", "Navigated", url],
    titled: ({ text }) => ["page", "Title", text],
    tab_closed: ({ text, url }) => ["page", "Tab closed", text || url],
    tab_crashed: ({ text, url }) => ["page", "Tab crashed", text || url],
    dialog_opened: ({ text }) => ["note", "Dialog", text],
    dialog_closed: ({ text, outcome }) => ["note", `Dialog ${outcome ?? "closed"}`, text],
    download_started: ({ text }) => ["download", "Download started", text],
    download_ended: ({ text, outcome }) => ["download", `Download ${outcome ?? "ended"}`, text],
  }));

  const ENDINGS = new Map(Object.entries({ ok: "Agent finished", failed: "Agent failed", cancelled: "Agent stopped", timed_out: "Agent timed out" }));
  const figure = (value, words) => (typeof value === "number" ? words(value) : "");

  function ending(text, { status, cost_usd, input_tokens, output_tokens }) {
    if (!ENDINGS.has(status)) return undefined;
    const figures = [
      figure(cost_usd, (cost) => `$${cost.toFixed(cost >= 1 ? 2 : 4)}`),
      figure(input_tokens, (count) => `${count.toLocaleString("en")} tokens in`),
      figure(output_tokens, (count) => `${count.toLocaleString("en")} tokens out`),
    ];
    return [...(status === "ok" ? ["good", "done"] : ["bad", "alert"]), ENDINGS.get(status), text ?? figures.filter(Boolean).join(" · ")];
  }

  // The kinds of spec/agent-task.yaml. Each gives a tone, an icon, a title and a detail, or nothing for another's note of that kind.
  const NOTES = new Map(Object.entries({
    skill: (text) => text && ["plain", "info", "Skill", text],
    prompt: (text) => text && ["note", "task", "Task", text],
    message: (text) => text && ["note", "note", "Agent", text],
    thinking: (text) => text && ["plain", "note", "Thinking", text],
    tool_call: (_, { name, arguments: args }) => name && ["note", "call", show(name), pairs(args ?? {})],
    tool_result: (text, { name, is_error }) => name && (is_error ? ["warn", "alert", `${show(name)} failed`, text] : ["plain", "reply", `${show(name)} answered`, text]),
    notice: (text) => text && ["warn", "alert", "Notice", text],
    error: (text) => text && ["bad", "alert", "Error", text],
    result: ending,
  }));

  function note({ kind, text, data = {} }) {
    const [tone, icon, title, detail] = NOTES.get(kind)?.(text, data) || ["note", "note", capital(kind), text ?? pairs(data)];
    return { group: "notes", tone, icon, title, detail };
  }

  function call(event, isFinal) {
    const tell = TOOLS.get(event.name) ?? ((args) => [event.name.startsWith("browser") ? "page" : "call", event.name, pairs(args)]);
    const [icon, title, detail] = tell(event.arguments, event.points ?? [], event.result ?? {});
    const tone = ["look", "wait"].includes(icon) ? "plain" : "call"; // What changes something stands out.
    const told = { group: "calls", tone, icon, title, detail, role: PLAIN_ROLES.includes(event.role) ? "" : event.role };
    // The outcome goes first, where a long detail can't push it out of sight.
    const troubled = (tone, words) => ({ ...told, tone, icon: "alert", detail: detail ? `${words} · ${detail}` : words });
    if (event.outcome === "error") return troubled("bad", `failed: ${event.error?.code ?? "error"}`);
    if (event.outcome === "cancelled") return troubled("warn", "cancelled");
    if (event.outcome === "running" && isFinal) return troubled("warn", "no answer");
    return told;
  }

  function browser(event) {
    const [icon, title, detail] = BROWSER.get(event.event)?.(event) ?? ["page", event.event, event.url];
    return { group: "browser", tone: "browser", icon, title, detail };
  }

  function app({ app: name, event, cause, files, code, signal }) {
    const title = `${name} ${{ launch: "launched", open: "opened", stop: "stopped", exit: "exited" }[event] ?? event}`;
    const detail = signal ? `by ${signal}` : code === undefined ? (files?.join(", ") ?? cause) : `with status ${code}`;
    return { group: "apps", tone: event === "exit" && (signal || code) ? "warn" : "plain", icon: "app", title, detail };
  }

  const TYPES = new Map(Object.entries({
    call,
    browser,
    app,
    fault: ({ part, message }) => ({ group: "faults", tone: "bad", icon: "alert", title: `Fault in ${part}`, detail: message }),
    note,
    reply: ({ reply, lost }) => ({ group: "other", tone: lost ? "warn" : "plain", icon: "reply", title: lost ? "Reply lost" : "Reply", detail: lost ?? show(reply?.said) }),
    elements: ({ screen }) => ({ group: "other", tone: "plain", icon: "look", title: "Elements", detail: `${screen.elements.length} listed` }),
  }));

  // `isFinal` says that no later state of the event will come.
  function describe(event, { isFinal = false } = {}) {
    const told = TYPES.get(event.type)?.(event, isFinal) ?? { group: "other", tone: "plain", icon: "info", title: event.type };
    const detail = (told.detail ?? "").slice(0, LONGEST_DETAIL);
    return { ...told, detail, event, start: event.t, end: event.t + (event.duration_s ?? 0), points: event.points ?? [] };
  }

  function element(tag, className = "", ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
  }

  function shape(tag, attributes) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  }

  function icon(name) {
    const svg = shape("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" });
    svg.append(shape("path", { d: ICONS[name] }));
    return svg;
  }

  function clock(seconds) {
    const tenths = Math.floor(Math.max(seconds, 0) * 10);
    const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
    const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
    return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
  }

  const sentence = ({ role, title, detail }) => join(role && `${role}:`, title, detail);

  // <bdi> keeps right-to-left text from reordering its neighbours.
  function words({ role, title, detail }) {
    const caller = role ? [element("bdi", "action-role", role)] : [];
    return [...caller, element("bdi", "action-title", title), " ", element("bdi", "", detail)];
  }

  function row(entry, tag = "li") {
    const parts = [element("span", "action-icon", icon(entry.icon)), element("span", "action-words", ...words(entry))];
    const made = element(tag, "action", ...parts, element("time", "", clock(entry.start)));
    made.dataset.tone = entry.tone;
    made.title = sentence(entry); // A narrow row cuts its words.
    return made;
  }

  function arrowhead(from, tip, length) {
    const angle = Math.atan2(tip.y - from.y, tip.x - from.x);
    const barb = (turn) => `${tip.x - length * Math.cos(angle + turn)} ${tip.y - length * Math.sin(angle + turn)}`;
    return `M${barb(0.5)}L${tip.x} ${tip.y}L${barb(-0.5)}`;
  }

  // `scale` enlarges the marks on a small picture.
  function mark(svg, entry, scale = 1) {
    svg.replaceChildren();
    const screen = entry?.event.screen;
    if (!screen || !entry.points.length) return;
    const { points } = entry;
    const radius = (scale * screen.width) / 56;
    const centre = { cx: points[0].x, cy: points[0].y };
    const group = shape("g", { class: entry.tone === "bad" ? "failed" : "" });
    const outlined = (tag, className, attributes) =>
      group.append(shape(tag, { ...attributes, class: "halo" }), shape(tag, { ...attributes, class: className }));
    if (points.length > 1) {
      const line = `M${points.map(({ x, y }) => `${x} ${y}`).join("L")}`;
      outlined("path", "path", { d: line + arrowhead(points.at(-2), points.at(-1), radius) });
    } else {
      outlined("circle", "ring", { ...centre, r: radius });
    }
    group.append(shape("circle", { ...centre, r: radius / 5, class: "dot" }));
    svg.setAttribute("viewBox", `0 0 ${screen.width} ${screen.height}`);
    svg.append(group);
  }

  return { describe, row, words, sentence, mark, clock, icon, element, shape };
})();

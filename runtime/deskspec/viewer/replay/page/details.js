// All that is known of the chosen event, or of the episode while none is chosen.
"use strict";

const Details = (() => {
  const { element, icon } = Actions;
  const SHORT_VALUE = 40; // A longer one gets lines of its own.
  const THUMBNAIL_MARK_SCALE = 2.4;

  function written(value) {
    if (typeof value === "string") return value;
    const line = JSON.stringify(value);
    return line.length <= SHORT_VALUE ? line : JSON.stringify(value, null, 2);
  }

  function fields(title, values) {
    const rows = Object.entries(values ?? {}).filter(([, value]) => value !== undefined);
    if (!rows.length) return [];
    const list = element("dl");
    for (const [name, value] of rows) {
      const text = written(value);
      list.append(element("dt", "", name), element("dd", text.length > SHORT_VALUE ? "long" : "", text));
    }
    return [element("h3", "", title), list];
  }

  function heading({ icon: name, tone, title }, line) {
    const words = element("div", "", element("h2", "", title), element("p", "muted", line));
    const made = element("header", "", element("span", "action-icon", icon(name)), words);
    made.dataset.tone = tone;
    return made;
  }

  // Points are on the whole screen, so a cut from it gets no marks.
  function picture(tag, label, frame, entry, scale) {
    const marks = Actions.shape("svg", { class: "marks", "aria-hidden": "true" });
    Actions.mark(marks, frame.isWhole ? entry : null, scale);
    return element(tag, "shot", Object.assign(element("img"), { src: Media.url(frame.media), alt: label }), marks);
  }

  function enlarge(label, frame, entry) {
    const close = element("button", "button", "Close");
    const dialog = element("dialog", "", element("header", "", label, close), picture("div", label, frame, entry, 1));
    dialog.ariaLabel = label;
    dialog.addEventListener("click", ({ target }) => [close, dialog].includes(target) && dialog.close());
    dialog.addEventListener("close", () => dialog.remove());
    document.body.append(dialog);
    dialog.showModal();
  }

  function shot(title, frame, entry) {
    if (!frame) return [];
    const label = frame.id ? `${title} · ${frame.id}` : title;
    const button = picture("button", label, frame, entry, THUMBNAIL_MARK_SCALE);
    button.addEventListener("click", () => enlarge(label, frame, entry));
    return [element("figure", "", element("figcaption", "", label), button)];
  }

  function trouble({ outcome, error, truncated }) {
    return [
      error && Summary.banner("bad", error.code, [error.message, error.hint].filter(Boolean).join("\n")),
      outcome === "running" && Summary.banner("warn", "No answer.", "It was under way when the log ended."),
      outcome === "cancelled" && Summary.banner("warn", "Cancelled.", "It was given up before its answer."),
      truncated && Summary.banner("warn", "Shortened.", "The log holds only the start of its long values."),
    ].filter(Boolean);
  }

  function call(entry) {
    const { event } = entry;
    const took = event.duration_s === undefined ? [] : [`${Math.round(event.duration_s * 1000).toLocaleString("en")} ms`];
    return [
      heading(entry, [event.name, Actions.clock(entry.start), ...took].join(" · ")),
      ...trouble(event),
      element("div", "shots", ...shot("Last seen", entry.seen, entry), ...shot("Returned", entry.frame, null)),
      ...fields("Arguments", event.arguments),
      ...fields("Result", event.result),
      ...fields("Error", event.error),
      ...fields("Call", { role: event.role, kind: event.kind, app: event.app, correlation_id: event.correlation_id }),
    ];
  }

  function other(entry) {
    const { type, t, text, message, data, truncated, ...rest } = entry.event;
    const prose = text ?? message;
    return [
      heading(entry, `${type} · ${Actions.clock(t)}`),
      ...trouble({ truncated }),
      ...(prose ? [element("p", "prose", prose)] : []),
      ...fields("Data", data),
      ...fields("Event", rest),
    ];
  }

  function overview({ metadata, cause, episode_id, started_at, ended_by, duration_s }) {
    return [
      heading({ icon: "info", tone: "plain", title: "Episode" }, "Choose an event to see its details."),
      ...fields("Cause", cause),
      ...fields("Metadata", metadata),
      ...fields("Summary", { episode_id, started_at, duration_s, ended_by }),
    ];
  }

  function show(panel, entry, summary) {
    panel.replaceChildren(...(entry ? (entry.group === "calls" ? call : other)(entry) : overview(summary)));
    panel.scrollTop = 0;
  }

  return { show };
})();

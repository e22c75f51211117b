// The list of actions, which follows the newest until one is chosen.

const MAX_ROWS = 500;
const MARK_MS = 1500;
const NEAR_END_PX = 20;
const TIME = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export class ActionList {
  #byId;
  #list;
  #entries = new WeakMap();
  #running = new Map(); // Rows by call, to be replaced when it is over.
  #chosen = null;
  #connectedAt = 0;
  #count = 0;
  #missed = 0;
  #frame = null; // What is to be done at the next animation frame.
  #markTimer;

  constructor(byId) {
    this.#byId = byId;
    this.#list = byId("actions");
    new ResizeObserver(() => (this.#chosen ?? this.#list.lastElementChild)?.scrollIntoView({ block: "nearest" })).observe(this.#list);
    this.#list.addEventListener("click", ({ target }) => {
      const row = target.closest(".action");
      this.choose(row === this.#chosen ? null : row);
    });
  }

  // Each connection begins with the latest actions, and an event's time counts from its start.
  restart() {
    this.#connectedAt = Date.now();
    this.#running.clear();
    this.#list.replaceChildren();
    this.#count = this.#missed = 0;
    this.choose(null);
    this.#showCount();
  }

  add(event, missed) {
    this.#beginFrame();
    const entry = Actions.describe(event);
    const earlier = this.#running.get(event.call);
    const row = this.#row(entry, earlier?.id ?? `action-${++this.#count}`);
    if (earlier) this.#replace(earlier, row);
    else this.#list.append(row);
    if (event.outcome === "running") this.#running.set(event.call, row);
    else this.#running.delete(event.call);
    if (this.#list.childElementCount > MAX_ROWS) this.#dropOldest();
    this.#missed += missed;
    if (entry.points.length && entry.end >= 0 && event.role !== "person") this.#frame.aimed = entry;
  }

  // The connection is gone, so no answer will come.
  giveUpRunning() {
    for (const row of this.#running.values()) {
      this.#replace(row, this.#row(Actions.describe(this.#entries.get(row).event, { isFinal: true }), row.id));
    }
    this.#running.clear();
  }

  // Measuring the list lays it out, so that is done once for each frame, however many actions arrive in it.
  #beginFrame() {
    if (this.#frame) return;
    const list = this.#list;
    this.#frame = { follows: list.scrollHeight - list.scrollTop - list.clientHeight < NEAR_END_PX, aimed: null };
    requestAnimationFrame(() => {
      const { follows, aimed } = this.#frame;
      this.#frame = null;
      this.#showCount();
      if (this.#chosen) return;
      if (follows) list.scrollTop = list.scrollHeight;
      if (aimed) this.#mark(aimed, MARK_MS);
    });
  }

  #showCount() {
    this.#byId("count").textContent = this.#missed ? `${this.#count}, and some missed` : this.#count || "";
    this.#byId("no-actions").hidden = this.#count > 0;
    this.#list.hidden = this.#count === 0;
  }

  #replace(earlier, row) {
    earlier.replaceWith(row);
    if (earlier === this.#chosen) this.choose(row);
  }

  step(by) {
    const next = by < 0 ? this.#chosen?.previousElementSibling : this.#chosen?.nextElementSibling;
    this.choose(next ?? this.#chosen ?? this.#list.lastElementChild);
    this.#list.focus();
  }

  choose(row) {
    if (this.#chosen) this.#chosen.ariaSelected = false;
    this.#chosen = row;
    const entry = this.#entries.get(row);
    Object.assign(this.#byId("details"), { hidden: !row, textContent: row ? details(entry) : "" });
    this.#mark(entry);
    if (row) {
      row.ariaSelected = true;
      row.scrollIntoView({ block: "nearest" });
      this.#list.setAttribute("aria-activedescendant", row.id);
    } else {
      this.#list.scrollTop = this.#list.scrollHeight;
      this.#list.removeAttribute("aria-activedescendant");
    }
  }

  #row(entry, id) {
    const row = Object.assign(Actions.row(entry, "div"), { id, role: "option", ariaSelected: false });
    row.dataset.outcome = entry.event.outcome ?? "";
    row.querySelector("time").textContent = TIME.format(this.#connectedAt + entry.start * 1000);
    this.#entries.set(row, entry);
    return row;
  }

  #dropOldest() {
    const row = this.#list.firstElementChild;
    if (row === this.#chosen) this.choose(null);
    this.#running.delete(this.#entries.get(row).event.call);
    row.remove();
  }

  #mark(entry, forMs) {
    const marks = this.#byId("marks");
    Actions.mark(marks, entry);
    marks.classList.remove("faded");
    clearTimeout(this.#markTimer);
    if (forMs) this.#markTimer = setTimeout(() => marks.classList.add("faded"), forMs);
  }
}

function details(entry) {
  const { type, name, role, outcome, duration_s: seconds, error, arguments: args } = entry.event;
  if (type !== "call") return [entry.title, entry.event.url, entry.event.text ?? entry.event.message ?? entry.detail].filter(Boolean).join("\n");
  const took = seconds === undefined ? outcome : `${Math.round(seconds * 1000)} ms`;
  const fields = Object.entries(args).map(([field, value]) => `${field}: ${JSON.stringify(value)}`);
  return [`${name} · ${role} · ${took}`, ...fields, ...(error ? ["", `${error.code}: ${error.message}`] : [])].join("\n");
}

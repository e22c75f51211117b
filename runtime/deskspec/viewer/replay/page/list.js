// The list of events. Only the rows in view exist, so its length costs nothing.
"use strict";

class EventList {
  static ROW_PX = 38; // The height of .action in theme.css.
  static SPARE_ROWS = 8;

  #box;
  #rows = Actions.element("div");
  #entries = [];
  #chosen = -1;

  constructor(box, onChoose) {
    this.#box = box;
    this.#rows.role = "presentation";
    box.append(this.#rows);
    box.addEventListener("scroll", () => this.#draw());
    box.addEventListener("click", ({ target }) => {
      const row = target.closest(".action");
      if (row) onChoose(this.#entries[row.ariaPosInSet - 1]);
    });
    new ResizeObserver(() => this.#draw()).observe(box);
  }

  show(entries) {
    this.#entries = entries;
    this.#chosen = -1;
    this.#rows.style.height = `${entries.length * EventList.ROW_PX}px`;
    this.#rows.replaceChildren();
    this.#box.scrollTop = 0;
    this.#draw();
  }

  choose(entry) {
    this.#chosen = this.#entries.indexOf(entry);
    if (this.#chosen >= 0) {
      // A neighbour stays in view on either side.
      const top = (this.#chosen - 1) * EventList.ROW_PX;
      const bottom = (this.#chosen + 2) * EventList.ROW_PX - this.#box.clientHeight;
      this.#box.scrollTop = Math.min(Math.max(this.#box.scrollTop, bottom), top);
    }
    this.#draw();
  }

  // Rows that stay in view are kept, so that a click isn't lost to a redraw between its press and its release.
  #draw() {
    const { scrollTop, clientHeight } = this.#box;
    const first = Math.max(Math.floor(scrollTop / EventList.ROW_PX) - EventList.SPARE_ROWS, 0);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / EventList.ROW_PX) + EventList.SPARE_ROWS, this.#entries.length);
    for (const row of [...this.#rows.children]) if (row.ariaPosInSet <= first || row.ariaPosInSet > end) row.remove();
    let active = null;
    for (let index = first; index < end; index++) {
      let row = this.#rows.children[index - first];
      if (row?.id !== `event-${index}`) row = this.#rows.insertBefore(this.#row(index), row ?? null);
      row.ariaSelected = index === this.#chosen;
      if (index === this.#chosen) active = row;
    }
    if (active) this.#box.setAttribute("aria-activedescendant", active.id);
    else this.#box.removeAttribute("aria-activedescendant");
  }

  #row(index) {
    const row = Actions.row(this.#entries[index], "div");
    Object.assign(row, { id: `event-${index}`, role: "option", ariaPosInSet: index + 1, ariaSetSize: this.#entries.length });
    row.style.top = `${index * EventList.ROW_PX}px`;
    return row;
  }
}

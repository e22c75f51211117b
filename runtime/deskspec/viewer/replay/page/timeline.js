// The whole episode in three lanes, as a slider. Each tone is one path, however many events there are.
"use strict";

class Timeline {
  static LANE_PX = 18;
  static LANES = { calls: 0, browser: 1 };
  static OTHER_LANE = 2;
  static WIDTH = 1000;
  static SNAP_PX = 6;
  static LABEL_PX = 80;
  static STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];

  #track;
  #length;
  #entries = [];

  constructor(track, length, { onSeek, onChoose }) {
    this.#track = track;
    this.#length = length;
    track.querySelector("svg").setAttribute("viewBox", `0 0 ${Timeline.WIDTH} ${3 * Timeline.LANE_PX}`);
    track.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      const entry = this.#under(event);
      if (entry) return onChoose(entry);
      track.setPointerCapture(event.pointerId);
      onSeek(this.#timeAt(event));
    });
    track.addEventListener("pointermove", (event) => {
      if (track.hasPointerCapture(event.pointerId)) return onSeek(this.#timeAt(event));
      const entry = this.#under(event);
      track.title = entry ? Actions.sentence(entry) : "";
    });
    new ResizeObserver(() => this.#drawRuler()).observe(track);
  }

  setLength(length) {
    this.#length = length;
    this.show(this.#entries);
    this.#drawRuler();
  }

  show(entries) {
    this.#entries = entries;
    this.#track.ariaValueMax = this.#length.toFixed(1);
    const box = (lane, from, to, inset) =>
      `M${from.toFixed(1)} ${lane * Timeline.LANE_PX + inset}H${to.toFixed(1)}v${Timeline.LANE_PX - 2 * inset}H${from.toFixed(1)}z`;
    const scale = Timeline.WIDTH / this.#length;
    const shapes = Map.groupBy(entries, (entry) => entry.tone);
    const paths = [...shapes]
      .sort(([one], [other]) => (one === "bad") - (other === "bad")) // Nothing may cover an error.
      .map(([tone, alike]) => {
        const inset = tone === "bad" ? 3 : 5;
        const boxes = alike.map((entry) => box(Timeline.#lane(entry), entry.start * scale, entry.end * scale, inset));
        return Actions.shape("path", { "data-tone": tone, d: boxes.join("") });
      });
    const lanes = Actions.shape("path", { class: "lane", d: [0, 1, 2].map((lane) => box(lane, 0, Timeline.WIDTH, 4)).join("") });
    this.#track.querySelector("svg").replaceChildren(lanes, ...paths);
  }

  moveTo(time) {
    this.#track.querySelector(".playhead").style.left = `${(100 * time) / this.#length}%`;
    this.#track.ariaValueNow = time.toFixed(1);
    this.#track.ariaValueText = Actions.clock(time);
  }

  static #lane(entry) {
    return Timeline.LANES[entry.group] ?? Timeline.OTHER_LANE;
  }

  #timeAt({ clientX }) {
    const { left, width } = this.#track.getBoundingClientRect();
    return ((clientX - left) / width) * this.#length;
  }

  #under(event) {
    const { top, width } = this.#track.getBoundingClientRect();
    const lane = Math.floor((event.clientY - top) / Timeline.LANE_PX);
    const time = this.#timeAt(event);
    let nearest = null;
    let reach = (Timeline.SNAP_PX / width) * this.#length;
    for (const entry of this.#entries) {
      const distance = Math.max(entry.start - time, time - entry.end, 0);
      if (Timeline.#lane(entry) === lane && distance < reach) [nearest, reach] = [entry, distance];
    }
    return nearest;
  }

  #drawRuler() {
    const least = (Timeline.LABEL_PX / this.#track.clientWidth) * this.#length;
    const step = Timeline.STEPS_S.find((seconds) => seconds >= least) ?? least;
    const labels = [];
    for (let time = 0; time < this.#length - least / 4; time += step) {
      const label = Actions.element("span", "", Actions.clock(time).slice(0, -2));
      label.style.left = `${(100 * time) / this.#length}%`;
      labels.push(label);
    }
    this.#track.querySelector(".ruler").replaceChildren(...labels);
  }
}

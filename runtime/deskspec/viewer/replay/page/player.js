// The episode's clock, and the picture that belongs to each moment: the video, or else the latest screenshot.
"use strict";

class Player {
  static DRIFT_S = 0.25; // How far the playing video may stray from the clock before the clock follows it.
  static LAG_FRAMES = 2; // How far the video's picture may be behind the screen.

  time = 0;
  playing = false;
  #speed = 1;
  #wantsStills = false;
  #animation = 0;
  #episode;
  #parts;
  #onChange;

  constructor(episode, parts, onChange) {
    this.#episode = episode;
    this.#parts = parts;
    this.#onChange = onChange;
    this.hasVideo = Boolean(episode.video);
    parts.still.addEventListener("load", () => this.#show());
    if (!episode.video) return;
    parts.video.addEventListener("loadedmetadata", () => this.seek(this.time));
    // Chromium now and then leaves a paused video's last picture up after a seek, so the new one is drawn over it.
    // That picture may come only after the event.
    parts.video.addEventListener("seeked", () => {
      this.#drawPaused();
      parts.video.requestVideoFrameCallback?.(() => this.#drawPaused());
    });
    parts.video.src = Media.url(episode.video.media);
  }

  get showsStills() {
    return this.#wantsStills || !this.hasVideo;
  }

  dropVideo() {
    this.hasVideo = false;
    this.#show();
  }

  showStills(wanted) {
    this.#wantsStills = wanted;
    this.seek(this.time);
  }

  setSpeed(speed) {
    this.#speed = this.#parts.video.playbackRate = speed;
  }

  seek(time) {
    this.time = Math.min(Math.max(time, 0), this.#episode.length);
    if (this.hasVideo) this.#parts.video.currentTime = Math.max(this.time - this.#episode.video.start, 0);
    this.#show();
  }

  play() {
    this.playing = true;
    this.seek(this.time >= this.#episode.length ? 0 : this.time);
    let last = null;
    const tick = (now) => {
      this.#animation = requestAnimationFrame(tick);
      this.#advance((now - (last ?? now)) / 1000);
      last = now;
    };
    this.#animation = requestAnimationFrame(tick);
  }

  pause() {
    cancelAnimationFrame(this.#animation);
    if (this.playing && this.hasVideo) this.#drawPaused();
    this.playing = false;
    this.#show();
  }

  // The clock has to run by itself, since the video may start late, end early or be missing.
  #advance(seconds) {
    const { video } = this.#parts;
    this.time += seconds * this.#speed;
    if (!video.paused && !video.ended) {
      const shown = video.currentTime + this.#episode.video.start;
      if (Math.abs(shown - this.time) > Player.DRIFT_S) this.time = shown;
    }
    if (this.time < this.#episode.length) return this.#show();
    this.time = this.#episode.length;
    this.pause();
  }

  // The video is sampled, so a fast agent may click on a page that it doesn't show yet. A fresh screenshot is truer.
  #still() {
    const { stills, video } = this.#episode;
    const latest = stills.findLast(({ time }) => time <= this.time);
    if (this.showsStills) return latest ?? stills[0];
    return !this.playing && latest && this.time - latest.time < Player.LAG_FRAMES / video.fps ? latest : null;
  }

  #drawPaused() {
    const { video, paused } = this.#parts;
    Object.assign(paused, { width: video.videoWidth, height: video.videoHeight });
    paused.getContext("2d").drawImage(video, 0, 0);
  }

  #show() {
    const { video, paused, still, screen, blank } = this.#parts;
    const frame = this.#still();
    const offset = this.showsStills ? -1 : this.time - this.#episode.video.start;
    const runs = this.playing && offset >= 0 && offset < video.duration && !video.ended;
    if (runs && video.paused) video.play().catch(() => {}); // A pause that comes first rejects it.
    if (!runs && !video.paused) video.pause();
    if (frame && still.dataset.media !== frame.media) {
      still.dataset.media = frame.media;
      still.src = Media.url(frame.media);
    }
    video.hidden = this.showsStills;
    paused.hidden = this.showsStills || this.playing;
    still.hidden = !frame;
    screen.hidden = this.showsStills && !frame;
    blank.hidden = !screen.hidden;
    const aspect = frame ? still.naturalWidth / still.naturalHeight : video.videoWidth / video.videoHeight;
    if (aspect) screen.parentElement.style.setProperty("--aspect", aspect);
    this.#onChange();
  }
}

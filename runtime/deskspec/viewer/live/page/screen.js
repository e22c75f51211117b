// The picture of the desktop, and the pointer over it.

export class Screen {
  #frame;
  #canvas;
  #pointer;
  #drawing = Promise.resolve();

  constructor(frame, canvas, pointer) {
    this.#frame = frame;
    this.#canvas = canvas;
    this.#pointer = pointer;
  }

  // In order, even across a reconnection. A hidden tab has no animation frames, so it asks for no more pictures.
  draw(picture, pngs) {
    const drawn = this.#drawing.then(async () => {
      const bitmaps = await Promise.all(pngs.map((png) => createImageBitmap(png)));
      await new Promise(requestAnimationFrame);
      this.#paint(picture, bitmaps);
    });
    this.#drawing = drawn.catch(() => {});
    return drawn;
  }

  // The pixel under a mouse event, or the nearest one.
  pointOf({ clientX, clientY }) {
    const box = this.#canvas.getBoundingClientRect();
    const within = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
    return {
      x: within((clientX - box.left) / box.width, this.#canvas.width),
      y: within((clientY - box.top) / box.height, this.#canvas.height),
    };
  }

  #paint({ width, height, patches, pointer }, bitmaps) {
    const canvas = this.#canvas;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.#frame.style.setProperty("--width", width);
    this.#frame.style.setProperty("--height", height);
    this.#frame.hidden = false;
    const context = canvas.getContext("2d");
    bitmaps.forEach((bitmap, index) => {
      context.drawImage(bitmap, patches[index].x, patches[index].y);
      bitmap.close();
    });
    this.#pointer.toggleAttribute("hidden", !pointer);
    if (pointer) {
      this.#pointer.style.left = `${(100 * pointer.x) / width}%`;
      this.#pointer.style.top = `${(100 * pointer.y) / height}%`;
    }
  }
}

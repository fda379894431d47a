// Which part of the map is in view.

const [LEAST_ZOOM, MOST_ZOOM] = [0.25, 500];
const MOST_STRETCH = 1.5;
// Kept clear for the search box and the caption.
const [ABOVE, BELOW] = [84, 68];

export class Camera {
  x;
  y;
  width = 1;
  height = 1;

  constructor() {
    this.fit();
  }

  fit() {
    Object.assign(this, { x: 0.5, y: 0.5, zoom: 1 });
  }

  /** What is in view, whatever the stage's size. */
  view() {
    return { x: this.x, y: this.y, zoom: this.zoom };
  }

  /** Where the map's unit square lies, in the stage's pixels. */
  frame() {
    const width = 0.88 * this.zoom * Math.min(this.width, MOST_STRETCH * this.height);
    const height = this.zoom * Math.min(Math.max(this.height - ABOVE - BELOW, 100), MOST_STRETCH * this.width);
    return {
      left: this.width / 2 - this.x * width,
      top: (this.height + ABOVE - BELOW) / 2 - this.y * height,
      width,
      height,
    };
  }

  place(x, y) {
    const { left, top, width, height } = this.frame();
    return [left + x * width, top + y * height];
  }

  move(across, down) {
    const { width, height } = this.frame();
    this.x -= across / width;
    this.y -= down / height;
  }

  /** What lies under the given pixel stays there. */
  magnify(factor, [x, y] = [this.width / 2, this.height / 2]) {
    const { left, top, width, height } = this.frame();
    this.zoom = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, this.zoom * factor));
    const [movedX, movedY] = this.place((x - left) / width, (y - top) / height);
    this.move(x - movedX, y - movedY);
  }
}

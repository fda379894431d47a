// Drawing the map: dots, the groups' names, a pinned document and the lasso.

import { NO_COLOUR } from "../shared/colours.js";
import { Camera } from "./camera.js";
import { densityPicture, drawDensity } from "./density.js";
import { Dots, pixelOf } from "./dots.js";
import { drawNames } from "./names.js";

const MOST_PIXELS = 4_000_000;
const NAMES_TRIED = 60;
// A prime. Stepping by it mixes the order, so that documents added last do not hide the others.
const STRIDE = 1_000_003;

function layer(points, indexes, colourOf) {
  const count = indexes.length;
  const made = { x: new Float32Array(count), y: new Float32Array(count), colours: new Int32Array(count) };
  for (let place = 0; place < count; place++) {
    const index = indexes[(place * STRIDE) % count];
    made.x[place] = points.x[index];
    made.y[place] = points.y[index];
    made.colours[place] = colourOf(index);
  }
  return made;
}

/** An estimate from a thousand of them. */
function countInView({ x, y }, camera) {
  const { left, top, width, height } = camera.frame();
  const sample = Math.min(x.length, 1000);
  let seen = 0;
  for (let index = 0; index < sample; index++) {
    const [across, down] = [left + x[index] * width, top + y[index] * height];
    if (across > 0 && down > 0 && across < camera.width && down < camera.height) seen++;
  }
  return ((seen + 1) / (sample + 1)) * x.length;
}

export class Scene {
  camera = new Camera();
  /** The lasso so far, in pixels. */
  outline = [];
  /** The indexes of documents to draw a ring around, or -1. */
  rings = { hovered: -1, pinned: -1 };
  #isDue = false;

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
    new ResizeObserver(() => this.#resize()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.#resize();
  }

  /** Of a document's groups, the smallest with a colour says most about it. */
  show(points, groups) {
    const colours = new Int32Array(points.ids.length).fill(pixelOf(NO_COLOUR));
    for (const { colour, members } of groups.filter((group) => group.colour !== NO_COLOUR)) {
      const pixel = pixelOf(colour);
      for (const index of members) colours[index] = pixel;
    }
    const grey = pixelOf(NO_COLOUR);
    Object.assign(this, { points, groups, colours, all: layer(points, [...points.ids.keys()], (index) => colours[index]) });
    this.faded = { ...this.all, colours: new Int32Array(colours.length).fill(grey) };
    this.density = densityPicture(this.all);
    this.light(null);
  }

  /** Fades all but these documents. Null fades none. */
  light(indexes) {
    this.litIndexes = indexes;
    this.lit = indexes && layer(this.points, indexes, (index) => this.colours[index]);
    const wanted = new Uint8Array(this.colours.length);
    for (const index of indexes ?? []) wanted[index] = 1;
    const litShare = ({ members }) => members.reduce((sum, index) => sum + wanted[index], 0) / Math.min(members.length, indexes.length);
    this.named = (indexes ? this.groups.filter((group) => litShare(group) >= 0.1) : this.groups).slice(0, NAMES_TRIED);
    this.redraw();
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  #resize() {
    const [width, height] = [this.canvas.clientWidth || 1, this.canvas.clientHeight || 1];
    Object.assign(this.camera, { width, height });
    this.ratio = Math.min(devicePixelRatio, 2, Math.sqrt(MOST_PIXELS / (width * height)));
    Object.assign(this.canvas, { width: Math.ceil(width * this.ratio), height: Math.ceil(height * this.ratio) });
    this.dots = new Dots(this.canvas.width, this.canvas.height);
    this.#draw();
  }

  #draw() {
    const style = getComputedStyle(this.canvas);
    const [paper, ink, accent] = ["--surface", "--ink", "--accent"].map((name) => style.getPropertyValue(name));
    this.dots.clear(paper);
    if (this.lit) this.#stamp(this.faded, 0.16, this.#radius(this.all));
    if (this.lit) this.#stamp(this.lit, 0.9, Math.min(this.#radius(this.lit), this.#radius(this.all) + 1.5));
    else if (this.all) this.#stamp(this.all, 0.72, this.#radius(this.all));
    this.dots.copyTo(this.context);
    if (!this.all) return;
    this.context.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    if (!this.lit) drawDensity(this.context, this.density, this.camera);
    drawNames(this.context, this.camera, this.named, { paper, ink, font: style.fontFamily });
    this.#drawRings(paper, ink);
    this.#drawOutline(accent);
  }

  /** Dots shrink as more are in view, so a frame paints about as many pixels whatever the count. */
  #radius(points) {
    const room = (this.camera.width * this.camera.height) / countInView(points, this.camera);
    return Math.min(5, Math.max(0.9, 0.21 * Math.sqrt(room)));
  }

  #stamp(points, opacity, radius) {
    const frame = Object.entries(this.camera.frame()).map(([name, value]) => [name, value * this.ratio]);
    this.dots.stamp(points, Object.fromEntries(frame), radius * this.ratio, opacity);
  }

  #drawRings(paper, ink) {
    for (const index of Object.values(this.rings).filter((index) => index >= 0)) {
      this.context.beginPath();
      this.context.arc(...this.camera.place(this.points.x[index], this.points.y[index]), 8, 0, 2 * Math.PI);
      for (const [strokeStyle, lineWidth] of [[paper, 6], [ink, 2.5]]) Object.assign(this.context, { strokeStyle, lineWidth }).stroke();
    }
  }

  #drawOutline(accent) {
    const context = Object.assign(this.context, { strokeStyle: accent, fillStyle: `${accent}22`, lineWidth: 1.5 });
    context.beginPath();
    for (const corner of this.outline) context.lineTo(...corner);
    context.closePath();
    context.fill("evenodd");
    context.stroke();
  }
}

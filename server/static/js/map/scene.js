// Drawing the map: dots, the groups' names, a pinned document and the lasso.

import { NO_COLOUR } from "../shared/colours.js";
import { Camera } from "./camera.js";
import { densityPicture, drawDensity } from "./density.js";
import { Dots, pixelOf } from "./dots.js";
import { countInView, layer } from "./layers.js";
import { drawNames } from "./names.js";

const MOST_PIXELS = 4_000_000;
const NAMES_TRIED = 60;
// With this many dots, a moving map is drawn at a plain screen's resolution and sharpened when it rests.
const MANY_DOTS = 20_000;
const REST_MS = 150;

export class Scene {
  points;
  groups;
  colours;
  all;
  camera = new Camera();
  /** The lasso so far, in pixels. */
  outline = [];
  /** The indexes of documents to draw a ring around, or -1. */
  rings = { hovered: -1, pinned: -1 };
  #isDue = false;
  #resting = null;
  /** What the dots were last painted for. A ring or the lasso can be drawn over the same ones. */
  #painted = [];

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
    new ResizeObserver(() => this.#draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.#draw();
  }

  /** Of a document's groups, the smallest with a colour says most about it. */
  show(points, groups) {
    const colours = new Int32Array(points.ids.length).fill(pixelOf(NO_COLOUR));
    for (const { colour, members } of groups.filter((group) => group.colour !== NO_COLOUR)) {
      const pixel = pixelOf(colour);
      for (const index of members) colours[index] = pixel;
    }
    const grey = pixelOf(NO_COLOUR);
    Object.assign(this, {
      points,
      groups,
      colours,
      all: layer(points, [...points.ids.keys()], (index) => colours[index]),
    });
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
    const litShare = ({ members }) =>
      members.reduce((sum, index) => sum + wanted[index], 0) / Math.min(members.length, indexes.length);
    this.named = (indexes ? this.groups.filter((group) => litShare(group) >= 0.1) : this.groups).slice(0, NAMES_TRIED);
    this.redraw();
  }

  moved() {
    clearTimeout(this.#resting);
    this.#resting = setTimeout(() => {
      this.#resting = null;
      this.redraw();
    }, REST_MS);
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

  #fitCanvas() {
    const [width, height] = [this.canvas.clientWidth || 1, this.canvas.clientHeight || 1];
    const sharpest = this.#resting && this.all?.x.length > MANY_DOTS ? 1 : 2;
    Object.assign(this.camera, { width, height });
    this.ratio = Math.min(devicePixelRatio, sharpest, Math.sqrt(MOST_PIXELS / (width * height)));
    const size = { width: Math.ceil(width * this.ratio), height: Math.ceil(height * this.ratio) };
    if (this.dots && this.canvas.width === size.width && this.canvas.height === size.height) return;
    Object.assign(this.canvas, size);
    this.dots = new Dots(size.width, size.height);
  }

  #paintDots(paper) {
    const wanted = [this.dots, this.all, this.lit, paper, ...Object.values(this.camera)];
    if (wanted.every((part, place) => part === this.#painted[place])) return;
    this.#painted = wanted;
    this.dots.clear(paper);
    if (!this.all) return;
    const radius = this.#radius(this.all);
    if (!this.lit) return this.#stamp(this.all, 0.72, radius);
    this.#stamp(this.faded, 0.16, radius);
    this.#stamp(this.lit, 0.9, Math.min(this.#radius(this.lit), radius + 1.5));
  }

  #draw() {
    const style = getComputedStyle(this.canvas);
    const [paper, ink, accent] = ["--surface", "--ink", "--accent"].map((name) => style.getPropertyValue(name));
    this.#fitCanvas();
    this.#paintDots(paper);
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
      for (const [strokeStyle, lineWidth] of [
        [paper, 6],
        [ink, 2.5],
      ])
        Object.assign(this.context, { strokeStyle, lineWidth }).stroke();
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

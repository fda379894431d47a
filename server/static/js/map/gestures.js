// Mouse, touch and keyboard on the map.

import { $ } from "../shared/dom.js";

const CLICK_SLACK = 5;
const LASSO_STEP = 6;
const KEY_STEP = 60;
const ZOOM_STEP = 1.5;

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const isLassoOn = () => $("lasso").ariaPressed === "true";

function setLasso(isOn) {
  $("lasso").ariaPressed = isOn;
  $("canvas").classList.toggle("selecting", isOn);
}

function followPointers(scene, on, moved) {
  const { canvas, camera } = scene;
  const pointers = new Map();
  const placeOf = (event) => [event.offsetX, event.offsetY];
  let travelled = 0;

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, placeOf(event));
    travelled = pointers.size > 1 ? Infinity : 0;
    scene.outline = pointers.size === 1 && (event.shiftKey || isLassoOn()) ? [placeOf(event)] : [];
  };

  canvas.onpointermove = (event) => {
    const [before, now] = [pointers.get(event.pointerId), placeOf(event)];
    if (!before) return on.hover(now);
    const other = [...pointers.values()].find((place) => place !== before);
    pointers.set(event.pointerId, now);
    travelled += distance(before, now);
    if (other) camera.magnify(distance(now, other) / (distance(before, other) || 1), other);
    else if (!scene.outline.length) camera.move(now[0] - before[0], now[1] - before[1]);
    else if (distance(now, scene.outline.at(-1)) > LASSO_STEP) scene.outline.push(now);
    moved();
  };

  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    const outline = scene.outline.splice(0);
    scene.redraw();
    if (event.type === "pointercancel") return;
    if (travelled < CLICK_SLACK) on.pick(placeOf(event));
    else if (outline.length > 2) {
      on.select(outline);
      setLasso(false);
    }
  };

  canvas.onpointerleave = () => on.hover(null);
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      // Browsers report a pinch on a touchpad as small turns of the wheel with Ctrl held.
      const speed = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002;
      camera.magnify(Math.exp(-speed * event.deltaY), placeOf(event));
      moved();
    },
    { passive: false },
  );
}

/** `on` has `hover(place)`, `pick(place)` and `select(outline)`, all in pixels, and `clear()`. */
export function listen(scene, on) {
  const { canvas, camera } = scene;
  const moved = () => {
    on.hover(null);
    scene.moved();
  };
  const keys = {
    ArrowLeft: () => camera.move(KEY_STEP, 0),
    ArrowRight: () => camera.move(-KEY_STEP, 0),
    ArrowUp: () => camera.move(0, KEY_STEP),
    ArrowDown: () => camera.move(0, -KEY_STEP),
    "+": () => camera.magnify(ZOOM_STEP),
    "=": () => camera.magnify(ZOOM_STEP),
    "-": () => camera.magnify(1 / ZOOM_STEP),
    0: () => camera.fit(),
    Enter: () =>
      on.select([
        [0, 0],
        [camera.width, 0],
        [camera.width, camera.height],
        [0, camera.height],
      ]),
    Escape: () => {
      setLasso(false);
      on.clear();
    },
  };
  canvas.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
    moved();
  };
  for (const [id, key] of [
    ["zoom-in", "+"],
    ["zoom-out", "-"],
    ["fit", "0"],
  ])
    $(id).onclick = () => {
      keys[key]();
      moved();
    };
  $("lasso").onclick = () => setLasso(!isLassoOn());
  followPointers(scene, on, moved);
}

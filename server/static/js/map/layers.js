// Some of the documents, arranged for painting.

const STRIPS = 128;
// A prime. Stepping by it mixes the order, so that documents added last do not hide the others.
const STRIDE = 1_000_003;
const SAMPLE = 1000;

/** Strip by strip from the top, which keeps the pixels being painted in the processor's cache. */
export function layer(points, indexes, colourOf) {
  const strips = Array.from({ length: STRIPS }, () => []);
  for (let place = 0; place < indexes.length; place++) {
    const index = indexes[(place * STRIDE) % indexes.length];
    strips[Math.min(STRIPS - 1, Math.max(0, Math.floor(points.y[index] * STRIPS)))].push(index);
  }
  const order = Int32Array.from([].concat(...strips));
  const pick = (values) => new Float32Array(order).map((_, place) => values[order[place]]);
  return { x: pick(points.x), y: pick(points.y), colours: order.map(colourOf) };
}

/** An estimate, and never zero. */
export function countInView({ x, y }, camera) {
  const { left, top, width, height } = camera.frame();
  const step = Math.ceil(x.length / SAMPLE);
  let seen = 1;
  for (let index = 0; index < x.length; index += step) {
    const [across, down] = [left + x[index] * width, top + y[index] * height];
    if (across > 0 && down > 0 && across < camera.width && down < camera.height) seen += step;
  }
  return seen;
}

// Shaded bands where documents lie thick. Dots alone cannot show it: a hundred on one spot look like one.

const SIZE = 480;
/** How far the picture reaches past the map's unit square, on each side. */
const OVERHANG = 0.1;
const BLUR = 5;
const BANDS = 5;
const BAND_OPACITY = 0.075;

/** One pass of a box blur along each row. The result is transposed, so the next pass blurs the columns. */
function blurredAndTurned(values) {
  const turned = new Float32Array(values.length);
  for (let row = 0; row < SIZE; row++) {
    let sum = 0;
    for (let column = -BLUR; column < SIZE; column++) {
      if (column + BLUR < SIZE) sum += values[row * SIZE + column + BLUR];
      if (column > BLUR) sum -= values[row * SIZE + column - BLUR - 1];
      if (column >= 0) turned[column * SIZE + row] = sum / (2 * BLUR + 1);
    }
  }
  return turned;
}

/** Three box blurs each way come close to a Gaussian. */
function smoothed(values) {
  for (let pass = 0; pass < 6; pass++) values = blurredAndTurned(values);
  return values;
}

/** Sums of red, green and blue, and the count, for each cell. */
function gathered({ x, y, colours }) {
  const sums = [0, 1, 2, 3].map(() => new Float32Array(SIZE * SIZE));
  const cell = (value) => Math.floor((SIZE * (value + OVERHANG)) / (1 + 2 * OVERHANG));
  for (let index = 0; index < x.length; index++) {
    const [column, row] = [cell(x[index]), cell(y[index])];
    if (column < 0 || row < 0 || column >= SIZE || row >= SIZE) continue;
    for (let channel = 0; channel < 3; channel++)
      sums[channel][row * SIZE + column] += (colours[index] >> (8 * channel)) & 0xff;
    sums[3][row * SIZE + column]++;
  }
  return sums.map(smoothed);
}

/** The first band begins a little above an even spread, and each further one at 2.5 times the last. */
export function densityPicture(layer) {
  const [red, green, blue, counts] = gathered(layer);
  const image = new ImageData(SIZE, SIZE);
  const first = (1.5 * Math.max(layer.x.length, 2000)) / (SIZE * SIZE);
  for (let cell = 0; cell < counts.length; cell++) {
    const count = counts[cell];
    if (count <= first) continue;
    const height = Math.log(count / first) / Math.log(2.5);
    const band = Math.min(BANDS, Math.floor(height) + Math.min(1, 4 * (height % 1)));
    image.data.set([red[cell] / count, green[cell] / count, blue[cell] / count, 255 * BAND_OPACITY * band], 4 * cell);
  }
  const canvas = new OffscreenCanvas(SIZE, SIZE);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** It fades as the view closes in and the dots come apart. */
export function drawDensity(context, picture, camera) {
  const opacity = Math.min(1, (4 - camera.zoom) / 2.5);
  if (opacity <= 0) return;
  const { width, height } = camera.frame();
  context.globalAlpha = opacity;
  context.drawImage(
    picture,
    ...camera.place(-OVERHANG, -OVERHANG),
    (1 + 2 * OVERHANG) * width,
    (1 + 2 * OVERHANG) * height,
  );
  context.globalAlpha = 1;
}

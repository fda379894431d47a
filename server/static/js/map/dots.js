// Dots written straight into pixels. That is many times quicker than a canvas call each, and needs no GPU.

// Room around the picture, so that a dot on the edge needs no clipping.
const MARGIN = 32;

/** A CSS colour of the form #rrggbb, as ImageData's bytes read as one little-endian number. */
export function pixelOf(colour) {
  const value = Number.parseInt(colour.slice(1), 16);
  return 0xff000000 | ((value & 0xff) << 16) | (value & 0xff00) | (value >> 16);
}

/** The offsets of a smooth disc's pixels, and how much of 256 each covers. */
function disc(radius, opacity, stride) {
  const [offsets, covers] = [[], []];
  const reach = Math.ceil(radius);
  for (let down = -reach; down <= reach; down++) {
    for (let across = -reach; across <= reach; across++) {
      const cover = Math.min(1, radius + 0.5 - Math.hypot(across, down));
      if (cover < 0.1) continue;
      offsets.push(down * stride + across);
      covers.push(256 * opacity * cover);
    }
  }
  return [Int32Array.from(offsets), Int32Array.from(covers)];
}

export class Dots {
  constructor(width, height) {
    this.image = new ImageData(width + 2 * MARGIN, height + 2 * MARGIN);
    this.pixels = new Int32Array(this.image.data.buffer);
  }

  clear(colour) {
    this.pixels.fill(pixelOf(colour));
  }

  /** `layer` has parallel `x`, `y` and `colours`. `frame` and `radius` are in this picture's pixels. */
  stamp({ x, y, colours }, frame, radius, opacity) {
    const {
      pixels,
      image: { width: stride, height: rows },
    } = this;
    const [offsets, covers] = disc(Math.min(radius, MARGIN / 2 - 1), opacity, stride);
    const [left, top] = [frame.left + MARGIN, frame.top + MARGIN];
    const { width, height } = frame;
    const edge = MARGIN / 2;
    for (let index = 0; index < x.length; index++) {
      const across = left + x[index] * width;
      const down = top + y[index] * height;
      if (!(across >= edge && down >= edge && across < stride - edge && down < rows - edge)) continue;
      const centre = (down | 0) * stride + (across | 0);
      // Red and blue lie 16 bits apart, so one multiplication blends both.
      const redBlue = colours[index] & 0xff00ff;
      const green = colours[index] & 0xff00;
      for (let part = 0; part < offsets.length; part++) {
        const at = centre + offsets[part];
        const cover = covers[part];
        const old = pixels[at];
        pixels[at] =
          0xff000000 |
          (((Math.imul(redBlue, cover) + Math.imul(old & 0xff00ff, 256 - cover)) >>> 8) & 0xff00ff) |
          (((Math.imul(green, cover) + Math.imul(old & 0xff00, 256 - cover)) >>> 8) & 0xff00);
      }
    }
  }

  copyTo(context) {
    context.putImageData(this.image, -MARGIN, -MARGIN);
  }
}

// A colour for each topic or label, the same on every page.

// Ordered so that neighbours differ most, and middling in lightness so that they stand on light and dark alike.
const PALETTE = [
  "#3f7de8",
  "#f08c1f",
  "#22a565",
  "#e2474f",
  "#9a62e0",
  "#14b3c6",
  "#e667b0",
  "#9bb520",
  "#b0703c",
  "#5a5fd0",
  "#e3b81c",
  "#0f8f8a",
  "#f2795f",
  "#c23fc0",
  "#69aef2",
  "#5f9440",
  "#c4386f",
  "#56c9a0",
  "#b79af0",
  "#b39a55",
  "#2d7fa8",
  "#f0a3b8",
  "#c9571a",
  "#7cc94f",
  "#8a4a9e",
  "#d9a066",
  "#7f9be0",
  "#3d7d5c",
  "#a8484a",
  "#7fc7d1",
];

export const NO_COLOUR = "#98a0ad";
export const colourOf = (place) => PALETTE[place % PALETTE.length];

// A small loss curve for each stage of training.

import { h, svg } from "./dom.js";
import { capitalised } from "./text.js";

const figure = (loss) => loss.toLocaleString("en", { maximumSignificantDigits: 3 });

function curve([stage, points]) {
  const losses = points.map(([, loss]) => loss);
  const [low, high] = [Math.min(...losses), Math.max(...losses)];
  const across = (place) => (100 * place) / (losses.length - 1);
  const line = losses
    .map((loss, place) => `${across(place)},${3 + (33 * (high - loss)) / (high - low || 1)}`)
    .join(" ");
  const change = `${figure(losses[0])} → ${figure(losses.at(-1))}`;
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 40", preserveAspectRatio: "none", role: "img", "aria-label": `Loss: ${change}` },
    svg("polygon", { points: `0,40 ${line} 100,40` }),
    svg("polyline", { points: line }),
  );
  return h("figure", h("figcaption", { title: stage }, capitalised(stage)), plot, h("span.muted", change));
}

export function lossCurves(losses) {
  const stages = Object.entries(losses ?? {}).filter(([, points]) => points.length > 1);
  if (!stages.length) return null;
  return h(
    "div.stack",
    h("p.muted.small", "The loss in each stage. It falls as the model learns."),
    h("div.losses", stages.map(curve)),
  );
}

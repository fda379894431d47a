// The estimate of how much of a label has been found.

import { h } from "../shared/dom.js";
import { counted, number, percent } from "../shared/text.js";

function estimate({ recall, interval: [low, high], missed: [least, most], sampled }) {
  const left = least === most ? number(most) : `${number(least)} to ${number(most)}`;
  return [
    h(
      "p",
      h("span.estimate", percent(recall)),
      h("span.muted", ` recall, between ${percent(low)} and ${percent(high)}`),
    ),
    h("div.interval", { "--low": low, "--high": high, "--share": recall }),
    h("p.muted.small", `A 95% interval, from a random sample of ${number(sampled)}. That leaves ${left} to find.`),
  ];
}

/** `sample` is what starts sampling, or null while that is under way. */
export function recallPanel(reply, sample) {
  const button =
    sample && h("div.row", h("button", { onclick: sample }, reply.sampled ? "Sample more" : "Judge a random sample"));
  if (reply.interval) return [estimate(reply), reply.missed[1] > 0 && button];
  if (!reply.needed)
    return [h("p.muted", `None is found so far. Up to ${counted(reply.missed[1], "document")} may fit.`), button];
  const bar = h("progress", { value: reply.sampled, max: reply.sampled + reply.needed, "aria-label": "Sampled" });
  const text = `Judge ${number(reply.needed)}${reply.sampled ? " more" : ""} at random to estimate how many you have missed.`;
  return [h("p.muted", text), (reply.sampled > 0 || !sample) && bar, button];
}

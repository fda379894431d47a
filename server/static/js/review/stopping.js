// The test for stopping, with the curve of found against read.

import { $, h, svg } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { attempt } from "../shared/states.js";
import { number, percent } from "../shared/text.js";
import { saveSettings } from "./settings.js";

/** The target is a setting of the review, so that every reviewer and the report go by the same one. */
export function offerTarget(settings, changed) {
  const lists = { recall: $("target-recall"), confidence: $("target-confidence") };
  function show() {
    for (const [name, list] of Object.entries(lists)) {
      const own = [...list.options].find(({ value }) => Number(value) === settings[name]);
      (own ?? list.appendChild(h("option", { value: settings[name] }, percent(settings[name])))).selected = true;
      list.disabled = !may("write");
    }
  }
  for (const [name, list] of Object.entries(lists)) {
    list.classList.add("keyless");
    // A letter or a digit is an answer, and must never pick a target by its first character.
    list.addEventListener("keydown", (event) => /^\w$/.test(event.key) && event.preventDefault());
    list.onchange = async () => {
      await attempt(() => saveSettings(settings, { [name]: Number(list.value) }));
      show();
      changed();
    };
  }
  show();
}

function curve({ curve: points, read, found, unread }) {
  const place = ([across, up]) => `${(100 * across) / (read + unread)},${40 - (38 * up) / (found || 1)}`;
  const text = `${number(found)} found in ${number(read)} read, of ${number(read + unread)}.`;
  const line = svg("polyline", { points: points.map(place).join(" ") });
  return h(
    "figure.curve",
    svg("svg", { viewBox: "0 0 100 41", preserveAspectRatio: "none", "aria-hidden": true }, line),
    h("figcaption.muted.small", text),
  );
}

export function stoppingPanel(reply) {
  if (!reply.read) return h("p.muted", "The test starts with the first decision.");
  const p = reply.p < 0.001 ? "p < 0.001" : `p = ${reply.p.toFixed(3)}`;
  const claim = `Recall under ${percent(reply.recall)} ${reply.can_stop ? "is rejected" : "cannot be rejected yet"} (${p}).`;
  return [
    curve(reply),
    h(
      "p",
      h(reply.can_stop ? "span.badge.good" : "span.badge", reply.can_stop ? "You can stop" : "Read on"),
      " ",
      claim,
    ),
    reply.warnings.map((text) => h("p.muted.small", text)),
  ];
}

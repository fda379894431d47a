// The dialog that changes a review's settings.

import { get, put } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { h } from "../shared/dom.js";

const area = (label, name, text, rows) => h("label.field", label, h("textarea", { name, rows, dir: "auto" }, text));
const tick = (label, name, checked) => h("label.choice", h("input", { type: "checkbox", name, checked }), label);
const amount = (label, name, value, limits) =>
  h("label.field", label, h("input", { type: "number", name, value, required: true, ...limits }));

const NAMES = {
  criteria: "Criteria",
  reasons: "Reasons",
  opinions: "Opinions",
  share: "Share",
  blind: "Blind",
  distinct: "One of each",
  recall: "Recall",
  confidence: "Confidence",
  bias: "Bias",
};
const told = (value) => (typeof value === "boolean" ? (value ? "yes" : "no") : String(value) || "none");

/** Sends what differs from `settings`, and brings those up to date. A stale write fails, and says what has changed. */
export async function saveSettings(settings, wanted) {
  const path = `reviews/${encodeURIComponent(settings.label)}`;
  const changes = Object.entries(wanted).filter(([name, value]) => String(value) !== String(settings[name]));
  try {
    Object.assign(settings, await put(path, { ...Object.fromEntries(changes), revision: settings.revision }));
  } catch (error) {
    if (error.code !== "stale_write") throw error;
    const now = await get(path);
    const moved = Object.keys(NAMES).filter((name) => String(now[name]) !== String(settings[name]));
    Object.assign(settings, now);
    error.message += ` Now: ${moved.map((name) => `${NAMES[name]}: ${told(now[name])}`).join("; ")}.`;
    throw error;
  }
}

export function editSettings(settings) {
  const opened = { ...settings };
  const content = [
    area("Criteria, shown beside each document", "criteria", settings.criteria, 5),
    area("Reasons for exclusion, one a line", "reasons", settings.reasons.join("\n"), 4),
    h(
      "div.fields",
      amount("Opinions on a document", "opinions", settings.opinions, { min: 1, max: 10 }),
      amount("On this % of the documents", "share", +(100 * settings.share).toFixed(6), {
        min: 0,
        max: 100,
        step: "any",
      }),
    ),
    h("p.muted.small", "Asking for more opinions reopens the documents that have too few. Their answers are kept."),
    tick("Blind: reviewers do not see each other's answers", "blind", settings.blind),
    tick("One of each: an answer covers a document's certain copies", "distinct", settings.distinct),
  ];
  return ask("Settings of this review", content, {
    action: "Save",
    async run({ criteria, reasons, opinions, share, blind, distinct }) {
      const typed = {
        criteria: criteria.value,
        reasons: reasons.value.split("\n"),
        opinions: opinions.valueAsNumber,
        share: share.valueAsNumber / 100,
        blind: blind.checked,
        distinct: distinct.checked,
      };
      // After a refusal, saving again must not put back the old values of fields that the user left alone.
      const edited = Object.entries(typed).filter(([name, value]) => String(value) !== String(opened[name]));
      await saveSettings(settings, Object.fromEntries(edited));
      location.reload();
    },
  });
}

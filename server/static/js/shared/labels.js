// Showing labels, and changing them with a way back.

import { filterLink } from "./address.js";
import { post } from "./api.js";
import { h, onSubmit } from "./dom.js";
import { attempt, toast } from "./states.js";
import { counted } from "./text.js";

const DONE = { add: ["Added “", "” to"], remove: ["Removed “", "” from"], reject: ["Rejected “", "” for"] };

export const labelChip = (label) => h("a.chip", { href: filterLink("labels", label) }, h("bdi", label));

/** The commonest first. A JSON object loses its order where keys look like numbers. */
export const knownLabels = (status) => Object.entries(status.labels).sort((a, b) => b[1] - a[1]);

/** `verdict` is add, remove or reject. `changed` runs afterwards, and again after an undo. */
export function applyLabel(ids, verdict, label, changed) {
  return attempt(async () => {
    const { number, changed: count } = await post("labels", { ids, [verdict]: [label] });
    const undo = { name: "Undo", run: () => post("labels/undo", { number }).then(changed) };
    const [before, after] = DONE[verdict];
    if (number === null) toast("Nothing needed changing.");
    else toast([before, h("bdi", label), `${after} ${counted(count, "document")}.`], undo);
    await changed();
  });
}

/** A box for a new or known label. */
export function labelForm(status, prompt, action, chosen) {
  const options = knownLabels(status).map(([value]) => h("option", { value }));
  const input = h("input", {
    list: "known-labels",
    placeholder: prompt,
    "aria-label": prompt,
    required: true,
    autocomplete: "off",
  });
  const form = h("form.row.joined", input, h("datalist", { id: "known-labels" }, options), h("button", action));
  return onSubmit(form, () => {
    const label = input.value.trim();
    form.reset();
    if (label) chosen(label);
  });
}

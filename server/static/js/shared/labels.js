// Showing labels, and changing them with a way back.

import { filterLink } from "./address.js";
import { post } from "./api.js";
import { fill, h, onSubmit } from "./dom.js";
import { attempt, toast, toastError } from "./states.js";
import { counted } from "./text.js";

const DONE = { add: ["Added “", "” to"], remove: ["Removed “", "” from"], reject: ["Rejected “", "” for"] };
const underWay = new Map();
let forms = 0;

export const labelChip = (label) => h("a.chip", { href: filterLink("labels", label) }, h("bdi", label));

/** The commonest first. A JSON object loses its order where keys look like numbers. */
export const knownLabels = (status) => Object.entries(status.labels).sort((a, b) => b[1] - a[1]);

const folded = (label) =>
  label
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_-]+/g, " ");

/** The known label that differs from a new one only in case or spacing. */
export const labelLike = (status, label) =>
  Object.hasOwn(status.labels, label) ? null : knownLabels(status).find(([one]) => folded(one) === folded(label))?.[0];

/**
 * `chosen` is ids or a filter, and `verdict` add, remove or reject. Gives whether the server confirmed it.
 * `changed` runs afterwards, also after a failure, since only the reply may have been lost; and after an undo.
 */
export function applyLabel(chosen, verdict, label, changed) {
  // A double click asks twice, and the second reply would take the place of the first one's Undo.
  const key = JSON.stringify([chosen, verdict, label]);
  if (!underWay.has(key))
    underWay.set(
      key,
      store(chosen, verdict, label, changed).finally(() => underWay.delete(key)),
    );
  return underWay.get(key);
}

async function store(chosen, verdict, label, changed) {
  const documents = Array.isArray(chosen) ? { ids: chosen } : { filter: chosen };
  try {
    const { number, changed: count, warnings } = await post("labels", { ...documents, [verdict]: [label] });
    const undo = { name: "Undo", run: () => post("labels/undo", { number }).then(() => changed()) };
    const [before, after] = DONE[verdict];
    if (number === null) toast("Nothing needed changing.");
    else toast([before, h("bdi", label), `${after} ${counted(count, "document")}. `, warnings.join(" ")], undo);
  } catch (error) {
    await Promise.allSettled([changed()]);
    toastError(error);
    return false;
  }
  await attempt(changed);
  return true;
}

/** A box for a new or known label. What was typed stays in it if `chosen` gives false. */
export function labelForm(status, prompt, action, chosen) {
  const list = `labels-${++forms}`;
  const options = h("datalist", { id: list });
  const listKnown = () =>
    fill(
      options,
      knownLabels(status).map(([value]) => h("option", { value })),
    );
  const input = h("input", { list, placeholder: prompt, "aria-label": prompt, required: true, autocomplete: "off" });
  const offer = h("div", { role: "status" });

  async function choose(label) {
    const typed = input.value;
    if (offer.contains(document.activeElement)) input.focus();
    fill(offer);
    if ((await chosen(label)) === false) return;
    if (!Object.hasOwn(status.labels, label)) status.labels = { ...status.labels, [label]: 0 };
    if (input.value === typed) input.value = "";
    listKnown();
  }

  function submit() {
    const label = input.value.trim();
    const known = labelLike(status, label);
    if (!known) return label && choose(label);
    const button = (selector, verb, one) =>
      h(selector, { type: "button", onclick: () => choose(one) }, h("span", `${verb} “`, h("bdi", one), "”"));
    const choices = h("div.row", button("button.primary", "Use", known), button("button", "Make", label));
    fill(offer, h("div.offer.stack", h("p.small", "A label like this exists."), choices));
    choices.firstChild.focus();
  }

  listKnown();
  input.addEventListener("input", () => fill(offer));
  input.addEventListener("keydown", ({ key }) => key === "Escape" && input.blur());
  return onSubmit(h("form.stack.label-form", h("div.row.joined", input, options, h("button", action)), offer), submit);
}

// The controls that give an answer, which screening and deciding conflicts share.

import { $, fill, h, onKeys } from "../shared/dom.js";
import { may } from "../shared/shell.js";

const KEYED_REASONS = 9;

const drafts = new Map();
let owner;

/** What was typed beside the answer. */
function takeRemarks(fits, chosen) {
  const remarks = { note: $("note").value, reason: fits ? "" : (chosen ?? $("reason").value) };
  return Object.fromEntries(Object.entries(remarks).filter(([, text]) => text.trim()));
}

/** What is typed belongs to the document on show. It leaves with that document, and comes back with it. */
export function showRemarksOf(id, stored = {}) {
  if (id === owner) return;
  drafts.set(owner, { note: $("note").value, reason: $("reason").value });
  owner = id;
  const { note, reason } = (id !== undefined && drafts.get(id)) || stored;
  $("note").value = note ?? "";
  $("reason").value = $("reason").hidden ? "" : (reason ?? "");
}

/** `answer(fits, remarks)` gets a function that gives the remarks. */
export function setUpAnswers({ criteria, reasons }, { answer, undo }) {
  const give = (fits, reason) => answer(fits, () => takeRemarks(fits, reason));
  const button = (reason, place) => {
    const key = place < KEYED_REASONS && String(place + 1);
    const shortcut = key && { "aria-keyshortcuts": key };
    const face = [key && h("kbd", { "aria-hidden": true }, key), h("bdi", reason)];
    return h("button.quiet", { onclick: () => give(false, reason), ...shortcut }, face);
  };
  fill($("criteria"), criteria);
  fill($("reasons"), reasons.map(button));
  $("criteria-section").hidden = !criteria;
  $("reasons-section").hidden = !reasons.length || !may("write");
  $("reason").hidden = reasons.length > 0;
  $("yes").onclick = () => give(true);
  $("no").onclick = () => give(false);
  $("skip").onclick = () => give(null);
  $("undo").onclick = undo;
  $("remarks").addEventListener("keydown", ({ key }) => ["Enter", "Escape"].includes(key) && focusDocument());
  const buttons = may("write") ? { y: $("yes"), n: $("no"), u: $("undo"), s: $("skip") } : { s: $("skip") };
  if (may("write")) [...$("reasons").children].slice(0, KEYED_REASONS).forEach((one, at) => (buttons[at + 1] = one));
  const clicks = Object.entries(buttons).map(([key, one]) => [key, () => one.click()]);
  onKeys({ ...Object.fromEntries(clicks), t: () => $("note").focus() });
  focusDocument();
}

/** So that the arrow keys scroll the text. */
export const focusDocument = () => $("current").focus({ preventScroll: true, focusVisible: false });

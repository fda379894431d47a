// Reviewing one label: the document on show, the answers, and the progress beside them.

import { link, parameters, remember } from "../shared/address.js";
import { get } from "../shared/api.js";
import { fullText } from "../shared/documents.js";
import { $, fill, h, onKeys, onSubmit } from "../shared/dom.js";
import { labelChip } from "../shared/labels.js";
import { may } from "../shared/shell.js";
import { empty, load, loading, problem, toastError } from "../shared/states.js";
import { highlighted, number, percent, shown, titleOf } from "../shared/text.js";
import { Queue } from "./queue.js";
import { recallPanel } from "./recall.js";

const ORDERS = ["likely", "uncertain", "random"];
const STREAK = 40;
const LISTED_AHEAD = 5;
const FACTS_SHOWN = 4;
// In a longer text, the passage that a search found may be out of sight.
const LONG_TEXT = 1000;
let queue, onShow, failure;

/** A sample is judged blind: the classifier's opinion would sway the answers that measure it. */
const isBlind = () => queue.order === "random";

function paper(found) {
  const whole = link("document", { id: found.id });
  const facts = Object.entries(found.metadata)
    .filter(([, value]) => shown(value).length <= 80)
    .slice(0, FACTS_SHOWN);
  return h(
    "article.stack",
    h("h2", h("a", { href: whole, target: "_blank", dir: "auto" }, titleOf(found))),
    h(
      "div.row.small.muted",
      !isBlind() && found.score !== null && h("span.badge.busy", `Score ${percent(found.score)}`),
      found.labels.map(labelChip),
      facts.map(([key, value]) => h("span", h("bdi", key), ": ", h("bdi", shown(value)))),
    ),
    found.snippet &&
      found.text.length > LONG_TEXT &&
      h("p.notice", h("span", { dir: "auto" }, "… ", highlighted(found.snippet, found.highlights), " …")),
    fullText(found.text, isBlind() ? [] : found.words),
    found.cut && h("p", h("a", { href: whole, target: "_blank" }, "The text goes on. Open all of it in a new tab.")),
  );
}

function withoutDocument() {
  if (queue.isBusy) return loading();
  if (failure)
    return problem(failure, () => {
      failure = null;
      queue.restart();
    });
  if (!queue.counts.unreviewed) return empty("check", "All done", "Every document has been judged for this label.");
  return empty(
    "review",
    "Only skipped ones are left",
    "",
    h("button", { onclick: () => queue.restart() }, "Go through them"),
  );
}

function streak() {
  const recent = queue.answers.filter(({ fits }) => fits !== null).slice(-STREAK);
  const text = `${recent.filter(({ fits }) => fits).length} of your last ${recent.length} fit.`;
  const bars = recent.map(({ fits }) => h(fits ? "i.fits" : "i"));
  return recent.length > 0 && [h("div.streak", { "aria-hidden": true }, bars), h("p.muted.small", text)];
}

function showProgress() {
  const { accepted, rejected, unreviewed } = queue.counts;
  const figures = Object.entries({ Fit: accepted, "Do not fit": rejected, "Not judged": unreviewed });
  const ahead = isBlind() ? [] : queue.documents.slice(1, 1 + LISTED_AHEAD);
  fill(
    $("counts"),
    figures.map(([name, value]) => h("div", h("dt", name), h("dd", number(value)))),
  );
  fill($("streak"), streak());
  fill(
    $("next"),
    ahead.map((one) => h("li", h("bdi", titleOf(one)), one.score !== null && h("span.muted", percent(one.score)))),
  );
  $("next-section").hidden = !ahead.length;
  $("seed").hidden = !queue.isSeeding;
}

function change() {
  const [found] = queue.documents;
  if (!found || found !== onShow) {
    fill($("current"), found ? paper(found) : withoutDocument()).scrollTop = 0;
    $("said").textContent = found ? `Now showing: ${titleOf(found)}` : "";
  }
  onShow = found;
  if (found) failure = null;
  $("yes").disabled = $("no").disabled = !found;
  $("skip").disabled = !found || isBlind();
  $("undo").disabled = !queue.answers.length;
  if (queue.counts) showProgress();
}

function settle() {
  const sample = isBlind() || !may("write") ? null : () => setOrder("random");
  load($("recall"), async () => recallPanel(await get("recall", { label: queue.label }), sample));
}

function error(found) {
  if (queue.documents.length) toastError(found);
  else failure = found;
}

function setOrder(order) {
  $("order").querySelector(`[value=${order}]`).checked = true;
  remember({ label: queue.label, order: order === ORDERS[0] ? null : order }, { replace: true });
  queue.restart({ order });
}

export function startSession(label) {
  queue = new Queue(label, { change, settle, error });
  $("session").hidden = false;
  $("label").textContent = $("seed").elements.q.value = label;
  $("back").href = link("review");
  $("order").onchange = ({ target }) => setOrder(target.value);
  onSubmit($("seed"), ({ q }) => {
    queue.restart({ seed: q.value });
    $("current").focus();
  });
  for (const [id, fits] of [
    ["yes", true],
    ["no", false],
    ["skip", null],
  ])
    $(id).onclick = () => queue.answer(fits);
  $("undo").onclick = () => queue.undo();
  const keys = may("write") ? { y: "yes", n: "no", u: "undo", s: "skip" } : { s: "skip" };
  onKeys(Object.fromEntries(Object.entries(keys).map(([key, id]) => [key, () => $(id).click()])));
  // An answer that is still on its way would be lost.
  addEventListener("beforeunload", (event) => queue.isStoring && event.preventDefault());
  // So that the arrow keys scroll the text.
  $("current").focus({ preventScroll: true, focusVisible: false });
  setOrder(ORDERS.find((order) => order === parameters().get("order")) ?? ORDERS[0]);
}

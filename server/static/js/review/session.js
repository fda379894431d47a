// Screening for one label: the document on show, the answers, and the progress beside them.

import { link, parameters, remember } from "../shared/address.js";
import { get } from "../shared/api.js";
import { $, fill, h, onSubmit } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { attempt, empty, load, loading, problem, toast, toastError } from "../shared/states.js";
import { counted, number, percent, titleOf } from "../shared/text.js";
import { focusDocument, setUpAnswers, showRemarksOf } from "./controls.js";
import { paper } from "./paper.js";
import { Queue } from "./queue.js";
import { recallPanel } from "./recall.js";
import { offerTarget, stoppingPanel } from "./stopping.js";

const ORDERS = ["likely", "uncertain", "random"];
const STREAK = 40;
const LISTED_AHEAD = 5;
const IDLE_MS = 30 * 60_000;
const NEWS = {
  conflict: "is in conflict: another reviewer answered otherwise. Both answers are kept, under Conflicts.",
  gone: "was deleted meanwhile, so there was nothing to judge.",
  taken: "has gone to another reviewer, or was deleted. You can still answer it.",
};
const PATIENCE_MS = 1500;
let queue, onShow, failure, lastActive;
let storingSince = null;

/** A sample is judged blind: the classifier's opinion would sway the answers that measure it. */
const isBlind = () => queue.order === "random";
const again = (text) => h("button", { onclick: () => queue.restart() }, text);

function withoutDocument() {
  if (queue.isBusy) return loading();
  if (failure)
    return problem(failure, () => {
      failure = null;
      queue.restart();
    });
  const { counts, conflicts, pending, leased } = queue.state;
  if (!counts.unreviewed) return empty("check", "All done", "Every document has been judged for this label.");
  if (queue.answers.some(({ fits }) => fits === null))
    return empty("review", "Only skipped ones are left", "", again("Go through them"));
  const parts = { "in conflict": conflicts, "waiting for another opinion": pending, "with other reviewers": leased };
  const rest = Object.entries(parts).flatMap(([state, count]) => (count ? `${number(count)} ${state}` : []));
  const decide =
    conflicts > 0 &&
    h("a.button", { href: link("review", { label: queue.label, view: "conflicts" }) }, "Decide the conflicts");
  return empty(
    "review",
    "Nothing is left for you",
    `Not yet decided: ${rest.join(", ")}.`,
    again("Look again"),
    decide,
  );
}

function streak() {
  const recent = queue.answers.filter(({ fits }) => fits !== null).slice(-STREAK);
  const text = `${recent.filter(({ fits }) => fits).length} of your last ${recent.length} fit.`;
  const bars = recent.map(({ fits }) => h(fits ? "i.fits" : "i"));
  return recent.length > 0 && [h("div.streak", { "aria-hidden": true }, bars), h("p.muted.small", text)];
}

function showProgress() {
  const { counts, conflicts, pending } = queue.state;
  const figures = { Fit: counts.accepted, "Do not fit": counts.rejected, "Not decided": counts.unreviewed };
  const ahead = isBlind() ? [] : queue.documents.slice(1, 1 + LISTED_AHEAD);
  fill(
    $("counts"),
    Object.entries(figures).map(([name, value]) => h("div", h("dt", name), h("dd", number(value)))),
  );
  fill($("streak"), streak(), pending > 0 && h("p.muted.small", `Waiting for another opinion: ${number(pending)}.`));
  fill(
    $("next"),
    ahead.map((one) => h("li", h("bdi", titleOf(one)), one.score !== null && h("span.muted", percent(one.score)))),
  );
  // A count that rose after an answer would give the other reviewer's answer away.
  fill($("conflict-count"), conflicts > 0 && !queue.state.settings.blind && number(conflicts));
  $("label").textContent = queue.label;
  $("next-section").hidden = !ahead.length;
  $("seed").hidden = !queue.isSeeding;
}

function showSeed() {
  const none = [
    "The search for “",
    h("bdi", queue.seed),
    "” has no hits to judge, so documents come in random order. Try other words.",
  ];
  fill(
    $("seed-text"),
    queue.seedHits ? "Nothing has this label yet, so the first documents come from a search." : none,
  );
}

/** The user may be about to answer another document, so no key but the one that failed does anything. */
function stuckNotice({ answer, isUndo }) {
  const { status } = queue.outbox.failure;
  const [what, key] = isUndo ? ["undo", "U"] : answer.fits ? ["answer “Fits”", "Y"] : ["answer “Does not fit”", "N"];
  const later = queue.outbox.items.length - 1;
  return h(
    "div.notice.error",
    { role: "alert" },
    h(
      "p",
      `Your ${what} on this document is not confirmed. Press ${key} to send it again.`,
      later > 0 && ` It holds up ${counted(later, "later answer")}, which will follow.`,
    ),
    h("button", { onclick: () => queue.outbox.retry() }, "Send again"),
    status >= 400 && status < 500 && h("button", { onclick: () => queue.discard() }, "Drop it"),
  );
}

/** A server that hangs gives no error, so the wait itself is shown. */
function showUnsaved() {
  const waiting = queue.outbox.items.length;
  if (!waiting) [storingSince, $("unsaved").hidden] = [null, true];
  else if (storingSince === null) {
    storingSince = Date.now();
    setTimeout(showUnsaved, PATIENCE_MS + 50);
  } else $("unsaved").hidden = Boolean(queue.stuck) || Date.now() - storingSince < PATIENCE_MS;
  $("unsaved").textContent =
    `${counted(waiting, "answer")} not saved yet. The server is slow to reply; keep this tab open.`;
}

function change() {
  const { stuck } = queue;
  const found = stuck ? stuck.answer.document : queue.documents[0];
  if (!found || found !== onShow) {
    const badge = found && queue.isSeeding && (found.isHit ? "From the search" : "Not from the search");
    fill($("current"), found ? paper(found, { hints: !isBlind(), badge }) : withoutDocument()).scrollTop = 0;
    $("said").textContent = found ? `Now showing: ${titleOf(found)}` : "";
  }
  onShow = found;
  showRemarksOf(found?.id, found?.answer);
  if (found) failure = null;
  fill($("stuck"), stuck && stuckNotice(stuck));
  showUnsaved();
  const fits = stuck && !stuck.isUndo ? stuck.answer.fits : null;
  $("yes").disabled = stuck ? fits !== true : !found;
  $("no").disabled = stuck ? fits !== false : !found;
  $("skip").disabled = Boolean(stuck) || !found || isBlind();
  $("undo").disabled = stuck ? !stuck.isUndo : !queue.canUndo;
  $("reasons").disabled = Boolean(stuck) || !found;
  if (queue.state) showProgress();
  if (found) showSeed();
}

function settle() {
  const { label } = queue;
  const sample = isBlind() || !may("write") ? null : () => setOrder("random");
  load($("recall"), async () => recallPanel(await get("recall", { label }), sample));
  load($("stopping"), async () => stoppingPanel(await get("stopping", { label })));
}

function error(found) {
  if (queue.documents.length || queue.stuck) toastError(found);
  else failure = found;
}

const tell = (event, found) => toast(["“", h("bdi", titleOf(found)), `” ${NEWS[event]}`]);

function setOrder(order) {
  $("order").querySelector(`[value=${order}]`).checked = true;
  remember({ label: queue.label, order: order === ORDERS[0] ? null : order }, { replace: true });
  queue.restart({ order });
}

function answer(fits, remarks) {
  lastActive = Date.now();
  if (queue.stuck) queue.outbox.retry();
  else if (queue.documents.length) queue.answer(fits, remarks());
}

function undo() {
  if (queue.stuck) return queue.outbox.retry();
  queue.undo();
}

/** A long document keeps its lease while it is being read, but a forgotten tab does not. */
function keepLeases(seconds) {
  lastActive = Date.now();
  const renew = () =>
    Date.now() - lastActive < IDLE_MS && !queue.isBusy && queue.hold().catch(() => "It is tried again.");
  setInterval(renew, Math.max(1000, (1000 * seconds) / 4));
  addEventListener("pagehide", () => queue.release());
}

export function startSession(settings, reviewer) {
  queue = new Queue(settings.label, reviewer, { change, settle, error, tell });
  $("seed").elements.q.value = settings.label;
  $("order").onchange = ({ target }) => setOrder(target.value);
  offerTarget(settings, settle);
  onSubmit($("seed"), ({ q }) => {
    queue.restart({ seed: q.value });
    focusDocument();
  });
  setUpAnswers(settings, { answer, undo });
  keepLeases(settings.lease_seconds);
  attempt(() => queue.loadEarlier());
  // Once the tab is closed, an answer that is still on its way is lost.
  addEventListener("beforeunload", (event) => queue.isStoring && event.preventDefault());
  setOrder(ORDERS.find((order) => order === parameters().get("order")) ?? ORDERS[0]);
}

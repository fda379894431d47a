// Review: choosing a label and a view of its review, and training the classifier that suggests labels everywhere else.

import { link, parameters } from "../shared/address.js";
import { get, post } from "../shared/api.js";
import { $, every, fill, h } from "../shared/dom.js";
import { knownLabels, labelForm } from "../shared/labels.js";
import { collectionPage, fetchStatus, instead, may } from "../shared/shell.js";
import { attempt, needsDocuments } from "../shared/states.js";
import { follow, openTask } from "../shared/tasks.js";
import { number, when } from "../shared/text.js";
import { showAnswers } from "./answers.js";
import { startConflicts } from "./conflicts.js";
import { showCopies } from "./copies.js";
import { showRecord } from "./record.js";
import { reviewerName } from "./reviewer.js";
import { startSession } from "./session.js";
import { editSettings } from "./settings.js";

const LABELS_LISTED = 300;
const VIEWS = {
  screen: startSession,
  conflicts: startConflicts,
  copies: (settings) => showCopies(settings),
  record: showRecord,
  answers: showAnswers,
};

async function showClassifier(status) {
  $("suggest").disabled = !status.labelled;
  if (!status.classifier) {
    const first = status.labelled ? "" : " Label a few documents first.";
    return fill(
      $("classifier"),
      `A classifier can learn from your labels and suggest them for all the other documents.${first}`,
    );
  }
  const { created_at, suggesting } = await get("classifier");
  const where = suggesting ? "on each document's page, and as a filter in search" : "on each document's page";
  fill($("classifier"), `The classifier was trained on ${when(created_at)}. Its suggestions are ${where}.`);
  $("suggest").textContent = "Learn from the latest labels";
}

async function watch(task) {
  $("suggest").disabled = true;
  await follow($("suggesting"), task);
  await attempt(async () => showClassifier(await fetchStatus()));
}

async function showChoice(status) {
  // A review that waits for second opinions may have given its label to nothing yet.
  const { reviews } = await get("reviews");
  status.labels = { ...Object.fromEntries(reviews.map(({ label }) => [label, 0])), ...status.labels };
  const item = ([label, count]) =>
    h("li", h("a", { href: link("review", { label }) }, h("bdi", label), h("span.muted.small", number(count))));
  const start = (label) => location.assign(link("review", { label }));
  fill($("new-label"), labelForm(status, may("write") ? "A label, new or old" : "A label", "Start", start));
  fill(
    $("label-list"),
    knownLabels(status)
      .slice(0, LABELS_LISTED)
      .sort(([a], [b]) => a.localeCompare(b))
      .map(item),
  );
  $("suggest").onclick = () => watch(post("classifier", { suggest: true }));
  $("choose").hidden = false;
  const [running] = await Promise.all([openTask((task) => task.kind === "classifier"), showClassifier(status)]);
  if (running) watch(running);
}

async function showReview(label) {
  const view = Object.keys(VIEWS).find((name) => name === parameters().get("view")) ?? "screen";
  const [settings, reviewer] = await Promise.all([
    get(`reviews/${encodeURIComponent(label)}`),
    may("write") ? reviewerName($("reviewer")) : null,
  ]);
  for (const part of every("[data-views]")) part.hidden = !part.dataset.views.includes(view);
  for (const tab of $("views").children) {
    tab.href = link("review", { label, view: tab.dataset.view === "screen" ? null : tab.dataset.view });
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }
  $("label").textContent = settings.label;
  $("back").href = link("review");
  $("settings").onclick = () => editSettings(settings);
  $("session").hidden = false;
  await VIEWS[view](settings, reviewer);
}

collectionPage((status) => {
  const label = parameters().get("label");
  if (!status.documents) return instead(needsDocuments());
  return label ? showReview(label) : showChoice(status);
});

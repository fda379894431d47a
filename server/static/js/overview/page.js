// One collection: where it stands, adding to it, training it and deleting it.

import { collection, link, parameters } from "../shared/address.js";
import { collectionPath, get, post, request } from "../shared/api.js";
import { $, fill, h, icon, onSubmit } from "../shared/dom.js";
import { lossCurves } from "../shared/losses.js";
import { collectionPage, fetchStatus, may } from "../shared/shell.js";
import { attempt, warning } from "../shared/states.js";
import { follow, latestTasks, openTask } from "../shared/tasks.js";
import { counted, number, when, withCode } from "../shared/text.js";
import { acceptUploads } from "../shared/upload/accept.js";
import { skipList } from "../shared/upload/account.js";
import { showImports } from "./imports.js";
import { showTopics } from "./topics.js";

const isTraining = (task) => task.kind === "train";
let model;

function figures(status) {
  const language = new Intl.DisplayNames("en", { type: "language" });
  return Object.entries({
    Documents: number(status.documents),
    Labelled: number(status.labelled),
    Labels: number(Object.keys(status.labels).length),
    Language: /^[a-z]{2,3}$/.test(status.language) && status.documents ? language.of(status.language) : "–",
  }).map(([name, value]) => h("div", h("dt", name), h("dd", value)));
}

function advice({ documents, drift }, model) {
  if (!documents) return "Add documents first. Then train a model on them.";
  if (!model)
    return "Keyword search works already. Training adds search by meaning, topics and the map. It needs no labels.";
  const made = `Model ${model.version} learned from ${counted(model.sample, "document")} on ${when(model.created_at)}.`;
  const since = drift?.new_documents ? ` New since then: ${counted(drift.new_documents, "document")}.` : "";
  return made + since + (drift?.retrain ? " It is time to train again." : "");
}

async function show(status) {
  const [{ models }, { skipped }] = await Promise.all([
    get("models"),
    get("skipped"),
    showImports(refresh),
    showTopics(status),
  ]);
  model = models.find((one) => one.active);
  fill($("figures"), figures(status));
  fill($("skipped"), skipList(skipped, `${number(skipped.length)} skipped in all`));
  fill($("advice"), advice(status, model));
  fill($("curves"), lossCurves(model?.losses));
  Object.assign($("to-models"), { href: `${link("reports")}#models-section`, hidden: !models.length });
  Object.assign($("train-button"), { textContent: model ? "Train again" : "Train", disabled: !status.documents });
  $("train-button").classList.toggle("primary", !model || Boolean(status.drift?.retrain));
}

const refresh = async () => show(await fetchStatus());

function ready({ version }) {
  const next = [h("a", { href: link("search") }, "Search it"), " or ", h("a", { href: link("map") }, "see the map")];
  return h("div.notice.good", { role: "status" }, icon("check"), h("p", `Model ${version} is ready. `, next, "."));
}

async function watchTraining(task) {
  $("train").hidden = $("curves").hidden = true;
  const trained = await follow($("training"), task);
  await attempt(refresh);
  $("train").hidden = $("curves").hidden = false;
  if (trained) fill($("training"), ready(trained));
  const next = await openTask(isTraining).catch(() => null);
  if (next) await watchTraining(next);
}

/** A training may have begun or failed in another tab, or while nobody looked. */
async function catchUp() {
  const [running, [last]] = await Promise.all([openTask(isTraining), latestTasks(isTraining)]);
  if ($("train").hidden) return;
  if (running) watchTraining(running);
  else if (last?.status === "failed" && !(model?.created_at > last.created_at))
    fill($("training"), warning(`The training of ${when(last.created_at)} failed. `, withCode(last.error.message)));
}

function offerTraining() {
  const start = async (options) => (await openTask(isTraining)) ?? post("train", options);
  onSubmit($("train"), ({ preset, holdout }) =>
    watchTraining(start({ preset: preset.value, holdout: Number(holdout.value) })),
  );
  if (!parameters().has("holdout")) return;
  $("train").elements.holdout.value = parameters().get("holdout");
  $("train").querySelector("details").open = true;
}

function offerDeletion() {
  const form = $("delete");
  form.oninput = () => (form.querySelector("button").disabled = form.elements.name.value !== collection);
  onSubmit(form, () => attempt(() => request("DELETE", collectionPath(collection)).then(() => location.assign("/"))));
}

collectionPage(async (status) => {
  fill($("heading"), collection);
  if (may("write")) acceptUploads(() => collection, refresh);
  offerTraining();
  offerDeletion();
  await show(status);
  await catchUp();
  document.addEventListener("visibilitychange", () => document.hidden || attempt(catchUp));
});

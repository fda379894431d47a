// One collection: where it stands, adding to it, training it and deleting it.

import { collection, filterLink, link } from "../shared/address.js";
import { collectionPath, get, post, request } from "../shared/api.js";
import { colourOf } from "../shared/colours.js";
import { $, fill, h, icon, onSubmit } from "../shared/dom.js";
import { lossCurves } from "../shared/losses.js";
import { collectionPage, fetchStatus, may } from "../shared/shell.js";
import { attempt } from "../shared/states.js";
import { follow, openTask } from "../shared/tasks.js";
import { counted, number, when } from "../shared/text.js";
import { acceptUploads, skipList } from "../shared/upload.js";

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

function topicCard({ topic, name, words, documents }) {
  const others = words.slice(name.split(", ").length, 9).join(", ");
  const heading = h(
    "span.row",
    h("i.dot", { "--colour": colourOf(topic) }),
    h("strong", name),
    h("span.muted.small", number(documents)),
  );
  return h("li", h("a", { href: filterLink("_topic", topic) }, heading, h("span.muted.small", others)));
}

async function show(status) {
  const [{ models }, { topics }, { skipped }] = await Promise.all([
    get("models"),
    status.spaces.length ? get("topics") : { topics: [] },
    get("skipped"),
  ]);
  const model = models.find((one) => one.active);
  fill($("figures"), figures(status));
  fill($("skipped"), skipList(skipped, `${number(skipped.length)} skipped in all`));
  fill($("advice"), advice(status, model));
  fill($("curves"), lossCurves(model?.losses));
  fill($("topics"), topics.filter((topic) => topic.documents).map(topicCard));
  $("topics-section").hidden = !topics.length;
  Object.assign($("train-button"), { textContent: model ? "Train again" : "Train", disabled: !status.documents });
  $("train-button").classList.toggle("primary", !model || Boolean(status.drift?.retrain));
}

const refresh = async () => show(await fetchStatus());

async function watchTraining(task) {
  $("train").hidden = $("curves").hidden = true;
  const model = await follow($("training"), task);
  await attempt(refresh);
  $("train").hidden = $("curves").hidden = false;
  if (!model) return;
  const next = [
    " ",
    h("a", { href: link("search") }, "Search it"),
    " or ",
    h("a", { href: link("map") }, "see the map"),
    ".",
  ];
  fill(
    $("training"),
    h("div.notice.good", { role: "status" }, icon("check"), h("p", `Model ${model.version} is ready.`, next)),
  );
}

function offerDeletion() {
  const form = $("delete");
  form.oninput = () => (form.querySelector("button").disabled = form.elements.name.value !== collection);
  onSubmit(form, () => attempt(() => request("DELETE", collectionPath(collection)).then(() => location.assign("/"))));
}

collectionPage(async (status) => {
  fill($("heading"), collection);
  if (may("write")) acceptUploads(() => collection, refresh);
  onSubmit($("train"), ({ preset, holdout }) =>
    watchTraining(post("train", { preset: preset.value, holdout: Number(holdout.value) })),
  );
  offerDeletion();
  const [running] = await Promise.all([openTask((task) => task.kind === "train"), show(status)]);
  if (running) watchTraining(running);
});

// One document: its text, labels, suggestions, metadata and neighbours.

import { filterLink, link, parameters, stash } from "../shared/address.js";
import { documentPath, get, post } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { briefly, markedText } from "../shared/documents.js";
import { $, fill, h, iconButton, onKeys } from "../shared/dom.js";
import { applyLabel, labelForm } from "../shared/labels.js";
import { collectionPage, instead, may } from "../shared/shell.js";
import { attempt, empty, load, toastError } from "../shared/states.js";
import { percent, placesOfSpans, shown, titleOf } from "../shared/text.js";
import { showHeaders } from "./headers.js";
import { offerOriginal } from "./original.js";
import { followHits, followResults, matchesIn } from "./reading.js";
import { showRelatives } from "./relatives.js";
import { offerTangents } from "./tangents.js";
import { earlierVersions } from "./versions.js";

const SIMILAR = 6;
const CLASSIFIED_CHARACTERS = 100_000;
const id = parameters().get("id") ?? "";
let status;

const change = (verdict, label) =>
  applyLabel([id], verdict, label, async () => showLabels(await get(documentPath(id))));

function labelItem(label) {
  const remove = may("write") && iconButton("close", `Remove ${label}`, () => change("remove", label));
  return h("span.chip", h("a", { href: filterLink("labels", label) }, h("bdi", label)), remove);
}

const suggestion = ({ label, score, words }) =>
  h(
    "li.suggestion",
    h("bdi", label),
    h("span.muted", percent(score)),
    may("write") && iconButton("check", `Accept ${label}`, () => change("add", label)),
    may("write") && iconButton("close", `Reject ${label}`, () => change("reject", label)),
    words?.length > 0 && h("p.muted.small", "Because of: ", h("bdi", words.join(", "))),
  );

async function suggestions({ title, text, labels, _review = {} }) {
  const { results } = await post("classify", {
    texts: [{ title, text: text.slice(0, CLASSIFIED_CHARACTERS).toWellFormed() }],
  });
  const open = results[0].labels.filter(({ label }) => !labels.includes(label) && !Object.hasOwn(_review, label));
  return open.length ? h("ul", open.map(suggestion)) : h("p.muted.small", "The classifier has nothing to add.");
}

function showLabels(found) {
  // The button that was pressed is about to go, and the focus would go with it.
  if (document.activeElement.matches("#labels *, #suggested *")) $("labels").focus({ preventScroll: true });
  fill($("labels"), found.labels.length ? found.labels.map(labelItem) : h("p.muted.small", "None yet."));
  const rejected = Object.keys(found._review ?? {}).filter((label) => found._review[label] === "rejected");
  fill($("rejected"), rejected.length > 0 && ["Rejected: ", h("bdi", rejected.join(", "))]).hidden = !rejected.length;
  $("suggested-section").hidden = !status.classifier || !may("read");
  if (!$("suggested-section").hidden) load($("suggested"), () => suggestions(found));
}

function showMetadata(metadata) {
  const isFilterable = (value) => ["string", "number", "boolean"].includes(typeof value) && shown(value).length <= 200;
  const entry = ([key, value]) => [
    h("dt", h("bdi", key)),
    h(
      "dd",
      h(
        isFilterable(value) ? "a" : "span",
        { href: isFilterable(value) && filterLink(`metadata.${key}`, value) },
        h("bdi", shown(value)),
      ),
    ),
  ];
  fill($("metadata"), Object.entries(metadata).map(entry));
  $("metadata-section").hidden = !Object.keys(metadata).length;
}

async function similar() {
  const { hits } = await post("similar", { positive: [{ id }], limit: SIMILAR, fields: ["title", "snippet"] });
  return hits.length ? h("ul.brief", hits.map(briefly)) : h("p.muted.small", "None is like it.");
}

async function deleteDocument(found) {
  const text = [
    h("p", "“", h("bdi", titleOf(found)), "” goes for good, with its labels, notes and earlier versions."),
    found.metadata.attachments &&
      h("label.choice", h("input", { type: "checkbox", name: "attachments", checked: true }), "Its attachments too"),
  ];
  // Unlike a DELETE, this can be repeated when its reply was lost.
  const run = ({ attachments }) => post("deletions", { ids: [id], attachments: Boolean(attachments?.checked) });
  if (await ask("Delete this document?", text, { action: "Delete", isDangerous: true, run }))
    location.replace($("next-result").href || $("back").href || link("search"));
}

/** A hit in the first screen needs no scrolling, which would hide the title. */
function bringIntoView(mark) {
  const { top, bottom } = mark.getBoundingClientRect();
  const isInSight = top > $("bar").getBoundingClientRect().bottom && bottom < 0.7 * innerHeight;
  if (!isInSight) mark.scrollIntoView({ block: "center" });
}

function offerReading(found) {
  const turn = offerOriginal(may("read") ? found : { ...found, _original: null });
  const move = followHits((mark) => {
    turn(Number(mark.parentElement.dataset.page));
    if (!$("text").hidden) bringIntoView(mark);
  });
  const results = attempt(() => followResults(id));
  const open = (name) => results.then(() => $(name).href && location.assign($(name).href));
  $("moves").hidden = $("back").hidden && $("hits").hidden;
  onKeys({
    n: () => move(1),
    p: () => move(-1),
    j: () => open("next-result"),
    k: () => open("previous-result"),
    u: () => open("back"),
    l: () => $("add-label").querySelector("input").focus(),
  });
}

function show(found, spans) {
  document.title = `${titleOf(found)} · nearfold`;
  fill($("title"), titleOf(found));
  fill($("short-title"), titleOf(found));
  fill($("id"), titleOf(found) !== id && id);
  fill($("text"), markedText(found.text, placesOfSpans(found.text, spans)));
  fill(
    $("add-label"),
    labelForm(status, "Add a label", "Add", (label) => change("add", label)),
  );
  showLabels(found);
  showHeaders(found);
  showMetadata(found.metadata);
  showRelatives(found);
  load($("similar"), similar);
  attempt(async () => fill($("versions"), await earlierVersions(id)));
  $("more").href = link("search", { more: id });
  $("delete").onclick = () => deleteDocument(found);
  Object.assign($("to-map"), { href: link("map", { id }), hidden: !status.model });
  if (status.model && may("read")) offerTangents(id);
  if (parameters().has("at")) stash("read", id);
  offerReading(found);
}

/** The text can be read even if its hits cannot be had. */
const spansOrNone = () =>
  matchesIn(id).catch((error) => {
    toastError(error);
    return [];
  });

collectionPage(async (given) => {
  status = given;
  try {
    show(...(await Promise.all([get(documentPath(id)), spansOrNone()])));
  } catch (error) {
    if (error.status !== 404) throw error;
    const search = h("a.button", { href: link("search") }, "Search");
    const missing = empty("document", "No such document", "It may have been deleted or pruned.", search);
    instead(h("div.stack.loose", missing, await earlierVersions(id)));
  }
});

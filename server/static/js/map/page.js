// The map: loading it, its legend, lighting up a search, and selecting.

import { mistake, remarks } from "../shared/remarks.js";
import { fetchReply } from "../shared/searches.js";
import { appliedChips } from "../shared/filters.js";
import { changedState, filterText, inAddress, isByNearness, isRanked, readState } from "../shared/query.js";
import { keep, kept, link, parameters, remember } from "../shared/address.js";
import { get } from "../shared/api.js";
import { $, fill, h, onKeys, onSubmit } from "../shared/dom.js";
import { collectionPage, instead } from "../shared/shell.js";
import { attempt, load, loading, needsDocuments, needsModel, problem } from "../shared/states.js";
import { counted, number } from "../shared/text.js";
import { listen } from "./gestures.js";
import { inside, labelGroups, nearest, pointsOf, topicGroups, typicalFirst, where } from "./points.js";
import { Scene } from "./scene.js";
import { chosenIn, selectionPanel } from "./selection.js";
import { hideTip, showTip } from "./tip.js";

const LIT_HITS = 1000;
const LEGEND_LENGTH = 300;
const REACH = 12;
const REGION = "in the region you chose";
/** The default comes first. */
const SETTINGS = { space: ["map", "lsa"], colour: ["topic", "label"] };

let scene, status, topics;
/** Ids, since indexes change with each load. Null when there are none. */
let [hits, selection] = [null, null];
let [hitsNote, lightings] = ["", 0];

const setting = (name) => SETTINGS[name].find((value) => value === parameters().get(name)) ?? SETTINGS[name][0];
const indexesOf = (ids) => ids && where(scene.points, (index) => ids.has(scene.points.ids[index]));
const relight = () => scene.light(indexesOf(selection?.ids.length > 1 ? new Set(chosenIn(selection)) : hits));

function change(values) {
  const own = Object.fromEntries(["space", "colour", "id"].map((name) => [name, parameters().get(name)]));
  remember({ ...("q" in values ? {} : inAddress(readState())), ...own, ...values }, { replace: true });
}

function showCaption() {
  const { ids, total } = scene.points;
  const size =
    ids.length < total ? `A sample of ${number(ids.length)} of ${number(total)} documents` : counted(total, "document");
  const clear = h("button.quiet", { onclick: () => searchFor("", { filter: {} }) }, "Clear");
  const list = h("a", { href: link("search", inAddress(readState())) }, "List them");
  fill(
    $("caption"),
    hits
      ? [h("span", { role: "status" }, hitsNote), hits.size > 0 && list, clear]
      : [size, h("span.hint", "Near means alike. Scroll to zoom; Shift and drag to select.")],
  );
}

/** It is kept with this step of the history, so that it is there again after a visit to a document. */
function showSelection(chosen) {
  selection = chosen;
  keep({ selection });
  scene.rings.pinned = chosen?.ids.length === 1 ? scene.points.ids.indexOf(chosen.ids[0]) : -1;
  $("selection").hidden = !chosen;
  $("legend").hidden = Boolean(chosen);
  const clear = () => {
    showSelection(null);
    scene.canvas.focus({ preventScroll: true });
  };
  const rescoped = () => {
    keep({ selection });
    relight();
  };
  fill($("selection"), chosen && selectionPanel(chosen, { status, clear, rescoped, openTopic, relabelled: loadMap }));
  relight();
}

/** A region starts with its lit documents. A group starts with all, which is the number that the legend gave. */
function select(indexes, name = REGION, smaller = []) {
  if (!scene.points) return;
  const ids = typicalFirst(scene.points, indexes).map((index) => scene.points.ids[index]);
  const lit = hits && ids.filter((id) => hits.has(id));
  showSelection(ids.length ? { ids, lit, isLitOnly: name === REGION && lit?.length > 0, name, smaller } : null);
}

const focusSelection = () => $("selection").querySelector("h2")?.focus({ preventScroll: true });

function openTopic({ subtopic, name }) {
  return attempt(async () => {
    const { ids } = await get("map", { filter: JSON.stringify({ _subtopic: subtopic }) });
    select(indexesOf(new Set(ids)), name);
    focusSelection();
  });
}

function legendItem(group) {
  const onclick = () => {
    select(group.members, group.name, group.smaller);
    focusSelection();
  };
  const preview = () => scene.light(group.members);
  const content = [
    h("i.dot", { "--colour": group.colour }),
    h("bdi", group.name),
    h("span.muted", number(group.members.length)),
  ];
  const events = { onclick, onpointerenter: preview, onfocus: preview, onpointerleave: relight, onblur: relight };
  return h("li", h("button.quiet", { title: group.name, ...events }, content));
}

function colour(points) {
  const groups = setting("colour") === "label" ? labelGroups(points) : topicGroups(points, topics);
  const rest = groups.length - LEGEND_LENGTH;
  scene.show(points, groups);
  relight();
  fill(
    $("legend"),
    groups.slice(0, LEGEND_LENGTH).map(legendItem),
    rest > 0 && h("li.muted", `and ${number(rest)} smaller ones`),
    !groups.length && h("li.muted", "No document has a label yet. Select a region to give it one."),
  );
}

function loadMap() {
  fill($("map-state"), loading("Loading the map…"));
  return load($("map-state"), async (isCurrent) => {
    const points = pointsOf(await get("map", { space: setting("space") }));
    if (!isCurrent()) return;
    const pinned = scene.points?.ids[scene.rings.pinned];
    scene.rings = { hovered: -1, pinned: points.ids.indexOf(pinned) };
    colour(points);
    showCaption();
  });
}

async function findHits(state) {
  if (isRanked(state)) {
    const limit = isByNearness(state) ? state.top : LIT_HITS;
    const reply = await fetchReply(state, { limit, fields: ["id"] });
    const { hits, total } = reply;
    const isCut = hits.length < total || isByNearness(state);
    const count = isCut ? `The best ${number(hits.length)} hits` : counted(total, "hit");
    return [hits.map(({ id }) => id), count, remarks(reply, state, relightBy)];
  }
  if (!filterText(state.filter)) return [null, ""];
  const { ids, total } = await get("map", { filter: filterText(state.filter) });
  return [ids, `${counted(total, "document")} by the filter`];
}

/** A document may have been deleted since the selection was made. */
function stillThere(earlier) {
  const present = new Set(scene.points.ids);
  const [ids, lit] = [earlier.ids, earlier.lit].map((some) => some && some.filter((id) => present.has(id)));
  return ids.length ? { ...earlier, ids, lit, isLitOnly: earlier.isLitOnly && lit.length > 0 } : null;
}

async function lightHits(earlier = null) {
  const [state, turn] = [readState(), ++lightings];
  load($("applied"), () => appliedChips(state, { topics, go: relightBy }));
  $("boolean").ariaPressed = state.syntax === "boolean";
  // The dots of an earlier search must not pass for the answer to one that failed.
  const failed = (error) => [null, "", error.code === "bad_query" ? mistake(error, state.q) : problem(error)];
  const [ids, note, reading] = await findHits(state).catch(failed);
  if (!scene.points || turn !== lightings) return;
  fill($("remarks"), reading);
  [hits, hitsNote] = [ids && new Set(ids), note];
  showSelection(earlier && stillThere(earlier));
  showCaption();
}

function relightBy(changes) {
  $("q").value = changes.q ?? readState().q;
  change({ ...inAddress(changedState(readState(), changes)), id: null });
  attempt(lightHits);
}

const searchFor = (q, others = {}) => relightBy({ q, more: [], less: [], ...others });

/** A lit dot comes before the faded ones around it. */
function pointAt(place) {
  if (!place || !scene.points) return -1;
  const lit = nearest(scene.points, scene.camera, place, REACH, scene.litIndexes ?? []);
  return lit >= 0 ? lit : nearest(scene.points, scene.camera, place, REACH);
}

function hover(place) {
  const index = pointAt(place);
  if (index === scene.rings.hovered) return;
  scene.rings.hovered = index;
  scene.canvas.classList.toggle("pointing", index >= 0);
  if (index < 0) hideTip();
  else showTip(scene.points.ids[index], place);
  scene.redraw();
}

/** With a mouse the tip has shown what the dot is, so a click opens it. A tap first shows it in the panel. */
function pick(place) {
  const index = pointAt(place);
  if (index >= 0 && index === scene.rings.hovered) {
    change({ id: scene.points.ids[index] });
    keep({ view: scene.camera.view() });
    location.assign(link("document", { id: scene.points.ids[index] }));
  } else if (scene.points) select(index < 0 ? [] : [index], "ringed on the map");
}

function offerSwitches() {
  const changed = {
    colour: () => scene.points && colour(scene.points),
    space: () => {
      scene.camera.fit();
      loadMap();
    },
  };
  for (const name of Object.keys(changed)) {
    $(name).querySelector(`[value=${setting(name)}]`).checked = true;
    $(name).onchange = ({ target }) => {
      change({ [name]: target.value });
      changed[name]();
    };
  }
}

collectionPage(async (found) => {
  status = found;
  if (!status.model) return instead(status.documents ? needsModel("The map") : needsDocuments());
  scene = new Scene($("canvas"));
  $("q").value = readState().q;
  ({ topics } = await get("topics"));
  offerSwitches();
  // The last moment at which this step of the history can be written to is the click that leaves it.
  const keepView = () => keep({ view: scene.camera.view() });
  addEventListener("click", ({ target }) => /** @type {Element} */ (target).closest("a") && keepView(), {
    capture: true,
  });
  listen(scene, {
    hover,
    pick,
    select: (outline) => scene.points && select(inside(scene.points, scene.camera, outline)),
    clear: () => select([]),
  });
  onSubmit($("light"), () => searchFor($("q").value));
  $("boolean").onclick = () =>
    relightBy({ q: $("q").value, syntax: readState().syntax === "boolean" ? "" : "boolean" });
  $("q").addEventListener("input", () => $("q").value || searchFor(""));
  onKeys({ "/": () => $("q").select() });
  const { selection: earlier, view } = kept();
  Object.assign(scene.camera, view);
  await loadMap();
  await attempt(() => lightHits(earlier));
  const pinned = scene.points?.ids.indexOf(parameters().get("id")) ?? -1;
  if (pinned >= 0 && !earlier) select([pinned], "ringed on the map");
});

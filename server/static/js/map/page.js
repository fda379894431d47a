// The map: loading it, its legend, lighting up a search, and selecting.

import { isRanked, filterText, inAddress, rank, readState } from "../search/state.js";
import { link, parameters, remember } from "../shared/address.js";
import { get } from "../shared/api.js";
import { $, fill, h, onKeys, onSubmit } from "../shared/dom.js";
import { collectionPage, instead } from "../shared/shell.js";
import { attempt, load, loading, needsDocuments, needsModel } from "../shared/states.js";
import { counted, number } from "../shared/text.js";
import { listen } from "./gestures.js";
import { inside, labelGroups, nearest, pointsOf, topicGroups, typicalFirst, where } from "./points.js";
import { Scene } from "./scene.js";
import { selectionPanel } from "./selection.js";
import { hideTip, showTip } from "./tip.js";

const LIT_HITS = 100;
const LEGEND_LENGTH = 300;
const REACH = 12;
/** The default comes first. */
const SETTINGS = { space: ["map", "lsa"], colour: ["topic", "label"] };

let scene, status, topics;
/** Ids, since indexes change with each load. Null when there are none. */
let [hits, selected] = [null, null];
let hitsNote = "";

const setting = (name) => SETTINGS[name].find((value) => value === parameters().get(name)) ?? SETTINGS[name][0];
const indexesOf = (ids) => ids && where(scene.points, (index) => ids.has(scene.points.ids[index]));
const relight = () => scene.light(indexesOf(selected ?? hits));

function change(values) {
  const own = Object.fromEntries(["space", "colour", "id"].map((name) => [name, parameters().get(name)]));
  remember({ ...inAddress(readState()), ...own, ...values }, { replace: true });
}

function showCaption() {
  const { ids, total } = scene.points;
  const size =
    ids.length < total ? `A sample of ${number(ids.length)} of ${number(total)} documents` : counted(total, "document");
  const clear = h("button.quiet", { onclick: () => searchFor("") }, "Clear");
  const list = h("a", { href: link("search", inAddress(readState())) }, "List them");
  fill(
    $("caption"),
    hits
      ? [h("span", { role: "status" }, hitsNote), hits.size > 0 && list, clear]
      : [size, h("span.hint", "Near means alike. Scroll to zoom; Shift and drag to select.")],
  );
}

function select(indexes, name = "in the region you chose") {
  if (!scene.points) return;
  const ids = typicalFirst(scene.points, indexes).map((index) => scene.points.ids[index]);
  selected = ids.length > 1 ? new Set(ids) : null;
  scene.rings.pinned = ids.length === 1 ? indexes[0] : -1;
  $("selection").hidden = !ids.length;
  $("legend").hidden = ids.length > 0;
  const clear = () => {
    select([]);
    scene.canvas.focus({ preventScroll: true });
  };
  fill($("selection"), ids.length > 0 && selectionPanel(ids, name, { status, clear, relabelled: loadMap }));
  relight();
}

function legendItem(group) {
  const onclick = () => {
    select(group.members, group.name);
    $("selection").querySelector("h2").focus({ preventScroll: true });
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
    const reply = await rank(state, { limit: LIT_HITS, fields: ["id"] });
    const some =
      reply.hits.length < reply.total ? `The best ${number(reply.hits.length)} hits` : counted(reply.total, "hit");
    return [reply.hits.map(({ id }) => id), some];
  }
  if (!filterText(state.filter)) return [null, ""];
  const { ids, total } = await get("map", { filter: filterText(state.filter) });
  return [ids, `${counted(total, "document")} by the filter`];
}

async function lightHits() {
  const asked = parameters().get("q");
  const [ids, note] = await findHits(readState());
  if (!scene.points || asked !== parameters().get("q")) return;
  [hits, hitsNote] = [ids && new Set(ids), note];
  select([]);
  showCaption();
}

function searchFor(q) {
  $("q").value = q;
  change({ q, more: null, less: null, id: null, ...(q ? {} : { filter: null }) });
  attempt(lightHits);
}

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
  if (!status.spaces.length) return instead(status.documents ? needsModel("The map") : needsDocuments());
  scene = new Scene($("canvas"));
  $("q").value = readState().q;
  ({ topics } = await get("topics"));
  offerSwitches();
  listen(scene, {
    hover,
    pick,
    select: (outline) => scene.points && select(inside(scene.points, scene.camera, outline)),
    clear: () => select([]),
  });
  onSubmit($("light"), () => searchFor($("q").value));
  $("q").oninput = () => $("q").value || searchFor("");
  onKeys({ "/": () => $("q").select() });
  await loadMap();
  await attempt(lightHits);
  const pinned = scene.points?.ids.indexOf(parameters().get("id")) ?? -1;
  if (pinned >= 0) select([pinned], "ringed on the map");
});

// Search: each change goes into the URL, and the page is drawn from there.

import { link, remember, stash, stashed } from "../shared/address.js";
import { get, outcome } from "../shared/api.js";
import { $, closeMenus, fill, h, onKeys, onSubmit, refill } from "../shared/dom.js";
import { collectionPage, fetchStatus, instead, may } from "../shared/shell.js";
import { load, needsDocuments } from "../shared/states.js";
import { nameTheMatches, offerActions } from "./actions.js";
import { forgetAnswers } from "../shared/searches.js";
import { facetList } from "./facets.js";
import { noteFields, sortOptions, timeField } from "./fields.js";
import { appliedChips } from "../shared/filters.js";
import { Marks } from "./marks.js";
import { mistake } from "../shared/remarks.js";
import { columns, fetchReplies, pager, tally } from "./results.js";
import { saveSearch, showSaved } from "./saved.js";
import { changedState, filterText, inAddress, isRanked, modeName, readState } from "../shared/query.js";
import { timeline } from "./timeline.js";

const TYPING_PAUSE_MS = 150;
const PLACEHOLDERS = ["Describe what you are looking for", "(gas OR power) w/5 contract* NOT draft"];
const context = { marks: new Marks(), go, changed, status: null, topics: [] };
let typing;
// One query, however many keystrokes it took, is one step of the browser's history.
let isMidQuery = false;

function go(changes, { typed = false } = {}) {
  clearTimeout(typing);
  const state = changedState(readState(), { q: $("q").value, ...changes });
  remember(inAddress(state), { replace: isMidQuery && "q" in changes && !("page" in changes) });
  isMidQuery = typed;
  return show();
}

/** After a write. Labels may have come or gone with it. */
async function changed(changes = {}) {
  forgetAnswers();
  Object.assign(context.status, await fetchStatus());
  await go({ page: readState().page, ...changes });
}

function showControls(state) {
  const hasChoice = context.status.modes.length > 1;
  const isBoolean = state.syntax === "boolean";
  if ($("q").value !== state.q) $("q").value = state.q;
  $("q").placeholder = PLACEHOLDERS[Number(isBoolean)];
  $("boolean").ariaPressed = isBoolean;
  $("grammar").hidden = !isBoolean;
  $("mode").value = hasChoice ? state.mode : "keyword";
  $("beside").value = state.beside;
  $("group").value = state.group;
  $("beside-choice").hidden = $("mode-choice").hidden = !hasChoice;
  $("to-map").hidden = !context.status.model;
  $("to-map").href = link("map", inAddress({ ...state, page: 1, beside: "", sort: "", group: "" }));
  $("to-produce").href = link("produce");
  $("to-terms").href = link("terms", { filter: filterText(state.filter) });
  $("content").classList.toggle("comparing", Boolean(state.beside) && isRanked(state));
  context.marks.follow(state.q.trim());
  nameTheMatches(state);
}

/** The timeline's room is made together with the hits, so that they never move under the pointer. */
function showAround(state, replies) {
  noteFields(replies[0].hits);
  refill($("tally"), tally(replies[0], state, go));
  fill($("sort"), sortOptions(state.sort, isRanked(state) ? "Best first" : "As added"));
  fill($("pages"), pager(replies, state, go));
  $("timeline").hidden = !timeField();
  if (timeField()) load($("timeline"), () => timeline(state, timeField(), go));
  load($("facets"), () => facetList(state, context));
}

function show() {
  const state = readState();
  showControls(state);
  load($("applied"), () => appliedChips(state, context));
  return load($("results"), async (isCurrent) => {
    fill($("pages"));
    const [replies, error] = await outcome(fetchReplies(state));
    if (!isCurrent()) return null;
    $("q").ariaInvalid = error?.code === "bad_query";
    if (replies) {
      showAround(state, replies);
      return columns(replies, state, context);
    }
    fill($("tally"));
    load($("timeline"), async () => null);
    if (error.code === "bad_query" && state.syntax === "boolean") return mistake(error, state.q);
    throw error;
  });
}

function offerChoices({ modes }) {
  const options = () => modes.map((value) => h("option", { value }, modeName(value)));
  fill($("mode"), options());
  fill($("beside"), h("option", { value: "" }, "Nothing"), options());
  fill($("sort"), sortOptions(readState().sort, "Best first"));
  for (const name of ["mode", "beside", "sort", "group"]) $(name).onchange = () => go({ [name]: $(name).value });
  $("boolean").onclick = () => go({ syntax: readState().syntax === "boolean" ? "" : "boolean" });
  $("save").onclick = () => saveSearch({ ...readState(), q: $("q").value }, go);
}

const hitLinks = () => [...$("results").querySelectorAll(".hit h3 a")];

function focusHit(step) {
  const links = hitLinks();
  const now = links.findIndex((one) => one.closest(".hit").contains(document.activeElement));
  (links[now + step] ?? links[now] ?? $("results")).focus();
}

function listen() {
  function searchAgain() {
    const [state, q] = [readState(), $("q").value];
    return go({ q, ...(q.trim() === state.q.trim() ? context.marks.take(state) : {}) });
  }
  onSubmit($("query"), searchAgain);
  $("again").onclick = () => {
    searchAgain();
    $("results").focus({ preventScroll: true });
    scrollTo(0, 0);
  };
  $("unmark").onclick = () => {
    context.marks.clear();
    $("results").focus({ preventScroll: true });
  };
  $("q").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => go({ q: $("q").value }, { typed: true }), TYPING_PAUSE_MS);
  };
  $("q").addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" || event.isComposing) return;
    event.preventDefault();
    focusHit(1);
  });
  $("to-hits").onclick = () => focusHit(1);
  addEventListener("popstate", () => {
    clearTimeout(typing);
    isMidQuery = false;
    show();
  });
  onKeys({ "/": () => $("q").select(), j: () => focusHit(1), k: () => focusHit(-1) });
  const wide = matchMedia("(min-width: 56rem)");
  wide.addEventListener("change", () => ($("filters").open = wide.matches));
  $("filters").open = wide.matches;
}

/** Coming back from a document, the reader goes on from its hit. */
function returnToHit() {
  const id = stashed("read");
  stash("read", null);
  if (document.activeElement !== $("q") || !$("q").value)
    hitLinks()
      .find((one) => one.dataset.key === `hit ${id}`)
      ?.focus();
}

collectionPage(async (status) => {
  if (!status.documents) return instead(needsDocuments());
  context.status = status;
  offerChoices(status);
  offerActions(context);
  closeMenus();
  const state = readState();
  showControls(state);
  listen();
  if (!isRanked(state)) $("q").focus();
  if (may("read")) showSaved(go);
  if (may("read") && status.model) context.topics = (await get("topics")).topics;
  // Whatever was typed meanwhile must not be overwritten from the address.
  await ($("q").value === readState().q ? show() : go({ q: $("q").value }, { typed: true }));
  returnToHit();
});

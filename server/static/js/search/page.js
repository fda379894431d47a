// Search: each change goes into the URL, and the page is drawn from there.

import { link, remember } from "../shared/address.js";
import { exportDocuments, get } from "../shared/api.js";
import { $, fill, h, onKeys, onSubmit } from "../shared/dom.js";
import { collectionPage, instead } from "../shared/shell.js";
import { attempt, load, needsDocuments } from "../shared/states.js";
import { facetList } from "./facets.js";
import { appliedChips } from "./filters.js";
import { Marks } from "./marks.js";
import { columns, fetchReplies, pager } from "./results.js";
import { inAddress, isRanked, MODES, question, readState } from "./state.js";

const TYPING_PAUSE_MS = 250;
const context = { marks: new Marks(), go, status: null, topics: [] };
let typing;
// One query, however many keystrokes it took, is one step of the browser's history.
let isMidQuery = false;

function go(changes, { typed = false } = {}) {
  clearTimeout(typing);
  const state = { ...readState(), q: $("q").value, page: 1, ...changes };
  remember(inAddress(state), { replace: isMidQuery && "q" in changes && !("page" in changes) });
  isMidQuery = typed;
  show();
}

function showControls(state) {
  const isTrained = context.status.spaces.length > 0;
  if ($("q").value !== state.q) $("q").value = state.q;
  $("mode").value = isTrained ? state.mode : "keyword";
  $("beside").value = state.beside;
  $("beside-choice").hidden = !isTrained;
  $("to-map").hidden = !isTrained;
  $("to-map").href = link("map", inAddress({ ...state, page: 1, beside: "" }));
  $("content").classList.toggle("comparing", Boolean(state.beside) && isRanked(state));
}

function show() {
  const state = readState();
  showControls(state);
  load($("applied"), () => appliedChips(state, context));
  load($("results"), async (isCurrent) => {
    fill($("pages"));
    const replies = await fetchReplies(state);
    if (!isCurrent()) return null;
    fill($("pages"), pager(replies, state, go));
    load($("facets"), () => facetList(state, replies[0].hits, context));
    return columns(replies, state, context);
  });
}

function offerModes({ spaces }) {
  const isOffered = (mode) => mode === "keyword" || spaces.includes(mode) || (mode === "hybrid" && spaces.length);
  const options = () =>
    Object.keys(MODES)
      .filter(isOffered)
      .map((value) => h("option", { value }, MODES[value]));
  fill($("mode"), options()).onchange = () => go({ mode: $("mode").value });
  fill($("beside"), h("option", { value: "" }, "Nothing"), options()).onchange = () =>
    go({ beside: $("beside").value });
}

function offerExport() {
  const menu = document.querySelector(".menu");
  for (const button of menu.querySelectorAll("[data-export]")) {
    button.onclick = () => attempt(() => exportDocuments({ ...question(readState()), format: button.dataset.export }));
  }
  addEventListener("click", ({ target }) => target.closest(".menu summary") || (menu.open = false));
  menu.onkeydown = ({ key }) => key === "Escape" && (menu.open = false);
}

function listen() {
  const searchAgain = () => go({ q: $("q").value, ...context.marks.take(readState()) });
  onSubmit($("query"), searchAgain);
  $("again").onclick = () => {
    searchAgain();
    $("main").focus();
    scrollTo(0, 0);
  };
  $("q").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => go({ q: $("q").value }, { typed: true }), TYPING_PAUSE_MS);
  };
  addEventListener("popstate", () => {
    clearTimeout(typing);
    isMidQuery = false;
    show();
  });
  onKeys({ "/": () => $("q").select() });
  const wide = matchMedia("(min-width: 56rem)");
  wide.onchange = () => ($("filters").open = wide.matches);
  $("filters").open = wide.matches;
}

collectionPage(async (status) => {
  if (!status.documents) return instead(needsDocuments());
  context.status = status;
  offerModes(status);
  offerExport();
  listen();
  const state = readState();
  showControls(state);
  if (!isRanked(state)) $("q").focus();
  if (status.spaces.length) context.topics = (await get("topics")).topics;
  show();
});

// The hits of one mode, or of two side by side, and their pages.

import { link } from "../shared/address.js";
import { get } from "../shared/api.js";
import { $, h } from "../shared/dom.js";
import { empty, notice } from "../shared/states.js";
import { counted, number, withCode } from "../shared/text.js";
import { hitItem } from "./hits.js";
import { filterText, inAddress, isRanked, MODES, rank } from "./state.js";

const PAGE_SIZE = 10;
// The API ranks no deeper than this.
const WINDOW = 10_000;

const offsetOf = (state) => (state.page - 1) * PAGE_SIZE;

/** A reply for each mode that is shown. */
export async function fetchReplies(state) {
  const page = { limit: PAGE_SIZE, offset: offsetOf(state) };
  if (!isRanked(state)) {
    const reply = await get("documents", { ...page, filter: filterText(state.filter) });
    return [{ ...reply, hits: reply.documents }];
  }
  const modes = state.beside ? [state.mode, state.beside] : [state.mode];
  return Promise.all(modes.map((mode) => rank({ ...state, mode }, { ...page, explain: true })));
}

function tally(reply) {
  if (!reply.mode) return counted(reply.total, "document");
  if (!["hybrid", "keyword"].includes(reply.mode)) return `${counted(reply.total, "document")}, nearest first`;
  return `${reply.total_exact ? "" : "About "}${counted(reply.total, "hit")}`;
}

function remarks(reply, state, go) {
  const better = reply.did_you_mean;
  const unknown = reply.unknown_terms ?? [];
  return [
    (better || unknown.length > 0) &&
      notice(
        unknown.length > 0 && ["Left out as unknown: ", h("bdi", unknown.slice(0, 20).join(", ")), ". "],
        better && ["Did you mean ", stateLink({ ...state, q: better, page: 1 }, go, {}, h("strong", better)), "?"],
      ),
    reply.warnings.map((warning) => notice(withCode(warning))),
  ];
}

function nothingFound(state, go) {
  if (state.page > 1) return empty("search", "No more hits", "The list ends before this page.");
  if (!filterText(state.filter)) return empty("search", "Nothing found", "Try other words, or fewer quotes.");
  const clear = h("button", { onclick: () => go({ filter: {} }) }, "Remove the filters");
  return empty("filter", "Nothing found", "No document passes the filters and matches.", clear);
}

function column(reply, other, state, { marks, go }) {
  const item = (hit, index) => {
    const there = other?.hits.findIndex(({ id }) => id === hit.id) ?? -1;
    const elsewhere = there >= 0 && `no. ${offsetOf(state) + there + 1} in the other`;
    return hitItem(hit, { q: state.q, marks, place: other && offsetOf(state) + index + 1, elsewhere });
  };
  return h(
    "section.stack",
    h(
      "div.row",
      h(other ? "h2" : "h2.unseen", other ? MODES[reply.mode] : "Hits"),
      h("p.muted.small", { role: "status" }, tally(reply)),
    ),
    remarks(reply, state, go),
    reply.hits.length ? h("ol.hits.card", reply.hits.map(item)) : nothingFound(state, go),
  );
}

export const columns = (replies, state, actions) =>
  replies.map((reply, side) => column(reply, replies[1 - side], state, actions));

/** A real link, so that it opens in a new tab too, which a plain click follows without a reload. */
function stateLink(state, go, attributes, text) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(state);
    $("main").focus();
    scrollTo(0, 0);
  }
  return h("a", { href: link("search", inAddress(state)), onclick, ...attributes }, text);
}

export function pager(replies, state, go) {
  const total = Math.max(...replies.map((reply) => reply.total));
  const last = Math.ceil((isRanked(state) ? Math.min(total, WINDOW) : total) / PAGE_SIZE);
  if (last <= 1 && state.page === 1) return null;
  const to = (page, text) => stateLink({ ...state, page }, go, { class: "button" }, text);
  return [
    state.page > 1 && to(Math.max(1, Math.min(state.page - 1, last)), "Previous"),
    state.page <= last && h("span.muted", `Page ${number(state.page)} of ${number(last)}`),
    state.page < last && to(state.page + 1, "Next"),
  ];
}

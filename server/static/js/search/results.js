// The hits of one mode, or of two side by side, how the query was read, and the pages.

import { h } from "../shared/dom.js";
import { remarks } from "../shared/remarks.js";
import { may } from "../shared/shell.js";
import { empty } from "../shared/states.js";
import { counted, number } from "../shared/text.js";
import { fetchReply } from "../shared/searches.js";
import { chosenValues, reversedRange } from "../shared/filters.js";
import { hitItem } from "./hits.js";
import { passageFold } from "./passages.js";
import { hitLink, PAGE_SIZE, stateLink } from "../shared/links.js";
import { filterText, hasExamples, isByNearness, isRanked, modeName, WINDOW } from "../shared/query.js";

const GROUPS = { _thread: "thread", _family: "family", _copies: "set of copies" };
const TOPS = [25, 100, 500, 2000];

const offsetOf = (state) => (state.page - 1) * PAGE_SIZE;

/** A reply for each mode that is shown. */
export function fetchReplies(state) {
  const modes = state.beside && isRanked(state) ? [state.mode, state.beside] : [state.mode];
  const page = { limit: PAGE_SIZE, offset: offsetOf(state), explain: true };
  if ("_undecided" in state.filter) page.fields = ["title", "snippet", "highlights", "labels", "metadata", "suggested"];
  return Promise.all(modes.map((mode) => fetchReply({ ...state, mode }, page)));
}

export function tally(reply, state, go) {
  if (!isByNearness(state)) {
    const noun = state.group ? "row" : reply.mode ? "hit" : "document";
    return counted(reply.total, noun) + (GROUPS[state.group] ? `, one for each ${GROUPS[state.group]}` : "");
  }
  const option = (value) => h("option", { value, selected: value === state.top }, number(value));
  const onchange = ({ target }) => go({ top: Number(target.value) });
  const sizes = [...new Set([...TOPS, state.top])].sort((a, b) => a - b);
  const size = h("select", { "aria-label": "How many of the nearest", "data-key": "top", onchange }, sizes.map(option));
  return ["The nearest ", size, reply.total < state.top && h("span.muted", ` ${counted(reply.total, "row")}`)];
}

function nothingFound(state, go) {
  if (state.page > 1) return empty("search", "No more hits", "The list ends before this page.");
  if (!filterText(state.filter)) return empty("search", "Nothing found", "Try other words, or fewer quotes.");
  const clear = h("button", { onclick: () => go({ filter: {} }) }, "Remove the filters");
  const reversed = Object.entries(state.filter).map((entry) => reversedRange(...entry));
  return empty(
    "filter",
    "Nothing found",
    reversed.find(Boolean) ?? "No document passes the filters and matches.",
    clear,
  );
}

function column(reply, other, state, { marks, go, changed }) {
  const isQuestion = Boolean(state.q.trim()) && !reply.parsed && !hasExamples(state);
  const suggested = may("write") ? chosenValues(state.filter, "_undecided") : [];
  const item = (hit, index) => {
    const at = offsetOf(state) + index + 1;
    const there = other?.hits.findIndex(({ id }) => id === hit.id) ?? -1;
    const badges = [
      isQuestion && !hit.explain.matched_terms.length && !hit.matched_fields && "Found by meaning",
      hit.group_size > 1 && `${number(hit.group_size - 1)} more in its ${GROUPS[state.group] ?? "group"}`,
      there >= 0 && `no. ${offsetOf(state) + there + 1} in the other`,
    ];
    const href = hitLink(hit.id, other ? { ...state, mode: reply.mode } : state, at);
    return hitItem(hit, { href, marks, place: other && at, badges, suggested, changed });
  };
  return h(
    "section.stack",
    h(other ? "h2" : "h2.unseen", other ? modeName(reply.mode) : "Hits"),
    remarks(reply, state, go),
    isQuestion && !other && reply.hits.length > 0 && passageFold(state),
    reply.hits.length ? h("ol.hits.card", reply.hits.map(item)) : nothingFound(state, go),
  );
}

export const columns = (replies, state, actions) =>
  replies.map((reply, side) => column(reply, replies[1 - side], state, actions));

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

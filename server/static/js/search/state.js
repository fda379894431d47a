// A search as the URL holds it, and as the API takes it.

import { parameters } from "../shared/address.js";
import { parseJson, post } from "../shared/api.js";

export const MODES = {
  hybrid: "Words and meaning",
  keyword: "Words only",
  detail: "Meaning only",
  topic: "Topic (autoencoder)",
  lsa: "Topic (LSA)",
  hash: "Hash code",
};

export const isObject = (value) => value?.constructor === Object;

function readFilter(text) {
  try {
    const filter = parseJson(text || "{}");
    if (isObject(filter)) return filter;
  } catch {
    // Reported below, like any other text that is no filter.
  }
  throw new Error("The filter in this address is damaged. Choose Search above to start again.");
}

export function readState() {
  const given = parameters();
  return {
    q: given.get("q") ?? "",
    mode: given.get("mode") || "hybrid",
    beside: given.get("beside") ?? "",
    filter: readFilter(given.get("filter")),
    more: given.getAll("more"),
    less: given.getAll("less"),
    page: Math.max(1, Number.parseInt(given.get("page")) || 1),
  };
}

export const filterText = (filter) => (Object.keys(filter).length ? JSON.stringify(filter) : null);

/** Defaults are left out, to keep addresses short. */
export const inAddress = (state) => ({
  ...state,
  mode: state.mode === "hybrid" ? null : state.mode,
  filter: filterText(state.filter),
  page: state.page > 1 ? state.page : null,
});

/** Otherwise there is nothing to rank by, and the documents are only listed. */
export const isRanked = ({ q, more }) => Boolean(q.trim() || more.length);

/** Beside marked hits, the query counts as one more example. */
export function question(state) {
  const { q, mode, filter, more, less } = state;
  if (!isRanked(state)) return { filter };
  if (!more.length && !less.length) return { q, mode, filter };
  const examples = (ids) => ids.map((id) => ({ id }));
  return { q, positive: examples(more), negative: examples(less), mode, filter };
}

export function rank(state, extras) {
  const asked = { ...question(state), ...extras };
  return post(asked.positive ? "similar" : "search", asked);
}

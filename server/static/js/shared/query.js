// A search as the URL holds it.

import { parameters } from "./address.js";
import { parseJson } from "./api.js";
import { capitalised } from "./text.js";

const MODES = new Map([
  ["hybrid", "Words and meaning"],
  ["keyword", "Words only"],
  ["detail", "Meaning only"],
  ["pretrained", "Meaning (pretrained)"],
  ["topic", "Topic (autoencoder)"],
  ["lsa", "Topic (LSA)"],
  ["hash", "Hash code"],
]);
const DEFAULTS = { mode: "hybrid", page: 1, top: 100 };
/** The API ranks no deeper than this. */
export const WINDOW = 10_000;

export const modeName = (mode) => MODES.get(mode) ?? capitalised(mode);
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

/** `syntax` is `boolean`, `plain` or empty. With `exact` 1 no typo is forgiven, and with 0 all are. */
export function readState(given = parameters()) {
  const texts = ["q", "syntax", "exact", "beside", "sort", "group"].map((name) => [name, given.get(name) ?? ""]);
  const count = (name) => Math.max(1, Number.parseInt(given.get(name)) || DEFAULTS[name]);
  return {
    ...Object.fromEntries(texts),
    mode: given.get("mode") || DEFAULTS.mode,
    filter: readFilter(given.get("filter")),
    more: given.getAll("more"),
    less: given.getAll("less"),
    top: Math.min(count("top"), WINDOW),
    page: count("page"),
  };
}

export const filterText = (filter) => (Object.keys(filter).length ? JSON.stringify(filter) : null);

/** Defaults are left out, to keep addresses short. */
export const inAddress = (state) => ({
  ...Object.fromEntries(Object.entries(state).filter(([name, value]) => value !== DEFAULTS[name])),
  filter: filterText(state.filter),
});

/** The search after some changes. What belonged to the old words goes with them. */
export function changedState(before, changes) {
  const { q = before.q } = changes;
  // Examples steered the old query, and would drown a new one.
  const fresh = q.trim() === before.q.trim() ? {} : { more: [], less: [], exact: "" };
  const syntax = q !== before.q && before.syntax === "plain" ? "" : before.syntax;
  return { ...before, syntax, page: 1, ...fresh, ...changes };
}

/** Otherwise there is nothing to rank by, and the documents are only listed. */
export const isRanked = ({ q, more }) => Boolean(q.trim() || more.length);

export const hasExamples = (state) => isRanked(state) && state.more.length + state.less.length > 0;

/** Examples and codes put nearly every document in some order. Then the hits are the `top` nearest. */
export const isByNearness = (state) =>
  hasExamples(state) || (isRanked(state) && state.syntax !== "boolean" && !["hybrid", "keyword"].includes(state.mode));

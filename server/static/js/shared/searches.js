// A search as the API takes it. Pages, counts, exports and changes all come through here, so they agree.

import { get, post } from "./api.js";
import { may } from "./shell.js";
import { number } from "./text.js";
import { filterText, hasExamples, isByNearness, isRanked, WINDOW } from "./query.js";

const SYNTAXES = { boolean: "boolean", plain: true };
const EVERY_DOCUMENT = { id: { $exists: true } };
const FRESH_MS = 2000;
const recent = new Map();

const rank = (asked) => post(asked.positive ? "similar" : "search", asked);

/** The hits, the filters and the timeline each need the same first answer at the same moment. */
function shared(asked) {
  const key = JSON.stringify(asked);
  if (!recent.has(key)) {
    const forget = () => recent.delete(key);
    recent.set(key, rank(asked));
    recent.get(key).then(() => setTimeout(forget, FRESH_MS), forget);
  }
  return recent.get(key);
}

/** After a write, no earlier answer holds. */
export const forgetAnswers = () => recent.clear();

/** The query's words that no document has. */
async function unknownWords(state) {
  if (!state.q.trim() || state.syntax === "boolean" || hasExamples(state)) return [];
  return (await shared({ q: state.q, syntax: SYNTAXES[state.syntax], mode: "keyword", limit: 0 })).unknown_terms;
}

/** Typos are forgiven only if a word is unknown, or a search for "honey" would also count and export "money". */
const isForgiving = async (state) => state.exact === "0" || (!state.exact && (await unknownWords(state)).length > 0);

/** A search by examples forgives nothing, so it is given the words that the forgiven search found. */
async function meantWords(state) {
  const plain = { ...state, more: [], less: [] };
  if (!(await isForgiving(plain))) return state.q;
  const { hits } = await shared({ ...(await question(plain)), mode: "keyword", filter: {}, limit: 3, explain: true });
  return [...new Set([state.q, ...hits.flatMap(({ explain }) => explain.matched_terms)])].join(" ");
}

export async function question(state) {
  const { q, mode, filter, more, less } = state;
  if (!isRanked(state)) return { filter };
  const asked = { q, mode, filter, syntax: SYNTAXES[state.syntax] };
  const examples = (ids) => ids.map((id) => ({ id }));
  if (hasExamples(state))
    return { ...asked, q: await meantWords(state), positive: examples(more), negative: examples(less) };
  return (await isForgiving(state)) ? { ...asked, typos: true, prefix: true } : asked;
}

async function bestIds(state, limit) {
  const { hits, total } = await shared({ ...(await question(state)), limit, fields: ["id"] });
  return { ids: hits.map(({ id }) => id), total };
}

const among = (ids) => ({ id: { $in: ids } });

/** A page of hits, or of documents where nothing ranks them. */
export async function fetchHits(state, { offset = 0, limit = 0, facets = undefined, ...shown }) {
  const wanted = { offset, limit, facets, sort: state.sort ? [state.sort] : null, group_by: state.group || null };
  if (!isRanked(state) && may("read")) {
    const reply = await get("documents", { ...wanted, filter: filterText(state.filter) });
    return { ...reply, hits: reply.documents };
  }
  const asked = { ...(await question(state)), ...wanted, ...shown };
  if (!isRanked(state) || !isByNearness(state)) return rank(asked);
  if (facets || state.sort || state.group)
    return rank({ ...asked, filter: among((await bestIds(state, state.top)).ids) });
  const reply = await rank({ ...asked, limit: Math.max(0, Math.min(limit, state.top - offset)) });
  return { ...reply, total: Math.min(reply.total, state.top) };
}

/** The same, with the words that were `unknown` before any forgiving, which `remarks` needs. */
export const fetchReply = async (state, page) => ({
  ...(await fetchHits(state, page)),
  unknown: await unknownWords(state),
});

export const fetchCounts = (state, facets) => fetchHits({ ...state, sort: "", group: "" }, { facets });

/** A filter that just the matches pass, and their number. Documents marked as good examples are among them. */
export async function everyMatch(state) {
  const { q, filter, more, top } = state;
  if (isByNearness(state)) {
    const ids = [...more, ...(await bestIds(state, top)).ids];
    return { filter: among(ids), total: ids.length };
  }
  if (!isRanked(state) || state.syntax === "boolean") {
    const { total } = await fetchCounts(state);
    return { filter: { $and: [filter, isRanked(state) ? { $query: q } : EVERY_DOCUMENT] }, total };
  }
  const { ids, total } = await bestIds(state, WINDOW);
  if (total > WINDOW) throw new Error(`Only a Boolean search can change more than ${number(WINDOW)} hits at once.`);
  return { filter: among(ids), total };
}

/** The body of an export of every match. */
export async function exported(state) {
  const asked = isByNearness(state) ? { filter: (await everyMatch(state)).filter } : await question(state);
  return { ...asked, sort: state.sort ? [state.sort] : null };
}

/** The parameters that a saved search stores. */
export const toSave = async (state) => ({
  ...(await question(state)),
  sort: state.sort ? [state.sort] : null,
  group_by: state.group || null,
  limit: isByNearness(state) ? state.top : null,
});

/** The way back. An example given as a text, which only a program can save, joins the query. */
export function fromSaved({ q = "", positive = [], negative = [], ...saved }, defaults) {
  const ids = (examples) => examples.map(({ id }) => id).filter(Boolean);
  return {
    ...defaults,
    q: [q, ...positive.map(({ text }) => text)].filter(Boolean).join(" "),
    syntax: saved.syntax === "boolean" ? "boolean" : "syntax" in saved ? "plain" : "",
    exact: saved.typos || saved.prefix ? "0" : "1",
    mode: saved.mode,
    filter: saved.filter ?? {},
    sort: saved.sort?.[0] ?? "",
    group: saved.group_by ?? "",
    more: ids(positive),
    less: ids(negative),
    top: saved.limit ?? defaults.top,
  };
}

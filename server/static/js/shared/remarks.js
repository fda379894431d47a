// How the server read a query, said in the same way wherever one is typed.

import { h } from "./dom.js";
import { stateLink } from "./links.js";
import { notice } from "./states.js";
import { withCode } from "./text.js";

const UNSURE = 0.3;

/** The query, with the character at which it went wrong marked. */
export function mistake({ message, position }, q) {
  const points = [...q];
  const [before, at, after] = [[0, position], [position, position + 1], [position + 1]].map((span) =>
    points.slice(...span).join(""),
  );
  return h(
    "div.notice.error.mistake",
    { role: "alert" },
    h("p.parsed", { dir: "auto" }, before, h("mark", at.trim() ? at : "\u00a0"), after),
    h("p", withCode(message)),
  );
}

function forgiven({ unknown, unknown_terms, corrections }, state, go) {
  const meant = new Map(corrections?.map(({ word, to }) => [word, to]));
  const taken = corrections ? unknown.filter((word) => meant.has(word) || !unknown_terms.includes(word)) : [];
  const reading = (word, place) => [
    place > 0 && ", ",
    h("strong", h("bdi", meant.get(word) ?? `${word}…`)),
    meant.has(word) && [" for ", h("bdi", word)],
  ];
  const ending = meant.size ? ", and close spellings. " : ". ";
  const asTyped = stateLink({ ...state, exact: "1", page: 1 }, go, {}, "Search as typed");
  return taken.length > 0 && h("p.reading", "Searched ", taken.map(reading), ending, asTyped);
}

/** The `reply` also has the words that were `unknown` before any forgiving. */
export function remarks(reply, state, go) {
  const { did_you_mean: better, unknown_terms: unknown = [], parsed } = reply;
  const asWords = stateLink({ ...state, syntax: "plain", page: 1 }, go, {}, "Search as plain words");
  return [
    parsed && h("p.reading", "Read as ", h("code.parsed", parsed), state.syntax !== "boolean" && [" ", asWords]),
    forgiven(reply, state, go),
    (better || unknown.length > 0) &&
      notice(
        unknown.length > 0 && ["Left out as unknown: ", h("bdi", unknown.slice(0, 20).join(", ")), ". "],
        better && ["Did you mean ", stateLink({ ...state, q: better, page: 1 }, go, {}, h("strong", better)), "?"],
      ),
    reply.total > 0 &&
      (reply.confidence ?? 1) < UNSURE &&
      h("p.reading", "This collection may hold no answer: no passage has much of what you asked for."),
    reply.warnings.map((text) => !text.startsWith("The query was read as Boolean") && notice(withCode(text))),
  ];
}

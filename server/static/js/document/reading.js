// Moving through a document's hits, and through the results of the search that led to it.

import { fetchHits, question } from "../shared/searches.js";
import { hitLink, PAGE_SIZE } from "../shared/links.js";
import { inAddress, isRanked, readState, WINDOW } from "../shared/query.js";
import { link, parameters } from "../shared/address.js";
import { post } from "../shared/api.js";
import { $ } from "../shared/dom.js";
import { number } from "../shared/text.js";

// Labelling may take documents out of a filtered list, so a document is looked for around its old place.
const SLACK = 10;

/** The spans of the text that the search matches, or of the passage that was opened. Examples match too many words to mark. */
export async function matchesIn(id) {
  const passage = ["from", "to"].map((name) => Number.parseInt(parameters().get(name)));
  if (passage[0] < passage[1]) return [passage];
  const state = { ...readState(), more: [], less: [] };
  if (!isRanked(state)) return [];
  const { hits } = await post("search", {
    ...(await question(state)),
    mode: "keyword",
    filter: { id },
    fields: ["matches"],
  });
  return hits[0]?.matches ?? [];
}

/** Goes to the first hit. `onHit` hears of each. Gives a function that moves by so many hits. */
export function followHits(onHit) {
  const marks = [...$("text").querySelectorAll("mark")];
  let now = 0;

  function move(step) {
    if (!marks.length) return;
    marks[now].classList.remove("current");
    now = (now + step + marks.length) % marks.length;
    marks[now].classList.add("current");
    $("hit-place").textContent = `Hit ${number(now + 1)} of ${number(marks.length)}`;
    onHit(marks[now]);
  }

  $("hits").hidden = !readState().q.trim();
  $("hit-place").textContent = "None in the text";
  $("previous-hit").disabled = $("next-hit").disabled = !marks.length;
  $("previous-hit").onclick = () => move(-1);
  $("next-hit").onclick = () => move(1);
  move(0);
  return move;
}

/** Fills the way back and the links to the neighbouring results. */
export async function followResults(id) {
  const [state, was] = [readState(), Number.parseInt(parameters().get("at"))];
  const pointBack = (at) => ($("back").href = link("search", inAddress({ ...state, page: Math.ceil(at / PAGE_SIZE) })));
  $("back").hidden = $("results").hidden = !(was > 0);
  if (!(was > 0)) return;
  pointBack(was);
  const offset = Math.max(0, was - 1 - SLACK);
  const limit = Math.min(was + SLACK, isRanked(state) ? WINDOW : Infinity) - offset;
  const { hits, total } = await fetchHits(state, { offset, limit, fields: ["id"] });
  const found = hits.findIndex((hit) => hit.id === id);
  const own = found >= 0 ? found : Math.min(was - 1 - offset, hits.length);
  // If it has left the list, the one that took its place is the next.
  for (const [name, index] of Object.entries({ previous: own - 1, next: found >= 0 ? own + 1 : own })) {
    if (hits[index]) $(`${name}-result`).href = hitLink(hits[index].id, state, offset + index + 1);
    $(`${name}-result`).ariaDisabled = !hits[index];
  }
  $("result-place").textContent = found >= 0 ? `${number(offset + own + 1)} of ${number(total)}` : "No longer listed";
  if (found >= 0) pointBack(offset + own + 1);
}

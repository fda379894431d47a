// Documents on a page: a short list of them, and one's whole text.

import { link } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { number, opening, titleOf, withWordsMarked } from "./text.js";

const PAGE_END = "\f";
// A document may hold 20 MB, which would stall the browser if laid out at once.
const SHOWN_AT_ONCE = 100_000;

/** In the order asked, without those that are gone. The ids travel in the URL, so ask for a few at a time. */
export async function fetchDocuments(ids) {
  if (!ids.length) return [];
  const { documents } = await get("documents", { limit: ids.length, filter: JSON.stringify({ id: { $in: ids } }) });
  return ids.map((id) => documents.find((found) => found.id === id)).filter(Boolean);
}

export const briefly = (found) =>
  h(
    "li",
    h("a", { href: link("document", { id: found.id }), dir: "auto" }, titleOf(found)),
    h("p.muted.small", { dir: "auto" }, found.snippet ?? opening(found.text)),
  );

function* pieces(text) {
  const isPaged = text.endsWith(PAGE_END);
  for (const [place, page] of (isPaged ? text.slice(0, -1).split(PAGE_END) : [text]).entries()) {
    for (let start = 0, end = 0; start < page.length; start = end) {
      const gap = page.slice(start + SHOWN_AT_ONCE, start + 2 * SHOWN_AT_ONCE).search(/\s|$/);
      end = start + SHOWN_AT_ONCE + gap;
      yield { text: page.slice(start, end), page: isPaged && !start ? place + 1 : null };
    }
  }
}

/** Mail and PDF text comes broken into lines, which a phone would break again. */
const fitted = (text) =>
  matchMedia("(max-width: 36rem)").matches ? text.replace(/(?<=.{55}) ?\n(?=\p{L})/gu, " ") : text;

/** With `words` marked, and laid out at least as far as the page `through`. */
export function fullText(text, words = [], through = 0) {
  if (!text.trim()) return h("p.muted", "This document has no text.");
  const waiting = [...pieces(text.replace(/^\n+/, ""))];
  const more = h("button", { onclick: extend }, "Show more of the text");

  function extend() {
    const isOwed = ({ page }) => page !== null && page <= through;
    for (let length = 0; waiting.length && (length < SHOWN_AT_ONCE || isOwed(waiting[0]));) {
      const { text, page } = waiting.shift();
      if (page) more.before(h("p.page-number", { id: `page-${page}` }, `Page ${number(page)}`));
      more.before(h("div.prose", { dir: "auto" }, withWordsMarked(fitted(text), words)));
      length += text.length;
    }
    more.hidden = !waiting.length;
  }

  const whole = h("div", more);
  extend();
  return whole;
}

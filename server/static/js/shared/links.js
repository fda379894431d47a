// Links from one search to another, and from a hit to its document.

import { link } from "./address.js";
import { $, h } from "./dom.js";
import { inAddress } from "./query.js";

export const PAGE_SIZE = 10;

/** A real link, so that it opens in a new tab too, which a plain click follows without a reload. */
export function stateLink(state, go, attributes, text) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(state);
    $("results")?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  return h("a", { href: link("search", inAddress(state)), onclick, ...attributes }, text);
}

/** The document's page is told the search and the hit's place in it, from 1, to offer the next one. */
export const hitLink = (id, state, at) => link("document", { id, ...inAddress({ ...state, beside: "", page: 1 }), at });

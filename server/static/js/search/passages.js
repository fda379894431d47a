// The passages of the whole collection that best answer the query.

import { link } from "../shared/address.js";
import { post } from "../shared/api.js";
import { h } from "../shared/dom.js";
import { load } from "../shared/states.js";
import { number, titleOf } from "../shared/text.js";

const SHOWN = 3;

async function best({ q, filter }) {
  const { passages } = await post("passages", { q, filter, limit: SHOWN });
  const item = (one) =>
    h(
      "li",
      h("a", { href: link("document", { id: one.id, from: one.start, to: one.end }), dir: "auto" }, titleOf(one)),
      h(
        "p.muted.small",
        { dir: "auto" },
        [one.page && `Page ${number(one.page)}`, ...one.headings].filter(Boolean).join(" › "),
      ),
      h("p.snippet", { dir: "auto" }, one.text),
    );
  return passages.length ? h("ul.brief", passages.map(item)) : h("p.muted.small", "No passage has these words.");
}

/** They cost more than a search, so they are fetched only when the fold is opened. */
export function passageFold(state) {
  const list = h("div");
  const ontoggle = () => list.firstChild || load(list, () => best(state));
  return h("details.passages", { ontoggle }, h("summary", "Best passages"), list);
}

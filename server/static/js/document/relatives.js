// The documents that belong with one: its thread, its family and its copies.

import { filterLink, link } from "../shared/address.js";
import { get, post } from "../shared/api.js";
import { $, h } from "../shared/dom.js";
import { WINDOW } from "../shared/query.js";
import { may } from "../shared/shell.js";
import { load } from "../shared/states.js";
import { number, shown, titleOf } from "../shared/text.js";

const LISTED = 12;
const MESSAGES = { "metadata.parent": { $exists: false } };

const startAround = (place, count) => Math.max(0, Math.min(place - LISTED / 2, count - LISTED));

function section(heading, href, own, { documents, total }) {
  const item = (one) =>
    h(
      "li",
      h("a", { href: link("document", { id: one.id }), dir: "auto", "aria-current": one.id === own }, titleOf(one)),
      h("p.muted.small", { dir: "auto" }, one.facts.filter(Boolean).map(shown).join(" · ")),
    );
  return h(
    "section.stack.relatives",
    h("h2", h("a", { href }, heading), " ", h("span.muted.small", number(total))),
    h("ul.brief", documents.slice(0, LISTED).map(item)),
    total > LISTED && h("a.small", { href }, `List all ${number(total)}`),
  );
}

/** Those that stand around the document itself, however far down the list it is. */
async function sharing(id, filter, sort) {
  const order = await post("search", { filter, sort, limit: WINDOW, fields: ["id"] });
  const offset = startAround(
    order.hits.findIndex((one) => one.id === id),
    order.hits.length,
  );
  const { hits, total } = await post("search", { filter, sort, offset, limit: LISTED, fields: ["title", "metadata"] });
  const facts = ({ date, from, file_type }) => [date && shown(date).slice(0, 10), from ?? file_type];
  return { documents: hits.map((one) => ({ ...one, facts: facts(one.metadata) })), total };
}

async function thread({ id, _thread, _family }) {
  const sort = "metadata.date";
  const found = await sharing(_family ?? id, { _thread, ...MESSAGES }, sort);
  return section("Its thread", filterLink("_thread", _thread, { sort }), id, found);
}

async function family({ id, _family }) {
  const found = await sharing(id, { _family }, "id");
  return found.total > 1 && section("Its family", filterLink("_family", _family, { sort: "id" }), id, found);
}

async function copies({ id }) {
  const [group] = (await get("duplicates", { id })).groups;
  if (!group) return null;
  const documents = group.ids.map((one, place) => ({ id: one, title: group.titles[place], facts: [one] }));
  return section("Its copies", filterLink("_copies", group.ids[0]), id, {
    documents: documents.slice(startAround(group.ids.indexOf(id), documents.length)),
    total: documents.length,
  });
}

export function showRelatives(found) {
  load($("relatives"), () => Promise.all([found._thread && thread(found), found._family && family(found)]));
  if (may("read")) load($("copies"), () => copies(found));
}

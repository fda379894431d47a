// The documents that belong with one: its thread, its family and its copies.

import { filterLink, link } from "../shared/address.js";
import { get, post } from "../shared/api.js";
import { $, h } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { load } from "../shared/states.js";
import { number, shown, titleOf } from "../shared/text.js";

const LISTED = 12;
const MESSAGES = { "metadata.parent": { $exists: false } };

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

async function sharing(field, value, sort, also = {}) {
  const asked = { filter: { [field]: value, ...also }, sort, limit: LISTED, fields: ["title", "metadata", "snippet"] };
  const { hits: documents, total } = await post("search", asked);
  const facts = ({ date, from, file_type }) => [date && shown(date).slice(0, 10), from ?? file_type];
  return { documents: documents.map((one) => ({ ...one, facts: facts(one.metadata) })), total };
}

async function thread({ id, _thread }) {
  const sort = "metadata.date";
  const found = await sharing("_thread", _thread, sort, MESSAGES);
  return section("Its thread", filterLink("_thread", _thread, { sort }), id, found);
}

async function family({ id, _family }) {
  const found = await sharing("_family", _family, "id");
  return found.total > 1 && section("Its family", filterLink("_family", _family, { sort: "id" }), id, found);
}

async function copies({ id }) {
  const [group] = (await get("duplicates", { id })).groups;
  if (!group) return null;
  const documents = group.ids.map((one, place) => ({ id: one, title: group.titles[place], facts: [one] }));
  return section("Its copies", filterLink("_copies", group.ids[0]), id, { documents, total: documents.length });
}

export function showRelatives(found) {
  load($("relatives"), () => Promise.all([found._thread && thread(found), found._family && family(found)]));
  if (may("read")) load($("copies"), () => copies(found));
}

// A document's tangents, as the words that a step along each would add and remove.

import { get } from "../shared/api.js";
import { $, fill, h } from "../shared/dom.js";
import { load } from "../shared/states.js";
import { follow } from "../shared/tasks.js";

function list(tangents) {
  if (!tangents.length) return h("p.muted", "The model knows none of this document's words.");
  const strongest = tangents[0].strength;
  const row = ({ strength, added, removed }) =>
    h(
      "li.tangent",
      h("span.bar", { "--share": strength / strongest, title: `Strength ${strength}` }),
      h("p.added", "+ ", h("bdi", added.join(", "))),
      h("p.removed", "− ", h("bdi", removed.join(", "))),
    );
  return [
    h("p.muted.small", "Each row is one direction, the strongest first, with the words it adds and removes."),
    h("ol", tangents.map(row)),
  ];
}

/** The first request in a collection starts the training that tangents need. */
async function fetched(id) {
  const reply = await get("tangents", { id });
  if (reply.tangents) return list(reply.tangents);
  const progress = h("div");
  fill(
    $("tangents"),
    h("p.muted.small", "Learning this collection's tangents. This happens once."),
    progress,
  ).removeAttribute("aria-busy");
  return (await follow(progress, reply)) ? fetched(id) : progress;
}

export function offerTangents(id) {
  $("tangents-fold").hidden = false;
  $("tangents-fold").addEventListener("toggle", () => load($("tangents"), () => fetched(id)), { once: true });
}

// Who sent a message to whom, when, and with what, shown above its text.

import { link } from "../shared/address.js";
import { post } from "../shared/api.js";
import { $, fill, h } from "../shared/dom.js";
import { load } from "../shared/states.js";
import { shown, titleOf } from "../shared/text.js";

const HEADERS = { from: "From", to: "To", cc: "Cc", bcc: "Bcc", date: "Date", custodian: "Custodian" };
const MOST_ATTACHMENTS = 1000;

async function attachments({ id, metadata }) {
  const { hits } = await post("search", {
    filter: { "metadata.parent": id },
    limit: MOST_ATTACHMENTS,
    fields: ["title"],
  });
  const named = (one, place) => [
    place > 0 && ", ",
    h("a", { href: link("document", { id: one.id }) }, h("bdi", titleOf(one))),
  ];
  return hits.length ? hits.map(named) : h("bdi", shown(metadata.attachments));
}

export function showHeaders(found) {
  const { metadata } = found;
  if (!("from" in metadata && found._thread)) return;
  const given = Object.entries(HEADERS).filter(([key]) => metadata[key]);
  const files = metadata.attachments && h("dd");
  fill(
    $("headers"),
    given.map(([key, name]) => [h("dt", name), h("dd", h("bdi", shown(metadata[key])))]),
    files && [h("dt", "Attachments"), files],
  ).hidden = false;
  if (files) load(files, () => attachments(found));
}

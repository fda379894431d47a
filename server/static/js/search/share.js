// A link by which someone without a key can search the documents that pass the present filters.

import { collection, link } from "../shared/address.js";
import { post } from "../shared/api.js";
import { ask, openDialog } from "../shared/dialog.js";
import { h } from "../shared/dom.js";
import { notice } from "../shared/states.js";
import { counted, when } from "../shared/text.js";
import { filterText } from "../shared/query.js";

const SPANS = { "1h": "An hour", "1d": "A day", "7d": "A week", "30d": "30 days" };

function showLink({ token, expires_at }, q) {
  const value = `${location.origin}${link("search", { q })}#key=${token}`;
  const field = h("input", { value, readOnly: true, onfocus: () => field.select() });
  const dialog = openDialog("The link is ready", [
    h("label.field", "Link", field),
    h("p.muted", `It works for anyone who has it until ${when(expires_at)}, or until your key is revoked.`),
    h("div.row.ending", h("button.primary", { onclick: () => dialog.close() }, "Done")),
  ]);
}

export async function share({ q, filter }) {
  const isWhole = !filterText(filter);
  const scope = isWhole ? { id: { $exists: true } } : filter;
  const { total } = await post("search", { filter: scope, limit: 0 });
  const spans = Object.entries(SPANS).map(([value, name]) => h("option", { value }, name));
  const content = [
    h("p", "Whoever has the link can search and read them, and any that pass these filters later."),
    isWhole && notice("No filter is set, so that is the whole collection."),
    q.trim() && notice("The words of your search do not limit the link. Only the filters do."),
    h("label.field", "It lasts for", h("select", { name: "expires" }, spans)),
  ];
  let made;
  const run = async ({ expires }) =>
    (made = await post("/v1/tokens", { collection, filter: scope, expires: expires.value }));
  if (await ask(`Share ${counted(total, "document")}`, content, { action: "Make a link", run })) showLink(made, q);
}

// The accounts of earlier imports.

import { get } from "../shared/api.js";
import { $, fill, h } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { attempt, load, warning } from "../shared/states.js";
import { number, when } from "../shared/text.js";
import { accountView, outcome, shortfall } from "../shared/upload/account.js";
import { undoButton } from "../shared/upload/undo.js";

const AT_ONCE = 10;
let changed;

function sourcesOf({ sources, more_sources }) {
  const others = sources.length + more_sources - 2;
  return sources.slice(0, 2).join(", ") + (others > 0 ? ` and ${number(others)} more` : "");
}

function item(summary) {
  const body = h("div.stack");
  const ontoggle = ({ target }) =>
    target.open &&
    load(body, async () => {
      const account = await get(`imports/${summary.number}`);
      return [accountView(account), may("write") && undoButton(account, changed)];
    });
  const line = h(
    "summary",
    h("strong", h("bdi", sourcesOf(summary))),
    shortfall(summary) && h("span.badge.bad", shortfall(summary)),
    ["done", "partial"].includes(summary.undo) && h("span.badge", summary.undo === "done" ? "Undone" : "Partly undone"),
    h("span.muted", outcome(summary)),
    h("span.muted.when", when(summary.created_at)),
  );
  return h("li", h("details", { ontoggle }, line, body));
}

function offerOlder(imports) {
  $("older").hidden = imports.length <= AT_ONCE;
  $("older").onclick = () =>
    attempt(async () => {
      const older = (await get("imports", { limit: AT_ONCE + 1, offset: $("imports").children.length })).imports;
      $("imports").append(...older.slice(0, AT_ONCE).map(item));
      offerOlder(older);
    });
}

function lacking(last) {
  const open = () => {
    const fold = $("imports").querySelector("details");
    fold.open = true;
    fold.firstChild.focus();
  };
  const cure = " Add the same files again: those that arrived are passed over. ";
  const see = h("button.link", { onclick: open }, "See its account");
  return warning(h("strong", `Last import: ${shortfall(last).toLowerCase()}.`), cure, see);
}

/** `onChange` runs after an undo. */
export async function showImports(onChange) {
  changed = onChange;
  const { imports } = await get("imports", { limit: AT_ONCE + 1 });
  fill($("imports"), imports.slice(0, AT_ONCE).map(item));
  fill($("unfinished"), imports.length > 0 && shortfall(imports[0]) && lacking(imports[0]));
  $("imports-section").hidden = !imports.length;
  offerOlder(imports);
}

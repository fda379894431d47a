// The panel for selected documents: list them, label them, export them.

import { exportDocuments } from "../shared/api.js";
import { briefly, fetchDocuments } from "../shared/documents.js";
import { h, icon, iconButton } from "../shared/dom.js";
import { applyLabel, labelForm } from "../shared/labels.js";
import { may } from "../shared/shell.js";
import { attempt, load } from "../shared/states.js";
import { counted } from "../shared/text.js";

const LISTED_AT_ONCE = 10;

function listing(ids) {
  const [parts, more] = [h("div"), h("button", { onclick: extend }, "List more")];
  function extend() {
    const start = parts.children.length * LISTED_AT_ONCE;
    const part = parts.appendChild(h("div"));
    load(part, async () =>
      h("ul.brief", (await fetchDocuments(ids.slice(start, start + LISTED_AT_ONCE))).map(briefly)),
    );
    more.hidden = start + LISTED_AT_ONCE >= ids.length;
  }
  extend();
  return [parts, more];
}

export function selectionPanel(ids, name, { status, clear, relabelled }) {
  const save = () => attempt(() => exportDocuments({ filter: { id: { $in: ids } }, format: "csv" }));
  const label = (text) => applyLabel(ids, "add", text, relabelled);
  return [
    h(
      "div.row.selection-head",
      h("div", h("h2", { tabindex: -1 }, counted(ids.length, "document")), h("p.muted.small", h("bdi", name))),
      h("button.quiet", { onclick: save }, icon("download"), "CSV"),
      iconButton("close", "Clear the selection", clear),
    ),
    may("write") && labelForm(status, ids.length > 1 ? "Label them all as…" : "Label it as…", "Label", label),
    listing(ids),
  ];
}

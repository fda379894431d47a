// What a document was before imports changed or pruned it.

import { get } from "../shared/api.js";
import { fullText } from "../shared/documents.js";
import { fill, h } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { shown, when } from "../shared/text.js";

const CAUSES = {
  replaced: "Text replaced",
  updated: "Fields changed",
  pruned: "Pruned",
  repeated: "Replaced by a later row with its id",
  undone: "Taken back by an undo",
};

function version(one) {
  const body = h("div.stack");
  const facts = { From: one.file || one.source, Labels: one.labels.join(", "), ...one.metadata };
  const entry = ([name, value]) => value !== "" && [h("dt", h("bdi", name)), h("dd", h("bdi", shown(value)))];
  const ontoggle = () =>
    fill(
      body,
      h("p.muted.small", `It is kept until ${new Date(one.kept_until).toLocaleDateString()}.`),
      h("dl.facts", Object.entries(facts).map(entry)),
      one.title && h("h3", { dir: "auto" }, one.title),
      h("div.text", fullText(one.text)),
    );
  const by = one.import ? ` by import ${one.import}` : "";
  return h("details", { ontoggle }, h("summary", `${CAUSES[one.cause]}${by}, ${when(one.replaced_at)}`), body);
}

/** Gives nothing if there are none. */
export async function earlierVersions(id) {
  if (!may("read")) return null;
  const { versions } = await get("versions", { id });
  return versions.length > 0 && h("section.stack", h("h2", "Earlier versions"), versions.map(version));
}

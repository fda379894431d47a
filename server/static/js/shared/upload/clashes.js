// Asking, before anything is written, about files whose ids belong to different texts.

import { fill, h, onSubmit } from "../dom.js";
import { loading } from "../states.js";
import { counted } from "../text.js";

/** The server names a file by its source and its path in that, which may go on into a sheet or an archive. */
function isOf({ source, file }, { path }) {
  const own = path.normalize();
  return [file, `${source}/${file}`].some((named) => `${named}/`.startsWith(`${own}/`));
}

function question({ file, clashes }, place) {
  const documents = clashes.reduce((sum, clash) => sum + clash.documents, 0);
  const [{ id, held_by: holder, kept_as: kept }] = clashes;
  const choice = (value, text) =>
    h("label.choice", h("input", { type: "radio", name: `clash-${place}`, value, checked: value === "keep" }), text);
  return h(
    "fieldset.stack",
    h("legend", h("strong", h("bdi", file.path))),
    h(
      "p.muted.small",
      documents === 1 ? ["The id “", h("bdi", id), "” belongs"] : `${counted(documents, "id")} of it belong`,
      documents === 1 ? " to a different text" : " to different texts",
      !kept && ", edited here since the file was added",
      holder && [", from ", h("bdi", holder)],
      ".",
    ),
    h("div.row", choice("keep", "Keep both"), choice("replace", "Replace what is stored")),
  );
}

/** Gives the files, with `replace` among the options of those that the user chose, or null if the user cancels. */
export async function withClashesSettled(upload, element) {
  fill(element, loading("Comparing with what is stored…"));
  const found = await upload.clashes();
  const clashing = upload.files
    .map((file) => ({ file, clashes: found.filter((clash) => isOf(clash, file)) }))
    .filter(({ clashes }) => clashes.length);
  if (!clashing.length) return upload.files;
  return new Promise((resolve) => {
    const form = h(
      "form.stack.picker",
      h("h3", { tabindex: -1 }, "Keep both, or replace?"),
      h("p.muted.small", "Nothing is written yet. A replaced text is kept as an earlier version for a time."),
      clashing.map(question),
      h(
        "div.row",
        h("button.primary", `Add ${counted(upload.files.length, "file")}`),
        h("button", { type: "button", onclick: () => resolve(null) }, "Cancel"),
      ),
    );
    onSubmit(form, (fields) => {
      const answers = new Map(clashing.map(({ file }, place) => [file, fields[`clash-${place}`].value]));
      const option = (file) => (answers.get(file) === "replace" ? { replace: true } : { keep_both: true });
      resolve(
        upload.files.map((one) => (answers.has(one) ? { ...one, options: { ...one.options, ...option(one) } } : one)),
      );
    });
    fill(element, form);
    form.firstChild.focus();
  });
}

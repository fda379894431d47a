// Taking an import back, after showing what that would do.

import { post } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { attempt, toast, warning } from "../states.js";
import { counted, number } from "../text.js";
import { foldedList } from "./account.js";

const laterItem = ({ id, reason }) => h("li", h("strong", h("bdi", id)), h("span.muted", reason));

async function confirmUndo(path, undone) {
  const { removed, restored, kept } = await post(path, { dry_run: true });
  const content = [
    h("p", `This removes ${counted(removed, "document")}, and restores ${number(restored)} with their labels.`),
    kept.length > 0 && [
      warning(
        `${counted(kept.length, "document")} changed or judged since will stay as ${kept.length > 1 ? "they are" : "it is"}.`,
      ),
      foldedList("Later work", kept, laterItem, true),
      h("label.choice", h("input", { type: "checkbox", name: "force" }), "Take that later work back too"),
    ],
  ];
  async function run({ force }) {
    const reply = await post(path, { force: Boolean(force?.checked) });
    const left = reply.kept.length ? `, ${number(reply.kept.length)} left as they were` : "";
    toast(`Undone: ${number(reply.removed)} removed, ${number(reply.restored)} restored${left}.`);
  }
  if (await ask("Undo this import?", content, { action: "Undo", isDangerous: true, run })) await undone();
}

/** `under` is the path of the collection, where that is not the page's own. */
export function undoButton(account, undone, under = "") {
  const hasChanges = account.added + account.updated + account.counts.pruned > 0 || !account.finished;
  const onclick = () => attempt(() => confirmUndo(`${under}imports/${account.number}/undo`, undone));
  const isPossible = hasChanges && ["possible", "partial"].includes(account.undo);
  return isPossible && h("div.row", h("button", { type: "button", onclick }, "Undo this import"));
}

// The folders and files that documents came from: pruning what has gone from one, or deleting all of it.

import { get, post } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { $, h } from "../shared/dom.js";
import { attempt, toast, warning } from "../shared/states.js";
import { capitalised, counted } from "../shared/text.js";
import { foldedList, plainItem } from "../shared/upload/account.js";
import { formOf, onPicked } from "../shared/upload/files.js";
import { namesTable } from "./table.js";

/** `prune(options)` runs twice: dry, to show what would go, and then for good. */
async function confirmed(prune, changed, { whenNone, alsoUpdates = false }) {
  const { pruned, doubt, notices = [], skipped = [] } = await prune({ dry_run: true });
  if (!pruned.length) return toast(skipped.length ? `Nothing can be pruned. ${skipped[0].reason}` : whenNone);
  const labelled = [doubt, ...notices].map((text) => text?.match(/[\d,]+ of them were labelled.*'/)?.[0]).find(Boolean);
  const content = [
    h(
      "p",
      "They go with their labels. For a time, the list of imports in the Overview can bring them back.",
      alsoUpdates && " The rest are brought up to date.",
    ),
    labelled && warning(`${capitalised(labelled)}.`),
    foldedList("The documents", pruned, plainItem, true),
  ];
  const run = async () => toast(`Deleted ${counted((await prune({ force: true })).pruned.length, "document")}.`);
  await ask(`Delete ${counted(pruned.length, "document")}?`, content, { action: "Delete", isDangerous: true, run });
  changed();
}

function pruneBy({ source, folder }, files, changed) {
  const [name, picked] = [source.split("/").at(-1), files[0]?.path.split("/")[0].normalize()];
  if (picked !== name) throw new Error(`Choose “${name}” as it is now. That was “${picked ?? "nothing"}”.`);
  const keep = files.map(({ path }) => path.slice(path.indexOf("/") + 1));
  const prune = (options) =>
    folder
      ? post("prunings", { source, keep, ...options })
      : post("documents", formOf(files), { prune: true, ...options });
  return confirmed(prune, changed, { whenNone: `Nothing has gone from “${name}”.`, alsoUpdates: !folder });
}

function row(found, changed) {
  const { source, folder, documents } = found;
  function choose() {
    const input = $(folder ? "folder" : "file");
    onPicked(input, (files) => attempt(() => pruneBy(found, files, changed)));
    input.click();
  }
  const every = (options) => post("prunings", { source, ...options });
  const discard = () => attempt(() => confirmed(every, changed, { whenNone: "It has no documents." }));
  // An upload cannot stand for a file on the server's own disk, which is another source.
  const isPrunable = folder || !source.includes("/");
  return { name: source, documents, actions: { ...(isPrunable && { Prune: choose }), Delete: discard } };
}

export async function sourceTable(changed) {
  const { sources } = await get("sources");
  if (!sources.length) return h("p.muted", "No document came from a file.");
  return namesTable(
    "Source",
    sources.map((found) => row(found, changed)),
  );
}

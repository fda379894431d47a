// What can be done with every match of a search: export, label and delete.

import { exportDocuments, post, storedKey } from "../shared/api.js";
import { ask, openDialog } from "../shared/dialog.js";
import { $, every, h } from "../shared/dom.js";
import { applyLabel, labelForm } from "../shared/labels.js";
import { attempt, notice, toast } from "../shared/states.js";
import { counted, number } from "../shared/text.js";
import { everyMatch, exported, forgetAnswers } from "../shared/searches.js";
import { share } from "./share.js";
import { filterText, isByNearness, isRanked, readState } from "../shared/query.js";

/** Says so where the matches are not simply the documents on the list that hold the words. */
function caveats(state, { modes }) {
  const isByMeaning = isRanked(state) && state.mode === "hybrid" && state.syntax !== "boolean" && modes.length > 1;
  return [
    !isRanked(state) && !filterText(state.filter) && "Nothing narrows the search, so that is the whole collection.",
    state.more.length > 0 && "The documents that you marked “More like this” are among them.",
    (isByMeaning || isByNearness(state)) && "Some may have none of your words, and were found by meaning.",
    state.group && "Every match counts, not only the one shown for each group.",
  ].map((text) => text && notice(text));
}

async function labelAll(state, { status, changed }) {
  const { filter, total } = await everyMatch(state);
  if (!total) return toast("There are no matches to label.");
  async function label(name) {
    const isStored = await applyLabel(filter, "add", name, changed);
    if (isStored) dialog.close();
    else failure.hidden = false;
    return isStored;
  }
  const failure = h("p.bad.small", { hidden: true, role: "alert" }, "The server did not confirm that. Try again.");
  const cancel = h("div.row.ending", h("button", { onclick: () => dialog.close() }, "Cancel"));
  const content = [caveats(state, status), labelForm(status, "Label them all as…", "Label", label), failure, cancel];
  const dialog = openDialog(`Label ${counted(total, "document")}`, content);
}

async function deleteAll(state, { status, changed }) {
  const { filter, total } = await everyMatch(state);
  if (!total) return toast("There are no matches to delete.");
  const text = h("p", "They go for good, with their labels and originals.");
  let tries = 0;
  async function run() {
    // If only the reply was lost, the filter may now name a label that is gone, which the server takes for a slip.
    const isDone = tries++ > 0 && !(await post("search", { filter, limit: 0 })).total;
    toast(`Deleted ${counted(isDone ? total : (await post("deletions", { filter })).deleted, "document")}.`);
  }
  const content = [text, caveats(state, status)];
  const heading = `Delete ${counted(total, "document")}?`;
  const isDone = await ask(heading, content, { action: "Delete", isDangerous: true, run });
  await changed(isDone ? { more: [], less: [] } : {});
}

/** What "every match" means for this search. */
export function nameTheMatches(state) {
  const nearest = `${state.more.length ? "The marked and the" : "The"} ${number(state.top)} nearest`;
  for (const name of every("[data-export] span")) {
    name.textContent = isByNearness(state) ? nearest : "Every match";
  }
}

export function offerActions(context) {
  const act = (action) => () => {
    forgetAnswers();
    attempt(() => action(readState(), context));
  };
  for (const button of every("[data-export]")) {
    button.onclick = act(async (state) =>
      exportDocuments({ ...(await exported(state)), format: button.dataset.export, distinct: $("distinct").checked }),
    );
  }
  Object.assign($("share"), { onclick: act(share), hidden: !storedKey() });
  $("label-all").onclick = act(labelAll);
  $("delete-all").onclick = act(deleteAll);
}

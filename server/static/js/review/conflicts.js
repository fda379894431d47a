// Deciding the documents on which reviewers disagree, one at a time. The screen moves only once the server has.

import { get, post } from "../shared/api.js";
import { $, fill, h } from "../shared/dom.js";
import { empty, load, toastError } from "../shared/states.js";
import { number, titleOf } from "../shared/text.js";
import { setUpAnswers, showRemarksOf } from "./controls.js";
import { paper } from "./paper.js";
import { agreementTable } from "./record.js";

export function startConflicts(settings, reviewer) {
  const { label } = settings;
  const decided = [];
  let [found, offset, isBusy] = [null, 0, false];

  /** `id` names a document to go back to. */
  function show(id) {
    found = null;
    return load($("current"), async () => {
      const reply = await get("conflicts", { label, limit: 1, offset });
      if (!reply.documents.length && offset) {
        offset = 0;
        reply.documents = (await get("conflicts", { label, limit: 1 })).documents;
      }
      const wanted =
        id && (await get("conflicts", { label, filter: JSON.stringify({ id }), distinct: false })).documents[0];
      found = wanted || reply.documents[0];
      showRemarksOf(found?.id);
      fill($("conflict-count"), reply.total > 0 && number(reply.total));
      $("yes").disabled = $("no").disabled = $("reasons").disabled = !found;
      $("skip").disabled = reply.total < 2;
      $("undo").disabled = !decided.length;
      $("said").textContent = found ? `Now showing: ${titleOf(found)}` : "";
      $("current").scrollTop = 0;
      return found
        ? paper(found)
        : empty("check", "No conflicts", "Where reviewers disagree, the document comes here.");
    });
  }

  async function act(step) {
    if (isBusy) return;
    isBusy = true;
    await step().catch(toastError);
    isBusy = false;
  }

  async function decide(fits, takeRemarks) {
    const [{ id }, remarks] = [found, takeRemarks()];
    try {
      const body = { ids: [id], [fits ? "add" : "reject"]: [label], reviewer, resolve: true, ...remarks };
      const reply = await post("labels", body);
      if (reply.number) decided.push({ id, number: reply.number });
    } catch (error) {
      if (!["no_conflict", "document_not_found"].includes(error.code)) throw error;
      toastError(error);
    }
    await show();
  }

  async function skip() {
    offset++;
    await show();
  }

  async function undo() {
    const { id, number } = decided.at(-1);
    await post("labels/undo", { number, reviewer }).catch((error) => {
      if (error.code !== "labelling_not_found") throw error;
    });
    decided.pop();
    await show(id);
  }

  setUpAnswers(settings, {
    answer: (fits, remarks) => found && act(() => (fits === null ? skip() : decide(fits, remarks))),
    undo: () => act(undo),
  });
  load($("agreement"), async () => h("div.stack", agreementTable(await get("agreement", { label }))));
  return show();
}

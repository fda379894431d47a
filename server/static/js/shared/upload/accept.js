// The drop zone: from files, by way of their tables' columns, to an import and its account.

import { $, fill, h, onSubmit } from "../dom.js";
import { attempt, notice, problem, warning } from "../states.js";
import { counted, withCode } from "../text.js";
import { accountView } from "./account.js";
import { withClashesSettled } from "./clashes.js";
import { dropped, onPicked, readyToSend } from "./files.js";
import { Upload } from "./sending.js";
import { withColumns } from "./tables.js";
import { undoButton } from "./undo.js";

const readOptions = () => Object.fromEntries(new FormData($("reading")));
const holdPage = (event) => event.preventDefault();

function takeDrops(handle) {
  // The whole window takes a drop, or a near miss would make the browser leave the page for the file.
  const hover = (isOver) => $("drop").classList.toggle("over", isOver);
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  addEventListener("dragover", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    hover(true);
  });
  addEventListener("dragleave", () => hover(false));
  addEventListener("drop", (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    hover(false);
    handle(dropped(event.dataTransfer));
  });
}

/** `nameFor(files)` names the collection. `ended(name, isWhole)` runs once the server has heard of an upload. */
export function acceptUploads(nameFor, ended) {
  let queue = Promise.resolve();
  const enqueue = (step) => (queue = queue.then(step));

  async function send(name, upload) {
    const bar = h("progress", { "aria-label": "Files read" });
    fill($("uploaded"), h("p", `Reading ${counted(upload.files.length, "file")}…`), bar);
    addEventListener("beforeunload", holdPage);
    try {
      const account = await upload.send((share) => share && (bar.value = share));
      async function undone() {
        fill($("uploaded"), notice("The import was undone."));
        await ended(name, false);
      }
      fill($("uploaded"), accountView(account), undoButton(account, undone, `${upload.path}/`));
      await attempt(() => ended(name, true));
    } catch (error) {
      const account = await upload.account().catch(() => null);
      const unknown = `The server has not confirmed ${counted(upload.unconfirmed, "file")}.`;
      const again = h("button.primary", { onclick: () => enqueue(() => send(name, upload)) }, "Send the rest");
      fill(
        $("uploaded"),
        !account?.finished && [warning("The upload stopped. ", withCode(error.message)), h("div.row", again)],
        account ? accountView(account) : notice(unknown),
      );
      if (account) await attempt(() => ended(name, account.finished));
    }
    removeEventListener("beforeunload", holdPage);
  }

  async function begin(arriving) {
    try {
      const found = readyToSend(await arriving);
      if (!found.length) return fill($("uploaded"), notice("There were no files in that."));
      const name = await nameFor(found);
      const chosen = await withColumns(name, found, $("uploaded"), $("reading"), readOptions);
      const files = chosen && (await withClashesSettled(new Upload(name, chosen, readOptions()), $("uploaded")));
      if (files) await send(name, new Upload(name, files, readOptions()));
      else fill($("uploaded"), notice("Nothing was added."));
    } catch (error) {
      fill(
        $("uploaded"),
        problem(error, () => take(arriving)),
      );
    }
  }

  const take = (arriving) => enqueue(() => begin(arriving));
  for (const id of ["files", "folder"]) {
    $(`choose-${id}`).onclick = () => $(id).click();
    onPicked($(id), take);
  }
  onSubmit($("reading"), () => {});
  takeDrops(take);
}

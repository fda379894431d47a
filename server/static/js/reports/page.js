// Reports: running one, the list of those stored, and the one being read.

import { link, parameters, remember } from "../shared/address.js";
import { get, parseJson, post } from "../shared/api.js";
import { $, fill, h, refill } from "../shared/dom.js";
import { collectionPage, instead, may } from "../shared/shell.js";
import { attempt, empty, needsDocuments, needsModel, notice } from "../shared/states.js";
import { follow, openTask } from "../shared/tasks.js";
import { when } from "../shared/text.js";
import { onPicked } from "../shared/upload/files.js";
import { showModels, tickedModels } from "./models.js";
import { showReport } from "./viewer.js";

const KINDS = { "same-topic": "Same-topic search", judged: "Judged queries", classification: "Classification" };
let status;

function item({ id, kind, created_at, verdict }, current) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    attempt(() => open(id));
  }
  const attributes = { href: link("reports", { report: id }), "aria-current": id === current, "data-key": id, onclick };
  return h(
    "li",
    h(
      "a",
      attributes,
      h("strong", KINDS[kind] ?? kind),
      h("span.muted.small", when(created_at)),
      h("span.small.verdict", verdict),
    ),
  );
}

function nothingYet({ model, labelled }) {
  if (!model) return needsModel("A report");
  if (labelled)
    return empty("reports", "No reports yet", "Measure search to see precision and recall beside LSA and TF-IDF.");
  const review = h("a.button", { href: link("review") }, "Go to review");
  return empty("review", "A report needs labels", "Label some documents under two or more labels first.", review);
}

async function showShelf() {
  const { evaluations } = await get("evaluations");
  const current = Number(parameters().get("report")) || evaluations[0]?.id;
  $("save").hidden = !current;
  refill(
    $("reports"),
    evaluations.map((report) => item(report, current)),
  );
  if (current) showReport(current);
  else fill($("report"), nothingYet(status));
}

function open(report) {
  remember({ report });
  return showShelf();
}

async function watch(task) {
  $("run").inert = $("compare").inert = true;
  $("running").scrollIntoView({ block: "nearest" });
  const result = await follow($("running"), task);
  $("run").inert = $("compare").inert = false;
  if (result?.report) await attempt(() => open(result.report));
}

/** One array, or an object a line. */
async function testDocuments(file) {
  const text = (await file.text()).trim();
  try {
    return text.startsWith("[") ? parseJson(text) : text.split(/\n+/).map(parseJson);
  } catch {
    throw new Error(`${file.name} is not JSON Lines. Export labelled documents from Search in that format.`);
  }
}

async function adviseHoldout() {
  const active = (await get("models")).models.find((model) => model.active);
  if (!active || active.held_out || !may("admin")) return;
  const again = h("a", { href: link("overview", { holdout: 0.2 }) }, "Train with a fifth held back");
  const fact = `No documents were held back from the training of model ${active.version}. `;
  fill($("advice"), notice(fact, again, ", or give a test file, to measure it on unseen ones."));
}

collectionPage(async (found) => {
  status = found;
  if (!status.documents) return instead(needsDocuments());
  for (const button of $("run").querySelectorAll("button")) button.disabled = !status.model;
  $("run-test").onclick = () => $("test-file").click();
  onPicked($("test-file"), ([{ file }]) => watch(testDocuments(file).then((test) => post("evaluations", { test }))));
  $("run-retrieval").onclick = () => watch(post("evaluations"));
  $("run-classification").onclick = () => watch(post("classifier/evaluations"));
  $("compare").onclick = () => watch(post("evaluations", { models: tickedModels() }));
  addEventListener("popstate", () => attempt(showShelf));
  const measuring = openTask((task) => task.kind.includes("evaluat"));
  const [running] = await Promise.all([measuring, showShelf(), showModels(), adviseHoldout()]);
  if (running) watch(running);
});

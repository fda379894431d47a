// Reports: running one, the list of those stored, and the one being read.

import { link, parameters, remember } from "../shared/address.js";
import { get, post } from "../shared/api.js";
import { $, fill, h, refill } from "../shared/dom.js";
import { collectionPage, instead } from "../shared/shell.js";
import { attempt, empty, needsDocuments, needsModel } from "../shared/states.js";
import { follow, openTask } from "../shared/tasks.js";
import { when } from "../shared/text.js";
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

function nothingYet({ spaces, labelled }) {
  if (!spaces.length) return needsModel("A report");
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

collectionPage(async (found) => {
  status = found;
  if (!status.documents) return instead(needsDocuments());
  $("run-retrieval").disabled = $("run-classification").disabled = !status.spaces.length;
  $("run-retrieval").onclick = () => watch(post("evaluations"));
  $("run-classification").onclick = () => watch(post("classifier/evaluations"));
  $("compare").onclick = () => watch(post("evaluations", { models: tickedModels() }));
  addEventListener("popstate", () => attempt(showShelf));
  const [running] = await Promise.all([openTask((task) => task.kind.includes("evaluat")), showShelf(), showModels()]);
  if (running) watch(running);
});

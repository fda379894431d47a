// The record of a review: its counts, the reviewers' agreement, and the files to hand over.

import { collection } from "../shared/address.js";
import { get, request, save } from "../shared/api.js";
import { $, fill, h } from "../shared/dom.js";
import { attempt, load, notice } from "../shared/states.js";
import { counted, number, percent } from "../shared/text.js";

export function agreementTable({ pairs }) {
  if (!pairs.length) return h("p.muted.small", "No document has been judged by two reviewers.");
  return pairs.map(({ reviewers: [one, other], documents, agreement, kappa }) => {
    const measures = `agree on ${percent(agreement)} of ${counted(documents, "document")}.`;
    const chance = `Cohen's kappa is ${kappa === null ? "undefined, as all answers are alike" : kappa.toFixed(2)}.`;
    return h("p.small", h("bdi", one), " and ", h("bdi", other), ` ${measures} ${chance}`);
  });
}

function prismaTable(counts) {
  const row = (name, count, selector = "tr") =>
    h(selector, h("th", { scope: "row" }, h("bdi", name)), h("td.figure", number(count)));
  return h(
    "div.scroller",
    h(
      "table.grid",
      h(
        "tbody",
        row("Found", counts.found),
        row("Copies set aside", counts.copies),
        row("Not screened", counts.unread),
        row("Screened", counts.screened),
        row("Excluded", counts.excluded),
        counts.reasons.map(({ reason, documents }) => row(reason ?? "No reason given", documents, "tr.inner")),
        counts.conflicts > 0 && row("In conflict", counts.conflicts),
        counts.pending > 0 && row("Waiting for another opinion", counts.pending),
        row("Included", counts.included),
      ),
    ),
  );
}

function downloads({ label }) {
  const file = (path, format) => [`${path}.${format}`, () => request("GET", path, { values: { label, format } })];
  const body = { filter: { labels: label }, format: "zip" };
  /** @type {Record<string, any[]>} */
  const files = {
    "The report, with the curve and the settings": file("review-report", "html"),
    "Decisions as CSV": file("decisions", "csv"),
    "Decisions as RIS": file("decisions", "ris"),
    "Every event as CSV": file("events", "csv"),
    "A production of the included, with their families": ["production.zip", () => request("POST", "export", { body })],
  };
  return Object.entries(files).map(([text, [name, fetched]]) =>
    h("button", { onclick: () => attempt(async () => save(await fetched(), `${collection}-${label}-${name}`)) }, text),
  );
}

export function showRecord(settings) {
  fill($("downloads"), downloads(settings));
  return load($("prisma"), async () => {
    const { prisma, agreement, warnings } = await get("review-report", { label: settings.label });
    fill($("conflict-count"), prisma.conflicts > 0 && number(prisma.conflicts));
    return [prismaTable(prisma), warnings.map((text) => notice(text)), h("h2", "Agreement"), agreementTable(agreement)];
  });
}

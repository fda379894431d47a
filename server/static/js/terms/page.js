// The term report: what each of a list of Boolean queries finds.

import { appliedChips, describedFilter } from "../shared/filters.js";
import { filterText, readState } from "../shared/query.js";
import { collection, link, remember, stash, stashed } from "../shared/address.js";
import { get, outcome, post, request, save } from "../shared/api.js";
import { $, h, icon, onSubmit } from "../shared/dom.js";
import { mistake } from "../shared/remarks.js";
import { collectionPage, instead } from "../shared/shell.js";
import { attempt, load, needsDocuments, notice } from "../shared/states.js";
import { counted, number, withCode } from "../shared/text.js";

const WORDS_SHOWN = 8;
const SAVED = "Saved search: ";
let topics = [];

function expansion([pattern, words]) {
  const start = [h("code", pattern), " ", words.slice(0, WORDS_SHOWN).join(", ") || "no word"];
  const rest = words.slice(WORDS_SHOWN);
  const more = rest.length > 0 && h("details", h("summary", `${number(rest.length)} more`), rest.join(", "));
  return h("div", { dir: "auto" }, start, more);
}

function table({ terms, total, with_families, searched }, filter) {
  const filterOf = (term) =>
    filterText(term.filter && filterText(filter) ? { $and: [filter, term.filter] } : (term.filter ?? filter));
  const figures = (...values) => values.map((value) => h("td.figure", number(value)));
  const row = (term) =>
    h(
      "tr",
      h(
        "th",
        { scope: "row" },
        h(
          "a",
          { href: link("search", { q: term.query, syntax: "boolean", filter: filterOf(term) }), dir: "auto" },
          term.query,
        ),
        term.filter && h("div.muted.parsed", describedFilter(term.filter, topics)),
        term.parsed !== term.query && h("div.muted.parsed", term.parsed),
      ),
      figures(term.documents, term.with_families, term.unique),
      h("td", Object.entries(term.expansions).map(expansion)),
    );
  const heads = ["Documents", "With families", "Unique"].map((name) => h("th.figure", { scope: "col" }, name));
  const together = h("th", { scope: "row" }, `Any of them, in ${counted(searched, "document")}`);
  return h(
    "table.grid",
    h("thead", h("tr", h("th", { scope: "col" }, "Query"), heads, h("th", { scope: "col" }, "Stood for"))),
    h("tbody", terms.map(row)),
    h("tfoot", h("tr", together, figures(total, with_families), h("td"), h("td"))),
  );
}

const savedSearches = async () =>
  (await get("searches")).searches.filter(({ parameters }) => parameters.syntax === "boolean");

/** A saved search with a filter of its own goes by its name, since a line cannot hold the filter. */
function lineOf({ name, parameters: { q, filter = {} } }) {
  return [null, filterText(readState().filter)].includes(filterText(filter)) ? q : SAVED + name;
}

async function queriesOf(lines) {
  const saved = lines.some((line) => line.startsWith(SAVED)) ? await savedSearches() : [];
  return lines.map((line) => {
    if (!line.startsWith(SAVED)) return line;
    const found = saved.find(({ name }) => SAVED + name === line.trim());
    if (!found) throw new Error(`No Boolean search is saved as “${line.slice(SAVED.length)}”.`);
    return { q: found.parameters.q || "*", filter: found.parameters.filter };
  });
}

/** Selects the line that the server could not read, and shows where it went wrong. */
function markedMistake(error, lines, queries) {
  const place = Number(error.message.match(/Query (\d+):/)?.[1]) - 1;
  if (!lines[place]) throw error;
  const start = `\n${$("queries").value}\n`.indexOf(`\n${lines[place]}\n`);
  $("queries").focus();
  $("queries").setSelectionRange(start, start + lines[place].length);
  return mistake(error, queries[place].q ?? queries[place]);
}

async function report(lines, filter) {
  const queries = await queriesOf(lines);
  const [found, error] = await outcome(post("term-report", { queries, filter }));
  if (error) return markedMistake(error, lines, queries);
  const download = async () =>
    save(await request("POST", "term-report", { body: { queries, filter, format: "csv" } }), `${collection}-terms.csv`);
  return [
    found.warnings.map((text) => notice(withCode(text))),
    h("div.scroller", { tabindex: 0, role: "region", "aria-label": "The report" }, table(found, filter)),
    h("div.row", h("button", { onclick: () => attempt(download) }, icon("download"), "Save as CSV")),
  ];
}

function show() {
  const state = readState();
  const queries = $("queries")
    .value.split("\n")
    .filter((line) => line.trim());
  const go = ({ filter }) => {
    remember({ filter: filterText(filter) }, { replace: true });
    show();
  };
  load($("applied"), () => appliedChips(state, { topics, go }));
  if (queries.length) load($("report"), () => report(queries, state.filter));
}

collectionPage(async (status) => {
  if (!status.documents) return instead(needsDocuments());
  $("queries").value ||= stashed("terms") ?? "";
  $("queries").oninput = () => stash("terms", $("queries").value);
  $("add-saved").onclick = () =>
    attempt(async () => {
      const saved = await savedSearches();
      const lines = [...$("queries").value.split("\n"), ...saved.map(lineOf)];
      if (!saved.length) throw new Error("No Boolean search is saved.");
      stash("terms", ($("queries").value = [...new Set(lines)].filter(Boolean).join("\n")));
    });
  onSubmit($("terms"), show);
  if (status.model) ({ topics } = await get("topics"));
  show();
});

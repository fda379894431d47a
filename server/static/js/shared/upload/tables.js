// Showing a table's first rows, for the user to pick its columns.

import { collectionPath, post } from "../api.js";
import { fill, h, onSubmit } from "../dom.js";
import { loading, notice, warning } from "../states.js";
import { counted, withCode } from "../text.js";
import { formOf } from "./files.js";

const TABLE = /\.(csv|tsv|xlsx|xlsb|xls|ods|parquet|zip)$/i;
const ARCHIVE = /\.zip$/i;
const DELIMITED = /\.[ct]sv$/i;
const SAMPLE_BYTES = 500_000;
const MOST_PREVIEWED = 50;
const ROLES = { text: "Text", title: "Title", labels: "Labels", id: "Id", "": "Metadata" };
const OPTIONS = { text: "text_column", title: "title_column", labels: "label_column", id: "id_column" };

/** The start of a large text file, up to the end of a line. In UTF-16 that may take a byte more. */
async function sample({ file, path }) {
  if (!DELIMITED.test(path) || file.size <= SAMPLE_BYTES) return { file, path };
  const start = new Uint8Array(await file.slice(0, SAMPLE_BYTES).arrayBuffer());
  const end = start.lastIndexOf(10) + 1 || SAMPLE_BYTES;
  return { file: file.slice(0, end + (start[0] === 0xff ? end % 2 : 0)), path };
}

/** Tables with the same columns share one choice. `unread` are those that could not be shown. */
async function previews(name, files, options) {
  const [kinds, unread] = [new Map(), []];
  for (const one of files) {
    const reply = await post(`${collectionPath(name)}/previews`, formOf([await sample(one)]), options).catch((error) =>
      error.status === 413 ? { tables: [], skipped: [] } : Promise.reject(error),
    );
    if (!ARCHIVE.test(one.path)) unread.push(...reply.skipped);
    for (const table of reply.tables) {
      const key = table.header;
      if (!kinds.has(key)) kinds.set(key, { ...table, files: [] });
      kinds.get(key).files.push(one);
      kinds.get(key).problem ??= table.problem;
    }
  }
  return { tables: [...kinds.values()], unread };
}

const guessed = (table, column) => Object.keys(OPTIONS).find((role) => table.chosen[role]?.includes(column)) ?? "";

function picker(table) {
  const choices = table.columns.map((column) => {
    const option = ([value, name]) => h("option", { value, selected: value === guessed(table, column) }, name);
    return h("select", { "aria-label": `Use ${column} as` }, Object.entries(ROLES).map(option));
  });
  const columnsAs = (role) => table.columns.filter((_, place) => choices[place].value === role);

  // Only the text can come from several columns.
  function onchange({ target }) {
    for (const other of choices) {
      if (other !== target && other.value === target.value && target.value !== "text") other.value = "";
    }
  }

  /** Null where the guess stands. */
  function options() {
    const differs = (role) => String(columnsAs(role).sort()) !== String((table.chosen[role] ?? []).toSorted());
    if (!table.problem && !Object.keys(OPTIONS).some(differs)) return null;
    const isNamed = (role) =>
      differs(role) || role === "text" || (role !== "id" && (table.problem || columnsAs(role).length > 0));
    const named = Object.keys(OPTIONS).filter(isNamed);
    return Object.fromEntries(named.map((role) => [OPTIONS[role], columnsAs(role).length ? columnsAs(role) : [""]]));
  }

  const others = table.files.length - 1;
  const name = table.file + (others ? `, and ${counted(others, "table")} with the same columns` : "");
  const head = table.columns.map((column, place) => h("th", { scope: "col" }, h("bdi", column), choices[place]));
  const rows = table.rows.map((row) =>
    h(
      "tr",
      row.map((cell) => h("td", h("div", { dir: "auto" }, cell))),
    ),
  );
  const view = h(
    "div.stack",
    h("p.small", h("strong", h("bdi", name))),
    table.problem && notice(withCode(table.problem.replace(/ (Choose with|Name one of|Pass) .*/, " Pick it below."))),
    h("div.scroller", { onchange }, h("table.grid.preview", h("thead", h("tr", head)), h("tbody", rows))),
  );
  const isOpen = () => table.problem && !columnsAs("text").length && !columnsAs("title").length;
  const lacksText = () => table.problem?.includes("holds the text") && !columnsAs("text").length;
  return { view, options, header: table.header, files: table.files, isUnsettled: () => isOpen() || lacksText() };
}

function asked(element, { tables, unread }, total, optionsForm) {
  const pickers = tables.map(picker);
  const hint = h("div");
  return new Promise((resolve) => {
    const again = () => settle("again");
    function settle(answer) {
      optionsForm.removeEventListener("change", again);
      resolve(answer);
    }
    const form = h(
      "form.stack.picker",
      h("h3", { tabindex: -1 }, "Pick the columns"),
      h("p.muted.small", "Each row becomes a document. Several columns can be its text."),
      pickers.map(({ view }) => view),
      unread.map(({ file, reason }) => warning(h("bdi", file), ": ", withCode(reason))),
      hint,
      h(
        "div.row",
        h("button.primary", `Add ${counted(total, "file")}`),
        h("button", { type: "button", onclick: () => settle(null) }, "Cancel"),
      ),
    );
    onSubmit(form, () => {
      const isFirstTry = !hint.firstChild;
      if (!isFirstTry || !pickers.some(({ isUnsettled }) => isUnsettled())) return settle(pickers);
      fill(hint, warning("No column is picked as the text. Pick one, or add the files as they are."));
    });
    optionsForm.addEventListener("change", again);
    fill(element, form);
    if (!optionsForm.contains(document.activeElement)) form.firstChild.focus();
  });
}

/** A workbook or a zip may hold several tables, so there each choice names the header that it is for. */
function chosenFor(one, pickers) {
  const changed = pickers.filter((table) => table.files.includes(one) && table.options());
  if (!changed.length || DELIMITED.test(one.path)) return changed[0]?.options();
  return { tables: JSON.stringify(Object.fromEntries(changed.map((table) => [table.header, table.options()]))) };
}

/**
 * Gives the files, each table with the `options` picked for it, or null if the user cancels.
 * The tables of a folder or a zip are asked about only if one of them would otherwise be skipped.
 */
export async function withColumns(name, files, element, optionsForm, readOptions) {
  const tables = files.filter(({ file, path }) => file.size && TABLE.test(path)).slice(0, MOST_PREVIEWED);
  if (!tables.length) return files;
  fill(element, loading("Looking at the tables…"));
  const found = await previews(name, tables, readOptions());
  const isLoose =
    tables.some(({ path }) => !path.includes("/") && !ARCHIVE.test(path)) &&
    found.tables.length + found.unread.length > 0;
  if (!isLoose && !found.tables.some(({ problem }) => problem)) return files;
  const answer = await asked(element, found, files.length, optionsForm);
  if (answer === "again") return withColumns(name, files, element, optionsForm, readOptions);
  return answer && files.map((one) => ({ ...one, options: chosenFor(one, answer) }));
}

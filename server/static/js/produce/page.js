// Making a production. Its check is shown first, and only what was shown can be confirmed.

import { link } from "../shared/address.js";
import { get, post, request, save } from "../shared/api.js";
import { $, fill, h, icon, onSubmit } from "../shared/dom.js";
import { collectionPage, instead, may } from "../shared/shell.js";
import { attempt, load, needsDocuments, notice } from "../shared/states.js";
import { number, when, withCode } from "../shared/text.js";

const ROWS_SHOWN = 500;
const OUTCOMES = { produced: "Text only", slip_sheet: "Slip sheet", logged: "Left out" };
const COUNTS = {
  documents: "Documents produced",
  slip_sheets: "Slip sheets in place of withheld documents",
  left_out: "Withheld and not in the volume",
  natives: "Natives written",
  natives_withheld: "Natives not written, as they hold something withheld or edited",
  natives_not_kept: "Documents with no original, or whose original held something deleted",
};

function grid(label, heads, rows) {
  const head = h(
    "thead",
    h(
      "tr",
      heads.map((name) => h("th", { scope: "col" }, name)),
    ),
  );
  const row = ([first, ...rest]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", cell)),
    );
  const table = h("table.grid", head, h("tbody", rows.map(row)));
  return h("div.scroller", { tabindex: 0, role: "region", "aria-label": label }, table);
}

function downloads({ number: own, first }) {
  const button = (text, path, name) =>
    h(
      "button",
      { onclick: () => attempt(async () => save(await request("GET", `productions/${own}/${path}`), name)) },
      icon("download"),
      text,
    );
  return h("div.row", button("Volume", "volume", `${first}.zip`), button("Privilege log", "log", `${first}-log.csv`));
}

async function volumes() {
  const { productions } = await get("productions");
  const row = (one) => [
    `${one.first} to ${one.last}`,
    when(one.created_at),
    number(one.documents),
    number(one.slip_sheets),
    downloads(one),
  ];
  if (!productions.length) return h("p.muted", "There are none yet.");
  return grid("Earlier productions", ["Numbers", "Made", "Documents", "Slip sheets", "Files"], productions.map(row));
}

async function confirmed(body) {
  const made = await post("productions", body);
  load($("volumes"), volumes);
  return [notice(`Production ${made.number} is recorded: ${made.first} to ${made.last}.`), downloads(made)];
}

async function check(body) {
  const found = await post("productions", { ...body, dry_run: true });
  const remarked = found.items.filter((item) => item.reason);
  const row = ({ number: own, status, id, reason }) => [
    own,
    OUTCOMES[status],
    h("a", { href: link("document", { id }), dir: "auto" }, id),
    reason,
  ];
  const confirm = () => load($("check"), () => confirmed({ ...body, checked_at: found.sequence }));
  return [
    h("h2", `${found.first} to ${found.last}`),
    found.warnings.map((text) => notice(withCode(text))),
    grid(
      "The check",
      ["What", "Count"],
      Object.entries(COUNTS).map(([key, name]) => [name, number(found[key])]),
    ),
    remarked.length > 0 &&
      grid("What is held back", ["Number", "Becomes", "Document", "Why"], remarked.slice(0, ROWS_SHOWN).map(row)),
    remarked.length > ROWS_SHOWN && h("p.muted", `And ${number(remarked.length - ROWS_SHOWN)} more.`),
    h("div.row", h("button.primary", { onclick: confirm }, "Record this production")),
  ];
}

function asked() {
  const fields = new FormData($("production"));
  return {
    filter: { $query: fields.get("query") },
    prefix: String(fields.get("prefix")).trim(),
    start: Number(fields.get("start")) || null,
    withhold: fields.getAll("withhold"),
  };
}

collectionPage((status) => {
  if (!status.documents) return instead(needsDocuments());
  const choice = (label) =>
    h("label.choice", h("input", { type: "checkbox", name: "withhold", value: label }), " Withhold ", h("bdi", label));
  fill($("withhold"), Object.keys(status.labels).map(choice));
  $("production").hidden = !may("write");
  // A check holds only for the settings that it was made with.
  $("production").oninput = () => fill($("check"));
  onSubmit($("production"), () => load($("check"), () => check(asked())));
  load($("volumes"), volumes);
});

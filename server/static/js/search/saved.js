// Saved searches, which the library keeps for everyone.

import { query } from "../shared/address.js";
import { get, put, remove } from "../shared/api.js";
import { ask, textField } from "../shared/dialog.js";
import { $, fill, h, iconButton } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { load, notice, toast } from "../shared/states.js";
import { fromSaved, toSave } from "../shared/searches.js";
import { stateLink } from "../shared/links.js";
import { inAddress, readState } from "../shared/query.js";

const pathOf = (name) => `searches/${encodeURIComponent(name)}`;
const asStored = (parameters) => JSON.parse(JSON.stringify(parameters), (_, value) => value ?? undefined);
const addressOf = (parameters) => String(query(inAddress(fromSaved(asStored(parameters), readState(query({}))))));
const isSame = (one, other) => addressOf(one) === addressOf(other);
let revisions = new Map();

async function discard(name, go) {
  const text = h("p", "“", h("bdi", name), "” goes for everyone. No document is touched.");
  await ask("Delete the saved search?", text, { action: "Delete", isDangerous: true, run: () => remove(pathOf(name)) });
  showSaved(go);
}

export function showSaved(go) {
  const item = ({ name, parameters }) =>
    h(
      "li.row",
      stateLink(fromSaved(parameters, readState(query({}))), go, { title: parameters.q, dir: "auto" }, name),
      may("write") && iconButton("close", `Delete the saved search ${name}`, () => discard(name, go)),
    );
  return load($("saved"), async () => {
    const { searches } = await get("searches");
    revisions = new Map(searches.map(({ name, revision }) => [name, revision]));
    return searches.length > 0 && [h("h2", "Saved searches"), h("ul", searches.map(item))];
  });
}

export async function saveSearch(state, go) {
  const clash = h("div", { role: "status" });
  const check = (name) => fill(clash, revisions.has(name.trim()) && notice("This replaces the search of that name."));
  const value = state.q.trim().slice(0, 60);
  const field = textField("Name", {
    name: "name",
    value,
    maxlength: 200,
    oninput: ({ target }) => check(target.value),
  });

  async function run({ name }) {
    if (/^\.{0,2}$/.test(name.value.trim())) throw new Error("Give the search a name.");
    const own = name.value.trim();
    const wanted = await toSave(state);
    try {
      await put(pathOf(own), { ...wanted, revision: revisions.get(own) ?? "" });
    } catch (error) {
      if (error.code !== "stale_write") throw error;
      await showSaved(go);
      const now = (await get("searches")).searches.find((one) => one.name === own);
      // The earlier try was stored, and only its reply was lost.
      if (now && isSame(now.parameters, wanted)) return;
      error.message += now
        ? ` It now asks for “${now.parameters.q ?? ""}”. Save again to replace it.`
        : " It was deleted.";
      throw error;
    }
  }

  check(value);
  if (await ask("Save this search", [field, clash], { action: "Save", run })) toast("The search is saved.");
  await showSaved(go);
}

// The kept models: ticking some to compare, downloading the active one, serving another, and deleting one.

import { get, post, remove, request, save } from "../shared/api.js";
import { ask } from "../shared/dialog.js";
import { $, fill, h, iconButton } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { attempt, toast } from "../shared/states.js";
import { counted, number, when } from "../shared/text.js";

export const tickedModels = () => [...$("models").querySelectorAll(":checked")].map((box) => Number(box.value));

function activateButton({ version }) {
  async function onclick({ target: button }) {
    Object.assign(button, { disabled: true, textContent: "Activating…" });
    await attempt(async () => {
      await post(`models/${version}/activate`);
      toast(`Model ${version} now serves search and the map.`);
    });
    await attempt(showModels);
  }
  return h("button", { onclick, "aria-label": `Activate model ${version}` }, "Activate");
}

async function deleteModel({ version }) {
  const text = h("p", "Its codes go with it, and it cannot be brought back. The documents, labels and reports stay.");
  await ask(`Delete model ${version}?`, text, {
    action: "Delete",
    isDangerous: true,
    run: () => remove(`models/${version}`),
  });
  await attempt(showModels);
}

const controls = (model) =>
  h(
    "div.row",
    activateButton(model),
    iconButton("bin", `Delete model ${model.version}`, () => deleteModel(model)),
  );

const active = ({ version }) =>
  h(
    "div.row",
    h("span.badge.good", "Active"),
    iconButton("download", `Download model ${version}, with its codes`, () =>
      attempt(async () => save(await request("GET", "model"), `model-${version}.zip`)),
    ),
  );

function row(model, isComparable) {
  const name = `Model ${model.version}`;
  const held = model.held_out ? `, ${number(model.held_out)} held back` : "";
  return h(
    "li",
    h(
      "div.row",
      h("label.choice", isComparable && h("input", { type: "checkbox", value: model.version }), h("strong", name)),
      model.active ? active(model) : may("admin") && controls(model),
    ),
    h("p.muted.small", `${model.imported ? "Imported " : ""}${when(model.created_at)}`),
    h("p.muted.small", `${counted(model.sample, "document")}${held}`),
    h("p.muted.small", `${model.layers.join("-")}, ${model.preset}, seed ${model.seed}`),
  );
}

export async function showModels() {
  const { models } = await get("models");
  const isComparable = models.length > 1 && may("write");
  fill(
    $("models"),
    models.toReversed().map((model) => row(model, isComparable)),
  );
  $("models-section").hidden = !models.length;
  $("compare").hidden = !isComparable;
  $("compare").disabled = true;
  $("models").onchange = () => ($("compare").disabled = tickedModels().length < 2);
}

// The kept models: ticking some to compare, and serving another.

import { get, post } from "../shared/api.js";
import { $, fill, h } from "../shared/dom.js";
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

function row(model, isComparable) {
  const name = `Model ${model.version}`;
  const held = model.held_out ? `, ${number(model.held_out)} held back` : "";
  return h(
    "li",
    h(
      "div.row",
      h("label.choice", isComparable && h("input", { type: "checkbox", value: model.version }), h("strong", name)),
      model.active ? h("span.badge.good", "Active") : may("admin") && activateButton(model),
    ),
    h("p.muted.small", when(model.created_at)),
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

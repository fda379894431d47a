// The groups of copies, and taking a document out of a wrong one.

import { link } from "../shared/address.js";
import { get, post } from "../shared/api.js";
import { $, h } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { attempt, empty, load, toast } from "../shared/states.js";
import { counted, number } from "../shared/text.js";

const PAGE = 20;

export function showCopies(settings, offset = 0) {
  const redraw = (at = offset) =>
    showCopies(settings, at).then(() => $("groups").focus({ preventScroll: at === offset }));

  async function split(id) {
    const { reopened } = await post("duplicates/split", { ids: [id] });
    const unread = reopened.length
      ? ` ${counted(reopened.length, "document")} that nobody read went back to the queue.`
      : "";
    const run = () => post("duplicates/split", { ids: [id], undo: true }).then(() => redraw());
    toast(["“", h("bdi", id), `” now stands alone.${unread}`], { name: "Undo", run });
    await redraw();
  }

  const member = (id, title) =>
    h(
      "li.row",
      h("a", { href: link("document", { id }), dir: "auto" }, title || id),
      h("bdi.muted.small.spacer", id),
      may("write") &&
        h("button.quiet", { "aria-label": `Not a copy: ${id}`, onclick: () => attempt(() => split(id)) }, "Not a copy"),
    );
  const group = ({ ids, titles, exact, certain }) =>
    h(
      "section.card.stack",
      h("h2", `${number(ids.length)} ${exact ? "exact copies" : certain ? "records of one text" : "near copies"}`),
      h(
        "ul",
        ids.map((id, place) => member(id, titles[place])),
      ),
    );
  const turn = (text, to, isOpen) => isOpen && h("button", { onclick: () => redraw(to) }, text);

  return load($("groups"), async () => {
    const { groups, total } = await get("duplicates", { limit: PAGE, offset });
    if (!total) return empty("check", "No copies", "No two documents are the same, or nearly so.");
    const use = settings.distinct
      ? "An answer covers exact copies and records of one publication. Near copies are offered one after the other."
      : "This review offers every copy. With “One of each” in its settings, an answer would cover the exact ones.";
    return [
      h("p.muted", `${counted(total, "group")}. ${use}`),
      groups.map(group),
      h("div.row", turn("Previous", offset - PAGE, offset > 0), turn("Next", offset + PAGE, offset + PAGE < total)),
    ];
  });
}

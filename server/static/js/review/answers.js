// A reviewer's own earlier answers, each of which can be changed or withdrawn.

import { link } from "../shared/address.js";
import { get, post } from "../shared/api.js";
import { $, h } from "../shared/dom.js";
import { attempt, empty, load, toast } from "../shared/states.js";
import { counted, titleOf, when } from "../shared/text.js";

const PAGE = 50;

export function showAnswers(settings, reviewer, offset = 0) {
  const { label } = settings;
  const redraw = (at = offset) =>
    showAnswers(settings, reviewer, at).then(() => $("answers").focus({ preventScroll: at === offset }));

  function item(found) {
    const { decision, reason, note, number, created_at: time, kind } = found.answer;
    const [fits, title] = [decision === "added", titleOf(found)];
    const act = (text, path, body) => {
      async function onclick() {
        const { warnings = [] } = await post(path, { reviewer, ...body });
        toast(["Your answer on “", h("bdi", title), "” is changed. ", warnings.join(" ")]);
        await redraw();
      }
      return h("button.quiet", { "aria-label": `${text}: ${title}`, onclick: () => attempt(onclick) }, text);
    };
    const other = { ids: [found.id], [fits ? "reject" : "add"]: [label], note, resolve: kind === "resolution" };
    return h(
      "li.row",
      h(fits ? "span.badge.good" : "span.badge.bad", fits ? "Fits" : "Does not fit"),
      h("a", { href: link("document", { id: found.id }), dir: "auto" }, title),
      h("bdi.muted.small.spacer", [reason, note, time && when(time)].filter(Boolean).join(" · ")),
      act(fits ? "Change to “Does not fit”" : "Change to “Fits”", "labels", other),
      found.alone && number && act("Withdraw", "labels/undo", { number }),
    );
  }
  const turn = (text, to, isOpen) => isOpen && h("button", { onclick: () => redraw(to) }, text);

  return load($("answers"), async () => {
    const { documents, total } = reviewer ? await get("answers", { label, reviewer, limit: PAGE, offset }) : {};
    if (!total) return empty("review", "No answers yet", "What you answer while screening is listed here.");
    return [
      h("p.muted", `${counted(total, "answer")}, the latest first. The record keeps every change.`),
      h("section.card", h("ul.stack", documents.map(item))),
      h("div.row", turn("Previous", offset - PAGE, offset > 0), turn("Next", offset + PAGE, offset + PAGE < total)),
    ];
  });
}

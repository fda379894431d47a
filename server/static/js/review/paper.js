// A document to judge, with what reviewers have said of it.

import { link } from "../shared/address.js";
import { fullText, markedText } from "../shared/documents.js";
import { h } from "../shared/dom.js";
import { labelChip } from "../shared/labels.js";
import { highlighted, number, percent, placesOfSpans, shown, titleOf } from "../shared/text.js";

const FACTS_SHOWN = 4;
// In a longer text, the passage that a search found may be out of sight.
const LONG_TEXT = 1000;

function opinion({ reviewer, decision, reason, note, kind }) {
  const fits = decision === "added";
  return h(
    "li.row.small",
    h(fits ? "span.badge.good" : "span.badge.bad", fits ? "Fits" : "Does not fit"),
    h("strong", h("bdi", reviewer ?? "Not named"), kind === "resolution" && ", deciding"),
    [reason, note].map((text) => text && h("bdi", text)),
  );
}

function changesNotice({ id, title, changes, more }) {
  const item = ({ was, now }) =>
    h("li", was && h("del", h("bdi", was)), was && now && " → ", now && h("ins", h("bdi", now)));
  return h(
    "div.notice.caution.differences",
    h(
      "div.stack",
      h(
        "p",
        "A near copy of ",
        h("a", { href: link("document", { id }), target: "_blank" }, h("bdi", id)),
        ". It differs so:",
      ),
      h("ul", title !== null && h("li", "That one's title: ", h("bdi", title || "none")), changes.map(item)),
      more && h("p.small", "There are more differences than these."),
    ),
  );
}

function textOf(found, hints) {
  if (!found.differences) return fullText(found.text, hints ? found.words : []);
  const spans = found.differences.changes.filter(({ start, end }) => start < end).map(({ start, end }) => [start, end]);
  return markedText(found.text, placesOfSpans(found.text, spans));
}

/** Without `hints` there is no score and no marked word. */
export function paper(found, { hints = false, badge = null } = {}) {
  const whole = link("document", { id: found.id });
  const facts = Object.entries(found.metadata)
    .filter(([, value]) => shown(value).length <= 80)
    .slice(0, FACTS_SHOWN);
  const copies = found.copies?.length;
  return h(
    "article.stack",
    h("h2", h("a", { href: whole, target: "_blank", dir: "auto" }, titleOf(found))),
    h(
      "div.row.small.muted",
      hints && found.score !== null && h("span.badge.busy", `Score ${percent(found.score)}`),
      badge && h("span.badge", badge),
      copies > 0 && h("span.badge", `Stands for ${number(copies)} ${copies > 1 ? "copies" : "copy"} too`),
      found.labels.map(labelChip),
      facts.map(([key, value]) => h("span", h("bdi", key), ": ", h("bdi", shown(value)))),
    ),
    found.outdated && h("p.notice", "This was judged before, but not as it reads now."),
    found.differences && changesNotice(found.differences),
    found.judgements && h("ul.stack.opinions", found.judgements.map(opinion)),
    found.snippet &&
      found.text.length > LONG_TEXT &&
      h("p.notice", h("span", { dir: "auto" }, "… ", highlighted(found.snippet, found.highlights), " …")),
    (found.text || !found.cut) && textOf(found, hints),
    found.cut && h("p", h("a", { href: whole, target: "_blank" }, "The text goes on. Open all of it in a new tab.")),
  );
}

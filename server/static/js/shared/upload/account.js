// What became of an import, as the server has stored it.

import { h, icon } from "../dom.js";
import { notice, warning } from "../states.js";
import { counted, number, withCode } from "../text.js";

const LISTED_AT_ONCE = 500;
const NOTICES_SHOWN = 5;

/** A long list under a heading, which is drawn a part at a time. */
export function foldedList(heading, values, item, open = false) {
  const list = h("ul.skips", { tabindex: 0, "aria-label": heading });
  const more = h("button.quiet.small", { type: "button", onclick: extend }, "List more");
  function extend() {
    list.append(...values.slice(list.children.length, list.children.length + LISTED_AT_ONCE).map(item));
    more.hidden = list.children.length === values.length;
  }
  extend();
  return values.length > 0 && h("details", { open }, h("summary", heading), list, more);
}

export const plainItem = (text) => h("li", h("bdi", text));

const skipItem = ({ source, file, line, reason }) =>
  h(
    "li",
    h("strong", h("bdi", file || source), line ? `, line ${number(line)}` : ""),
    h("span.muted", withCode(reason)),
  );

const clashItem = ({ file, id, kept_as: kept }) =>
  h("li", h("strong", h("bdi", file)), h("span.muted", "“", h("bdi", kept), "” stands beside “", h("bdi", id), "”."));

export const skipList = (skipped, heading, open = false) => foldedList(heading, skipped, skipItem, open);

export function outcome({ added, updated, unchanged, counts: { skipped, pruned } }) {
  const others = Object.entries({ updated, unchanged, skipped, pruned }).filter(([, count]) => count);
  return [`${counted(added, "document")} added`, ...others.map(([what, count]) => `${number(count)} ${what}`)].join(
    ", ",
  );
}

/** Null once all of it has arrived and was read. */
export function shortfall({ finished, error, undo, counts: { unsent } }) {
  if (undo === "done") return null;
  if (unsent) return `${counted(unsent, "file")} not sent`;
  return finished ? null : error ? "Failed" : "Not finished";
}

function headline(account) {
  const { added, updated, unchanged, error, counts } = account;
  if (counts.unsent) return warning(h("strong", `${shortfall(account)}.`), ` ${outcome(account)}.`);
  if (error) return warning("It failed: ", withCode(error));
  if (!account.finished) return warning("It is still running, or was cut off. Some of its documents may be stored.");
  if (account.undo === "done") return notice(`This import was undone. It had: ${outcome(account)}.`);
  if (!(added + updated + unchanged + counts.pruned)) return warning(`${outcome(account)}.`);
  const [tone, symbol] = counts.skipped ? ["caution", "warning"] : ["good", "check"];
  return h(`div.notice.${tone}`, icon(symbol), h("p", `${outcome(account)}.`));
}

export function accountView(account) {
  const { seen, ...outcomes } = account.files;
  const files = Object.entries(outcomes).map(([what, count]) => `${number(count)} ${what.replace("_", " ")}`);
  const later = account.sent_later ? ` A later import brought ${counted(account.sent_later, "more file")}.` : "";
  const { repeated, notices } = account;
  const keptBoth = account.clashes.filter((clash) => clash.kept_as);
  const lost = `${counted(repeated.length, "id")} came more than once, and the last won`;
  return [
    headline(account),
    seen > 0 && h("p.muted.small", `${counted(seen, "file")} seen: ${files.join(", ")}.${later}`),
    !seen && later && h("p.muted.small", later),
    foldedList("What was not sent", account.unsent, plainItem, true),
    skipList(account.skipped, "What was skipped, and why", true),
    foldedList(lost, repeated, plainItem, true),
    foldedList("Where both texts were kept", keptBoth, clashItem, true),
    foldedList("What was pruned", account.pruned, plainItem),
    notices.slice(0, NOTICES_SHOWN).map((text) => notice(withCode(text))),
    foldedList("More notices", notices.slice(NOTICES_SHOWN), (text) => h("li", withCode(text))),
  ];
}

// One hit: its snippet, what it is filed under, why it was found, and marking it.

import { h, icon, iconButton } from "../shared/dom.js";
import { applyLabel, labelChip } from "../shared/labels.js";
import { capitalised, highlighted, opening, shown, titleOf } from "../shared/text.js";

const SIGNALS = {
  keyword: "Words",
  nearness: "Words together",
  detail: "Meaning",
  topic: "Topic",
  lsa: "LSA",
  hash: "Hash code",
};
const LABELS_SHOWN = 4;
const FACTS_SHOWN = 3;
const FIRST_FACTS = ["date", "year", "from", "to", "journal"];
const MARKED_WORDS = 8;
const LONG_SNIPPET = 170;

function explanation({ score, explain }) {
  const bar = ([name, part]) =>
    h(
      "div.signal",
      h("span", SIGNALS[name] ?? capitalised(name)),
      h("span.bar", { "--share": Math.max(part, 0) }),
      h("span", part.toFixed(2)),
    );
  const words = (heading, list) =>
    list.length > 0 && h("p", h("span.muted", heading), h("bdi", list.slice(0, 12).join(", ")));
  return h(
    "div.why",
    { hidden: true },
    h("div", Object.entries(explain.signals).map(bar)),
    h(
      "div",
      h("p", h("span.muted", "Score: "), score.toFixed(2)),
      words("Words it shares: ", explain.matched_terms) ||
        h("p", "It has none of your words, and was found by meaning."),
      words("Both are about: ", explain.topic_words),
    ),
  );
}

function whyButton(why) {
  const toggle = ({ currentTarget }) => {
    why.hidden = !why.hidden;
    currentTarget.setAttribute("aria-expanded", !why.hidden);
  };
  return h("button.quiet", { "aria-expanded": false, onclick: toggle }, "Why this hit");
}

/** A search by examples matches dozens of words, and marking them all would say nothing. */
function tellingHighlighted(text, spans, { matched_terms: words }) {
  if (words.length <= MARKED_WORDS) return highlighted(text, spans);
  const points = [...text];
  const isTelling = (span) =>
    words.slice(0, MARKED_WORDS).includes(
      points
        .slice(...span)
        .join("")
        .toLowerCase(),
    );
  return highlighted(text, spans.filter(isTelling));
}

function snippet({ snippet, highlights, text, explain }) {
  if (snippet === undefined) return h("p.snippet", { dir: "auto" }, opening(text));
  // The API does not say where it cut. A long snippet that starts or stops in mid-sentence shows it.
  const isLong = snippet.length > LONG_SNIPPET;
  const cuts = [
    isLong && /^\p{Ll}/u.test(snippet) && ".cut-start",
    isLong && /[\p{L}\p{N},]$/u.test(snippet) && ".cut-end",
  ];
  return h(
    `p.snippet${cuts.filter(Boolean).join("")}`,
    { dir: "auto" },
    tellingHighlighted(snippet, highlights, explain),
  );
}

const plain = (value) => shown(value).replace(/^(\d{4}-\d\d-\d\d)T(\d\d:\d\d)[:\d.]*(Z|\+00:00)?$/, "$1 $2");

function facts(hit) {
  const isRepeat = (key) => "from_address" in hit.metadata && /^(x_|from_address$|recipients$|message_id$)/.test(key);
  const order = (key) => (FIRST_FACTS.includes(key) ? FIRST_FACTS.indexOf(key) : FIRST_FACTS.length);
  const brief = Object.entries(hit.metadata)
    .filter(([key, value]) => value !== null && shown(value).length <= 40 && !isRepeat(key))
    .sort(([one], [other]) => order(one) - order(other));
  const hiddenLabels = hit.labels.length - LABELS_SHOWN;
  return [
    hit.labels.slice(0, LABELS_SHOWN).map(labelChip),
    hiddenLabels > 0 && h("span", `+${hiddenLabels}`),
    hit.page && h("span", `page ${hit.page}`),
    brief.slice(0, FACTS_SHOWN).map(([key, value]) => h("span.fact", h("bdi", key), " ", h("bdi", plain(value)))),
  ];
}

/** `suggested` are the labels that the list was filtered by. With several, the hit's own suggestions tell which it has. */
function verdicts(hit, suggested, changed) {
  const own = (hit._suggested ?? hit.suggested ?? []).map(({ label }) => label);
  const open = suggested.filter((label) => !hit.labels.includes(label) && own.includes(label));
  const button = (symbol, name, verdict, label) =>
    iconButton(symbol, `${name} ${label}`, () => applyLabel([hit.id], verdict, label, changed));
  return open.map((label) =>
    h(
      "span.chip",
      h("bdi", `${label}?`),
      button("check", "Accept", "add", label),
      button("close", "Reject", "reject", label),
    ),
  );
}

export function hitItem(hit, { href, marks, place, badges, suggested, changed }) {
  const why = hit.explain && explanation(hit);
  const title = hit.title_highlights ? tellingHighlighted(hit.title, hit.title_highlights, hit.explain) : titleOf(hit);
  const mark = (kind, symbol, text) =>
    h(
      "button.quiet.mark",
      {
        "data-mark": kind,
        "data-id": hit.id,
        "aria-pressed": marks.has(kind, hit.id),
        onclick: () => marks.toggle(kind, hit.id),
      },
      icon(symbol),
      text,
    );
  return h(
    "li.hit",
    h(
      "div.hit-head",
      place && h("span.place", place),
      h("h3", h("a", { href, dir: "auto", "data-key": `hit ${hit.id}` }, title)),
      badges.map((text) => text && h("span.badge", text)),
    ),
    snippet(hit),
    (hit.matched_fields ?? []).map(({ field, snippet, highlights }) =>
      h("p.snippet", { dir: "auto" }, h("span.muted", `${field}: `), highlighted(snippet, highlights)),
    ),
    h(
      "div.hit-foot",
      h("div.row.filed", verdicts(hit, suggested, changed), facts(hit)),
      h(
        "div.row.actions",
        mark("more", "plus", "More like this"),
        why && [mark("less", "minus", "Less"), whyButton(why)],
      ),
    ),
    why,
  );
}

// Changing a filter, and showing what narrows or steers the search as chips.

import { fetchDocuments } from "../shared/documents.js";
import { h, iconButton } from "../shared/dom.js";
import { shown, titleOf } from "../shared/text.js";
import { isObject } from "./state.js";

const FIELDS = new Map([
  ["labels", "Label"],
  ["_topic", "Topic"],
  ["_suggested", "Suggested label"],
]);
const TESTS = new Map([
  ["$in", ""],
  ["$gte", "from "],
  ["$lte", "to "],
]);

/** Ends the last day of a range. A stored date may go on with a time, and this sorts after any. */
export const DAY_END = "~";

export const fieldName = (field) => FIELDS.get(field) ?? field.replace(/^metadata\./, "");

export const valueName = (field, value, topics) =>
  (field === "_topic" && topics.find(({ topic }) => topic === value)?.name) || shown(value);

export const chosenValues = (filter, field) => [filter[field]?.$in ?? []].flat();

export function withCondition(filter, field, condition) {
  const { [field]: _, ...others } = filter;
  return condition ? { ...others, [field]: condition } : others;
}

export function withValueToggled(filter, field, value) {
  const chosen = chosenValues(filter, field);
  const others = chosen.filter((one) => JSON.stringify(one) !== JSON.stringify(value));
  const $in = others.length < chosen.length ? others : [...chosen, value];
  return withCondition(filter, field, $in.length ? { $in } : null);
}

function described(field, condition, topics) {
  if (!isObject(condition)) return shown(condition);
  const operand = (values) =>
    [values]
      .flat()
      .map((value) => valueName(field, value, topics))
      .join(" or ");
  const parts = Object.entries(condition).map(([test, values]) => (TESTS.get(test) ?? `${test} `) + operand(values));
  return "$lte" in condition ? parts.join(" ").replace(DAY_END, "") : parts.join(" ");
}

const chip = (kind, text, remove) =>
  h(
    "span.chip.applied",
    h("span.muted", kind),
    h("bdi", { title: text }, text),
    iconButton("close", `Remove ${kind} ${text}`, remove),
  );

export async function appliedChips(state, { topics, go }) {
  const examples = await Promise.all([...state.more, ...state.less].map((id) => fetchDocuments([id])));
  const name = (id) => titleOf(examples.flat().find((found) => found.id === id) ?? { id });
  const exampleChips = (kind, text) =>
    state[kind].map((id) => chip(text, name(id), () => go({ [kind]: state[kind].filter((other) => other !== id) })));
  const filterChip = ([field, condition]) =>
    chip(fieldName(field), described(field, condition, topics), () =>
      go({ filter: withCondition(state.filter, field, null) }),
    );
  return [
    exampleChips("more", "More like"),
    exampleChips("less", "Less like"),
    Object.entries(state.filter).map(filterChip),
  ];
}

// Changing a filter, and showing what narrows or steers the search as chips.

import { fetchDocuments } from "./documents.js";
import { h, iconButton } from "./dom.js";
import { shown, titleOf } from "./text.js";
import { isObject, readState } from "./query.js";

const FIELDS = new Map([
  ["labels", "Label"],
  ["_topic", "Topic"],
  ["_subtopic", "Smaller topic"],
  ["_undecided", "Suggested label"],
  ["_suggested", "Suggested or given label"],
  ["_rejected", "Rejected label"],
  ["_thread", "Thread"],
  ["_family", "Family"],
  ["_copies", "Copies"],
  ["metadata.from_address", "Sender"],
  ["metadata.recipients", "Recipient"],
  ["metadata.file_type", "File type"],
  ["$query", "Boolean"],
]);
const TESTS = new Map([
  ["$in", ""],
  ["$gte", "from "],
  ["$lte", "to "],
]);

export const fieldName = (field) => FIELDS.get(field) ?? field.replace(/^metadata\./, "");

export function valueName(field, value, topics) {
  const named = { _topic: topics, _subtopic: topics.flatMap(({ subtopics }) => subtopics) }[field];
  return named?.find?.((one) => one[field.slice(1)] === value)?.name ?? shown(value);
}

/** A hint, if a range ends before it starts. */
export function reversedRange(field, condition) {
  const { $gte, $lte } = condition ?? {};
  const isReversed = $gte > $lte && !(typeof $gte === "string" && $gte.startsWith($lte));
  return isReversed ? `${fieldName(field)}: From (${$gte}) is later than To (${$lte}). Swap them.` : null;
}

export const chosenValues = (filter, field) => [filter[field]?.$in ?? []].flat();

export function withCondition(filter, field, condition) {
  const { [field]: _, ...others } = filter;
  return condition ? { ...others, [field]: condition } : others;
}

/** A control may be older than the address, so a change starts from the address and undoes no other. */
export const narrowed = (field, condition) => ({ filter: withCondition(readState().filter, field, condition) });

export function ticked(field, value, isOn) {
  const others = chosenValues(readState().filter, field).filter((one) => JSON.stringify(one) !== JSON.stringify(value));
  const $in = isOn ? [...others, value] : others;
  return narrowed(field, $in.length ? { $in } : null);
}

function described(field, condition, topics) {
  if (!isObject(condition)) return shown(condition);
  const operand = (values) =>
    [values]
      .flat()
      .map((value) => valueName(field, value, topics))
      .join(" or ");
  const parts = Object.entries(condition).map(([test, values]) => (TESTS.get(test) ?? `${test} `) + operand(values));
  return parts.join(" ");
}

export const describedFilter = (filter, topics) =>
  Object.entries(filter)
    .map(([field, condition]) => `${fieldName(field)} ${described(field, condition, topics)}`)
    .join(", ");

const chip = (kind, text, remove) =>
  h(
    "span.chip.applied",
    h("span.muted", kind),
    h("bdi", { title: text }, text),
    iconButton("close", `Remove ${kind} ${text}`, remove),
  );

/** `go` gets the change that a chip's button asks for. */
export async function appliedChips(state, { topics, go }) {
  const examples = await Promise.all([...state.more, ...state.less].map((id) => fetchDocuments([id])));
  const name = (id) => titleOf(examples.flat().find((found) => found.id === id) ?? { id });
  const exampleChips = (kind, text) =>
    state[kind].map((id) =>
      chip(text, name(id), () => go({ [kind]: readState()[kind].filter((other) => other !== id) })),
    );
  const filterChip = ([field, condition]) =>
    chip(fieldName(field), described(field, condition, topics), () => go(narrowed(field, null)));
  return [
    exampleChips("more", "More like"),
    exampleChips("less", "Less like"),
    Object.entries(state.filter).map(filterChip),
  ];
}

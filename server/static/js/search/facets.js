// The side column of values to narrow a search by.

import { colourOf } from "../shared/colours.js";
import { fill, h, onSubmit } from "../shared/dom.js";
import { may } from "../shared/shell.js";
import { number, shown } from "../shared/text.js";
import { fetchCounts } from "../shared/searches.js";
import { DATE, fieldsToFilter, timeField } from "./fields.js";
import {
  chosenValues,
  fieldName,
  narrowed,
  reversedRange,
  ticked,
  valueName,
  withCondition,
} from "../shared/filters.js";

const SHORT_LIST = 6;
const METADATA_FIELDS = 12;
const unfolded = new Set();

function fieldsFor(status, filter) {
  const filtered = Object.keys(filter).filter((field) => field.startsWith("metadata."));
  const metadata = [...new Set([timeField(), ...filtered, ...fieldsToFilter()])]
    .filter(Boolean)
    .slice(0, METADATA_FIELDS);
  const own = [
    may("read") && status.model && "_topic",
    ("_topic" in filter || "_subtopic" in filter) && "_subtopic",
    status.labelled && "labels",
    may("read") && status.classifier && "_undecided",
    may("read") && status.classifier && "_rejected",
  ];
  // Sorted, so that a field does not move when it is chosen.
  return [...own, timeField(), ...metadata.filter((field) => field !== timeField()).sort()].filter(Boolean);
}

const count = async (state, fields) => (await fetchCounts(state, fields)).facets;

/** A field is counted without its own condition, or ticking one value would hide the others. */
async function countAll(state, fields) {
  const free = fields.filter((field) => !(field in state.filter));
  const bound = fields.filter((field) => field in state.filter);
  const counts = await Promise.all([
    free.length ? count(state, free) : {},
    ...bound.map((field) => count({ ...state, filter: withCondition(state.filter, field, null) }, [field])),
  ]);
  return Object.assign({}, ...counts);
}

function checklist(field, values, { filter, topics, go }) {
  const chosen = chosenValues(filter, field).map((value) => JSON.stringify(value));
  const most = values[0].count;
  const items = values.map(({ value, count }, place) => {
    const checked = chosen.includes(JSON.stringify(value));
    const onchange = ({ target }) => go(ticked(field, value, target.checked));
    const name = valueName(field, value, topics);
    return h(
      place < SHORT_LIST || checked ? "label.value" : "label.value.extra",
      { title: name, "--share": count / most, "--colour": field === "_topic" ? colourOf(value) : "var(--muted)" },
      h("input", { type: "checkbox", checked, onchange, "data-key": `${field} ${shown(value)}` }),
      h("bdi", name),
      h("span.muted", number(count)),
    );
  });
  const list = h("div.values", items);
  const more = h("button.quiet.small", { hidden: values.length <= SHORT_LIST, "data-key": field });
  const fold = (isOpen) => {
    unfolded[isOpen ? "add" : "delete"](field);
    list.classList.toggle("unfolded", isOpen);
    more.textContent = isOpen ? "Fewer" : `${number(values.length - SHORT_LIST)} more`;
  };
  more.onclick = () => fold(!unfolded.has(field));
  fold(unfolded.has(field));
  return [list, more];
}

function range(field, type, { filter, go }) {
  const bound = (name, label) => {
    const attributes = { type, name, value: filter[field]?.[name] ?? "", step: "any", "data-key": `${field} ${name}` };
    const named = { "aria-label": `${fieldName(field)}: ${label.toLowerCase()}` };
    return h("label", h("span.muted", label), h("input", { ...attributes, ...named }));
  };
  const [apply, hint] = [h("button", { "data-key": field }, "Apply"), h("p.bad.small", { role: "alert" })];
  const form = h(`form.range.${type}`, bound("$gte", "From"), bound("$lte", "To"), apply, hint);
  return onSubmit(form, ({ $gte, $lte }) => {
    const read = ({ name, value }) => [name, type === "number" ? Number(value) : value];
    const given = [$gte, $lte].filter((input) => input.value).map(read);
    const condition = given.length ? Object.fromEntries(given) : null;
    fill(hint, reversedRange(field, condition));
    if (!hint.firstChild) go(narrowed(field, condition));
  });
}

/** Null where a field would not narrow anything in a useful way. */
function control(field, values, context) {
  if (!values.length) return null;
  if (!field.startsWith("metadata.") || chosenValues(context.filter, field).length)
    return checklist(field, values, context);
  if (values.every(({ value, from }) => DATE.test(shown(from ?? value)))) return range(field, "date", context);
  if (values.length > SHORT_LIST || field in context.filter) {
    if (values.every(({ value }) => typeof value === "number")) return range(field, "number", context);
    if (values[0].count === 1) return null;
  }
  return checklist(field, values, context);
}

export async function facetList(state, { status, topics, go }) {
  const fields = fieldsFor(status, state.filter);
  const counts = await countAll(state, fields);
  const facets = fields.map((field) => {
    const content = control(field, counts[field], { filter: state.filter, topics, go });
    return content && h("fieldset.facet", h("legend", h("bdi", fieldName(field))), content);
  });
  return facets.some(Boolean) ? facets : h("p.muted.small", "Topics, labels and metadata to filter by appear here.");
}

// The URL holds each page's state, so that any view can be bookmarked or sent.

export const parameters = () => new URLSearchParams(location.search);
export const collection = parameters().get("collection");

export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
}

export const link = (page, values = {}) => `/${page}?${query({ collection, ...values })}`;

export const filterLink = (field, value, values = {}) =>
  link("search", { ...values, filter: JSON.stringify({ [field]: { $in: [value] } }) });

export function remember(values, { replace = false } = {}) {
  const url = link(location.pathname.slice(1), values);
  if (url !== location.pathname + location.search) history[replace ? "replaceState" : "pushState"](null, "", url);
}

// Calls to the public API, with the key that the browser keeps.

import { collection, query } from "./address.js";
import { h } from "./dom.js";

const KEY = "nearfold-key";
/** A shared link's token is kept apart, so that it never takes the place of the reader's own key. */
const LINK = "nearfold-link";
export const REVIEWER = "nearfold-reviewer";

export const storedKey = () => sessionStorage.getItem(LINK) ?? sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
export const storeKey = (key, lasting) => (lasting ? localStorage : sessionStorage).setItem(KEY, key);
export const storeLinkToken = (token) => sessionStorage.setItem(LINK, token);

function forget(isMeant) {
  for (const storage of [sessionStorage, localStorage]) {
    for (const name of [KEY, LINK]) if (isMeant(storage.getItem(name))) storage.removeItem(name);
  }
}

export const forgetKey = () => forget(() => true);

/** A link that has expired must not sign its reader out of their own key. */
export const forgetRefusedKey = (key) => forget((stored) => stored === key);

export const collectionPath = (name) => `/v1/collections/${encodeURIComponent(name)}`;
export const documentPath = (id) => `documents/${encodeURIComponent(id)}`;

export class ApiError extends Error {
  constructor({ code, message, position = null }, status = 0) {
    super(message);
    Object.assign(this, { code, status, position });
  }
}

/** @returns {never} */
function unreachable() {
  const message = "The server did not answer. Check the connection, and try again.";
  throw new ApiError({ code: "unreachable", message });
}

/** Keeps whole numbers past 2^53, such as account numbers, digit for digit. */
export function parseJson(text) {
  const { rawJSON } = /** @type {any} */ (JSON);
  if (!rawJSON || !/[^.\d]\d{16}/.test(text)) return JSON.parse(text);
  const isLong = (value, source) => typeof value === "number" && /^-?\d{16,}$/.test(source);
  return JSON.parse(text, (_, value, { source }) => (isLong(value, source) ? rawJSON(source) : value));
}

/** A path with no leading slash lies under the page's collection. */
export async function request(method, path, { values = {}, body = null, key = storedKey() } = {}) {
  const whole = path.startsWith("/") ? path : `${collectionPath(collection)}/${path}`;
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  // Without keys, this tells whose opinion it is when a label that is under review is changed on any page.
  if (localStorage.getItem(REVIEWER)) headers["Nearfold-Reviewer"] = encodeURIComponent(localStorage.getItem(REVIEWER));
  // A page that outlives its collection must not create it again.
  if (location.pathname !== "/" && method !== "GET") headers["If-Match"] = "*";
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`${whole}?${query(values)}`, { method, headers, body }).catch(unreachable);
  if (response.ok) return response;
  const unexplained = { code: "http_error", message: `The server answered with status ${response.status}.` };
  const error = new ApiError(await response.json().catch(() => unexplained), response.status);
  if (response.status === 401) dispatchEvent(new CustomEvent("unauthorized", { detail: { error, key } }));
  throw error;
}

const json = async (response) => parseJson(await (await response).text().catch(unreachable));
export const get = (path, values) => json(request("GET", path, { values }));
export const post = (path, body = {}, values = {}) => json(request("POST", path, { body, values }));
export const put = (path, body) => json(request("PUT", path, { body }));
export const remove = (path) => json(request("DELETE", path));

/** Gives the reply and null, or null and the error. */
export const outcome = (asking) =>
  asking.then(
    (reply) => [reply, null],
    (error) => [null, error],
  );

/** A plain link cannot carry the key, so files are fetched and then handed to the browser. */
export async function save(response, name) {
  const href = URL.createObjectURL(await response.blob().catch(unreachable));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const exportDocuments = async (body) =>
  save(await request("POST", "export", { body }), `${collection}.${body.format}`);

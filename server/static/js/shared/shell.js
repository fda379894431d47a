// What every page does first: sign in if need be, fill the top bar, and find the collection.

import { collection, link } from "./address.js";
import {
  collectionPath,
  forgetKey,
  forgetRefusedKey,
  get,
  request,
  storedKey,
  storeKey,
  storeLinkToken,
} from "./api.js";
import { $, fill, h, onSubmit } from "./dom.js";
import { empty, problem } from "./states.js";
import { when } from "./text.js";

const ROLES = ["search", "read", "write", "admin"];
const SEARCH_PAGES = ["/search", "/document"];

export const may = (role) => ROLES.indexOf(document.body.dataset.role) >= ROLES.indexOf(role);
export const fetchStatus = () => get(collectionPath(collection));

function showOnly(id) {
  for (const part of ["opening", "sign-in", "content"]) $(part).hidden = part !== id;
}

/** Puts a state in place of the whole page. */
export function instead(state) {
  fill($("opening"), state);
  showOnly("opening");
}

async function signIn({ key, remember }) {
  const given = key.value.trim();
  try {
    if (!/^[!-~]+$/.test(given)) throw new Error("That is not a key. A key starts with nf_ and has no spaces.");
    await request("GET", "/v1/access", { key: given });
  } catch (error) {
    return fill($("sign-in-error"), problem(error));
  }
  forgetKey();
  storeKey(given, remember.checked);
  location.reload();
}

function askForKey({ detail: { error, key } }) {
  forgetRefusedKey(key);
  if (error.code === "expired") fill($("sign-in-error"), problem(error));
  for (const id of ["switcher", "tabs", "account"]) $(id).hidden = true;
  showOnly("sign-in");
  $("sign-in").elements.key.focus();
}

function showAccount(access) {
  // All that the pages do beyond searching draws on the whole collection.
  document.body.dataset.role = access.filtered ? "search" : access.role;
  $("account").hidden = !storedKey();
  const until = access.expires_at ? `, until ${when(access.expires_at)}` : "";
  $("role").textContent = `${access.filtered ? "some documents" : `${access.role} key`}${until}`;
  $("sign-out").onclick = () => {
    forgetKey();
    location.assign("/");
  };
}

function showTabs(collections) {
  const { page } = $("tabs").querySelector("[aria-current]").dataset;
  const options = collections.map(({ name }) => h("option", { value: name, selected: name === collection }, name));
  fill($("switcher"), options).onchange = ({ target }) => location.assign(link(page, { collection: target.value }));
  for (const tab of $("tabs").children) tab.href = link(tab.dataset.page);
  $("switcher").hidden = $("tabs").hidden = false;
  document.title = `${collection} · ${document.title}`;
}

/** A shared link has its token after the #, which no server sees. It serves this tab alone, and leaves the address. */
function takeKeyFromLink() {
  const [, key] = location.hash.match(/^#key=([\w.-]+)$/) ?? [];
  if (!key) return;
  storeLinkToken(key);
  history.replaceState(history.state, "", location.pathname + location.search);
}

/** `show` gets the caller's access and the collections that it reaches. */
export async function libraryPage(show) {
  addEventListener("unauthorized", (/** @type {CustomEvent} */ event) => askForKey(event));
  addEventListener("hashchange", () => location.hash.startsWith("#key=") && location.reload());
  onSubmit($("sign-in"), signIn);
  takeKeyFromLink();
  try {
    const access = await get("/v1/access");
    showAccount(access);
    await show({ access, ...(await get("/v1/collections")) });
  } catch (error) {
    if (error.status !== 401) instead(problem(error, () => location.reload()));
  }
}

export const reveal = () => showOnly("content");

/** `show` gets the status of the collection that the URL names. */
export function collectionPage(show) {
  if (!collection) return location.replace("/");
  return libraryPage(async ({ collections }) => {
    if (!may("read") && !SEARCH_PAGES.includes(location.pathname)) return location.replace(link("search"));
    const listed = collections.find(({ name }) => name === collection);
    if (!listed) {
      const text = ["“", h("bdi", collection), "” may have been deleted, or your key may not reach it."];
      return instead(empty("search", "No such collection", text, h("a.button", { href: "/" }, "All collections")));
    }
    showTabs(collections);
    // While the index catches up its status is an old one, by which a full collection could pass for empty.
    const status = { ...(await fetchStatus()), documents: listed.documents };
    reveal();
    await show(status);
  });
}

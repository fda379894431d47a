// The library: its collections, and making a new one.

import { link } from "../shared/address.js";
import { collectionPath, get } from "../shared/api.js";
import { $, fill, h, icon } from "../shared/dom.js";
import { libraryPage, may, reveal } from "../shared/shell.js";
import { empty } from "../shared/states.js";
import { capitalised, counted } from "../shared/text.js";
import { acceptUploads } from "../shared/upload/accept.js";
import { shortfall } from "../shared/upload/account.js";

function badge({ name, documents, model }, tasks) {
  const isTraining = (task) => task.collection === name && task.kind === "train" && !task.finished_at;
  if (tasks.some(isTraining)) return h("span.badge.busy", "Training");
  return model ? h("span.badge.good", "Trained") : h("span.badge", documents ? "Keywords only" : "Empty");
}

async function card(found, tasks) {
  const { imports = [] } = may("read") ? await get(`${collectionPath(found.name)}/imports`, { limit: 1 }) : {};
  const lacking = imports.length > 0 && shortfall(imports[0]);
  const to = (page) => link(page, { collection: found.name });
  const pages = may("read") ? ["overview", "search", ...(found.model ? ["map"] : [])] : ["search"];
  return h(
    "li.card.stack",
    h(
      "div.row",
      h("h2", h("a", { href: to(found.model ? "search" : "overview"), dir: "auto" }, found.name)),
      badge(found, tasks),
    ),
    h("p.muted", counted(found.documents, "document")),
    lacking && h("p.small", h("a.bad", { href: to("overview") }, `Last import: ${lacking.toLowerCase()}`)),
    h(
      "div.row.ways",
      pages.map((page) => h("a.button.quiet", { href: to(page) }, icon(page), capitalised(page))),
    ),
  );
}

async function list(collections) {
  const { tasks = [] } = may("read") ? await get("/v1/tasks") : {};
  fill($("collections"), await Promise.all(collections.map((found) => card(found, tasks))));
  $("library").hidden = !collections.length;
  $("welcome").hidden = collections.length > 0 || !may("write");
  $("create-heading").textContent = collections.length ? "New collection" : "Start by adding documents";
}

/** A new collection must never pour files into one that exists. */
async function nameFor(files) {
  const typed = $("name").value.trim();
  if ($("name").readOnly) return typed;
  const { collections } = await get("/v1/collections");
  if (typed.includes("/")) throw new Error("A collection's name cannot hold a slash. Change it and try again.");
  if (collections.some(({ name, documents }) => name === typed && documents))
    throw new Error(`“${typed}” exists. Choose another name and try again, or add the files in its Overview.`);
  const [top, ...below] = files[0].path.split("/");
  const stem = (below.length ? top : files.length === 1 && top.split(".")[0]) || "documents";
  let name = stem.slice(0, 90);
  for (let copy = 2; collections.some((found) => found.name === name); copy++) name = `${stem.slice(0, 90)} ${copy}`;
  return typed || name;
}

async function offerNextStep(name, isWhole) {
  if (!$("name").readOnly && $("name").value.trim() === name) $("name").value = "";
  const to = (page) => link(page, { collection: name });
  const { collections } = await get("/v1/collections");
  await list(collections);
  if (!isWhole || !collections.some((found) => found.name === name && found.documents)) return;
  const train = may("admin") && h("a.button.primary", { href: to("overview") }, "Next: train a model");
  $("uploaded").prepend(h("h3", "In “", h("bdi", name), "”"));
  $("uploaded").append(h("div.row", train, h("a.button", { href: to("search") }, "Search now")));
  $("uploaded").scrollIntoView({ block: "nearest" });
}

libraryPage(async ({ access, collections }) => {
  await list(collections);
  $("create").hidden = !may("write") || (access.collection !== null && collections.length > 0);
  Object.assign($("name"), { value: access.collection ?? "", readOnly: access.collection !== null });
  if (!$("create").hidden) acceptUploads(nameFor, offerNextStep);
  else if (!collections.length)
    fill($("nothing"), empty("overview", "Nothing here yet", "Adding documents takes a key with the write role."));
  reveal();
});

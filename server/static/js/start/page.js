// The library: its collections, and making a new one.

import { link } from "../shared/address.js";
import { get } from "../shared/api.js";
import { $, fill, h, icon } from "../shared/dom.js";
import { libraryPage, may, reveal } from "../shared/shell.js";
import { empty } from "../shared/states.js";
import { capitalised, counted } from "../shared/text.js";
import { acceptUploads } from "../shared/upload.js";

function badge({ name, documents, model }, tasks) {
  const isTraining = (task) => task.collection === name && task.kind === "train" && !task.finished_at;
  if (tasks.some(isTraining)) return h("span.badge.busy", "Training");
  return model ? h("span.badge.good", "Trained") : h("span.badge", documents ? "Keywords only" : "Empty");
}

function card(found, tasks) {
  const to = (page) => link(page, { collection: found.name });
  const pages = found.model ? ["overview", "search", "map"] : ["overview", "search"];
  return h(
    "li.card.stack",
    h(
      "div.row",
      h("h2", h("a", { href: to(found.model ? "search" : "overview"), dir: "auto" }, found.name)),
      badge(found, tasks),
    ),
    h("p.muted", counted(found.documents, "document")),
    h(
      "div.row.ways",
      pages.map((page) => h("a.button.quiet", { href: to(page) }, icon(page), capitalised(page))),
    ),
  );
}

async function list(collections) {
  const { tasks } = await get("/v1/tasks");
  fill(
    $("collections"),
    collections.map((found) => card(found, tasks)),
  );
  $("library").hidden = !collections.length;
  $("welcome").hidden = collections.length > 0 || !may("write");
  $("create-heading").textContent = collections.length ? "New collection" : "Start by adding documents";
}

/** A name that nobody typed must not pour files into a collection that exists. */
function nameFor(files, collections) {
  const typed = $("name").value.trim();
  if (typed.includes("/"))
    throw new Error("A collection's name cannot hold a slash. Change it and add the files again.");
  const [top, ...below] = files[0].path.split("/");
  const stem = (below.length ? top : files.length === 1 && top.split(".")[0]) || "documents";
  let name = stem.slice(0, 90);
  for (let copy = 2; collections.some((found) => found.name === name); copy++) name = `${stem.slice(0, 90)} ${copy}`;
  return ($("name").value = typed || name);
}

async function offerNextStep(name) {
  const to = (page) => link(page, { collection: name });
  const { collections } = await get("/v1/collections");
  await list(collections);
  if (!collections.some((found) => found.name === name && found.documents)) return;
  const train = may("admin") && h("a.button.primary", { href: to("overview") }, "Next: train a model");
  $("uploaded").append(h("div.row", train, h("a.button", { href: to("search") }, "Search now")));
  $("uploaded").scrollIntoView({ block: "nearest" });
}

libraryPage(async ({ access, collections }) => {
  await list(collections);
  $("create").hidden = !may("write") || (access.collection !== null && collections.length > 0);
  Object.assign($("name"), { value: access.collection ?? "", readOnly: access.collection !== null });
  if (!$("create").hidden) acceptUploads((files) => nameFor(files, collections), offerNextStep);
  else if (!collections.length)
    fill($("nothing"), empty("overview", "Nothing here yet", "Adding documents takes a key with the write role."));
  reveal();
});

// A document's original: downloading any, and seeing the pages of a PDF or a picture as the server draws them.

import { request, save } from "../shared/api.js";
import { $, h, iconButton } from "../shared/dom.js";
import { attempt, load } from "../shared/states.js";
import { number } from "../shared/text.js";

const DRAWN = ["pdf", "picture"];

async function download(id) {
  const response = await request("GET", "original", { values: { id } });
  await save(response, decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]));
}

/** `step` counts from the page that was last asked for, so that quick clicks add up. */
function turner(page, count, turn, step) {
  const button = (symbol, name, by) =>
    iconButton(symbol, name, () => step(by), { "data-key": name, "aria-disabled": page + by < 1 || page + by > count });
  const onchange = ({ target }) => turn(Number.parseInt(target.value));
  return h(
    "div.row.turner",
    button("left", "Previous page", -1),
    h(
      "label.inline",
      "Page",
      h("input", { type: "number", value: page, min: 1, max: count, "data-key": "page", onchange }),
    ),
    h("span.muted.small", `of ${number(count)}`),
    button("right", "Next page", 1),
  );
}

/** That of the current hit while it is on the screen, and else the one in the middle of the screen. */
function pageInSight() {
  const hit = $("text").querySelector("mark.current");
  const top = hit?.getBoundingClientRect().top;
  const there =
    top > 0 && top < innerHeight
      ? hit
      : document.elementFromPoint($("text").getBoundingClientRect().left + 5, innerHeight / 2);
  return Number(there?.closest("[data-page]")?.dataset.page);
}

/** Gives a function that turns to a page. Only one on show is fetched. */
export function offerOriginal({ id, metadata, _original }) {
  let [wanted, count, placeInText] = [1, Infinity, 0];

  async function drawn(page) {
    const response = await request("GET", "original", { values: { id, page } });
    const src = URL.createObjectURL(await response.blob());
    count = Number(response.headers.get("X-Page-Count"));
    const picture = h("img", { src, alt: `Page ${page} of the original. Its words are under Text.` });
    await picture.decode();
    URL.revokeObjectURL(src);
    return [count > 1 && turner(page, count, turn, (by) => turn(wanted + by)), picture];
  }

  function turn(page) {
    if (!(page >= 1 && page <= count)) return;
    wanted = page;
    $("page-place").textContent = $("text").querySelector("[data-page]") ? `Page ${number(page)}` : "";
    if (!$("pages").hidden) load($("pages"), () => drawn(page));
  }

  $("download").hidden = !_original;
  $("download").onclick = () => attempt(() => download(id));
  $("view").hidden = !_original || !DRAWN.includes(metadata.file_type);
  $("view").onchange = ({ target }) => {
    const isText = target.value === "text";
    if (!isText) placeInText = scrollY;
    [$("pages").hidden, $("text").hidden] = [isText, !isText];
    scrollTo(0, isText ? placeInText : 0);
    turn(wanted);
  };
  // A reader who scrolls away from a hit is on another page.
  addEventListener("scroll", () => $("text").hidden || turn(pageInSight()), { passive: true });
  return turn;
}

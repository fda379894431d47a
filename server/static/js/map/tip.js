// The card that follows the pointer over a dot.

import { fetchDocuments } from "../shared/documents.js";
import { $, fill, h } from "../shared/dom.js";
import { opening, titleOf } from "../shared/text.js";

const REST_MS = 60;
let waiting;

export function hideTip() {
  clearTimeout(waiting);
  waiting = null;
  $("tip").hidden = true;
}

function draw(found, [x, y]) {
  const [tip, stage] = [$("tip"), $("stage")];
  const labels = found.labels.slice(0, 4).map((label) => h("span.chip", h("bdi", label)));
  fill(
    tip,
    h("strong", { dir: "auto" }, opening(titleOf(found), 100)),
    h("p.muted", { dir: "auto" }, opening(found.text, 160)),
    h("div.row", labels),
  );
  tip.hidden = false;
  const beside = (place, size, room) => Math.max(4, place + 16 + size > room ? place - 16 - size : place + 16);
  tip.style.translate = `${beside(x, tip.offsetWidth, stage.clientWidth)}px ${beside(y, tip.offsetHeight, stage.clientHeight)}px`;
}

export function showTip(id, place) {
  hideTip();
  const own = (waiting = setTimeout(async () => {
    // A tip that cannot be fetched is not worth an error: a click would report it.
    const [found] = await fetchDocuments([id]).catch(() => []);
    if (found && waiting === own) draw(found, place);
  }, REST_MS));
}

// A report's own HTML page, inside a frame that runs no script.

import { collection } from "../shared/address.js";
import { request, save } from "../shared/api.js";
import { $, fill, h } from "../shared/dom.js";
import { attempt, load } from "../shared/states.js";

const fetchPage = (id) => request("GET", `evaluations/${id}`, { values: { format: "html" } });

function frameOf(html) {
  function onload({ target: frame }) {
    const root = frame.contentDocument.documentElement;
    root.innerHTML = html;
    frame.contentDocument.body.style.fontFamily = getComputedStyle(frame).fontFamily;
    // As tall as its content, so that the page has one scroll bar.
    const fit = () => (frame.style.height = `${Math.ceil(root.getBoundingClientRect().height)}px`);
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(root);
    fit();
  }
  return h("iframe", { src: "/report-frame", sandbox: "allow-same-origin", title: "Report", onload });
}

export function showReport(id) {
  $("save").onclick = () => attempt(async () => save(await fetchPage(id), `${collection}-report-${id}.html`));
  load(fill($("report")), async () => frameOf(await (await fetchPage(id)).text()));
}

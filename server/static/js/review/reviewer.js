// Who is judging: the key's name, or without keys a name that this browser keeps.

import { get, REVIEWER } from "../shared/api.js";
import { ask, textField } from "../shared/dialog.js";
import { fill, h } from "../shared/dom.js";

export const randomText = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (one) => one.toString(16).padStart(2, "0")).join("");

/** Shows the name in `place`, and gives it. Two browsers never share one by chance, so they never share documents. */
export async function reviewerName(place) {
  const { name } = await get("/v1/access");
  if (name) {
    fill(place, h("span.muted.small", "Judging as ", h("bdi", name)));
    return name;
  }
  if (!localStorage.getItem(REVIEWER)) localStorage.setItem(REVIEWER, `guest-${randomText(3)}`);
  const own = localStorage.getItem(REVIEWER);
  fill(place, h("button.quiet", { onclick: () => rename(own) }, h("span", "Judging as ", h("bdi", own))));
  return own;
}

function rename(own) {
  const advice = "It goes on your answers from now on. Keep to one name: under two, you count as two reviewers.";
  const field = textField("Name", { name: "reviewer", value: own, maxlength: 200, pattern: ".*\\S.*" });
  ask("Your name", [h("p.muted", advice), field], {
    action: "Use this name",
    run({ reviewer }) {
      localStorage.setItem(REVIEWER, reviewer.value.trim());
      location.reload();
    },
  });
}

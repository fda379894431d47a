// Hits marked as more or less like what is wanted, until the next search takes them up.

import { $ } from "../shared/dom.js";
import { counted } from "../shared/text.js";

export class Marks {
  #kinds = new Map();

  has = (kind, id) => this.#kinds.get(id) === kind;

  ids = (kind) => [...this.#kinds.keys()].filter((id) => this.has(kind, id));

  toggle(kind, id) {
    if (this.has(kind, id)) this.#kinds.delete(id);
    else this.#kinds.set(id, kind);
    this.#show();
  }

  /** The examples of `state` with the marked hits among them. The marks are then spent. */
  take({ more, less }) {
    const taken = { more: [...more, ...this.ids("more")], less: [...less, ...this.ids("less")] };
    this.#kinds.clear();
    this.#show();
    return taken;
  }

  #show() {
    for (const button of document.querySelectorAll("[data-mark]")) {
      button.setAttribute("aria-pressed", this.has(button.dataset.mark, button.dataset.id));
    }
    const counts = ["more", "less"].filter((kind) => this.ids(kind).length);
    $("marks-count").textContent =
      "Marked: " + counts.map((kind) => `${kind} like ${counted(this.ids(kind).length, "hit")}`).join(", ");
    $("marks").hidden = !this.#kinds.size;
  }
}

// Hits marked as more or less like what is wanted. Marks belong to one query, until a search takes them up.

import { stash, stashed } from "../shared/address.js";
import { $, every } from "../shared/dom.js";
import { counted } from "../shared/text.js";

export class Marks {
  #q = "";
  #kinds = new Map();

  has = (kind, id) => this.#kinds.get(id) === kind;

  ids = (kind) => [...this.#kinds.keys()].filter((id) => this.has(kind, id));

  /** Brings back the marks that were made under this query, and shows no others. */
  follow(q) {
    const earlier = stashed("marks");
    [this.#q, this.#kinds] = [q, new Map(earlier?.q === q ? earlier.kinds : [])];
    this.#show();
  }

  toggle(kind, id) {
    if (this.has(kind, id)) this.#kinds.delete(id);
    else this.#kinds.set(id, kind);
    this.#store();
  }

  clear() {
    this.#kinds.clear();
    this.#store();
  }

  /** The examples of `state` with the marked hits among them. The marks are then spent. */
  take({ more, less }) {
    const taken = { more: [...more, ...this.ids("more")], less: [...less, ...this.ids("less")] };
    this.clear();
    return taken;
  }

  #store() {
    stash("marks", { q: this.#q, kinds: [...this.#kinds] });
    this.#show();
  }

  #show() {
    for (const button of every("[data-mark]")) {
      button.setAttribute("aria-pressed", this.has(button.dataset.mark, button.dataset.id));
    }
    const counts = ["more", "less"].filter((kind) => this.ids(kind).length);
    $("marks-count").textContent =
      "Marked: " + counts.map((kind) => `${kind} like ${counted(this.ids(kind).length, "hit")}`).join(", ");
    $("marks").hidden = !this.#kinds.size;
  }
}

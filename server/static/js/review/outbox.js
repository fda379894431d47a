// Answers and undos on their way to the server, in order. None is dropped unless the user or the server says so.

import { stash, stashed } from "../shared/address.js";
import { post } from "../shared/api.js";

export class Outbox {
  name;
  on;
  /** Why the first item could not be sent. Nothing more is sent until `retry` or `discard`. */
  failure = null;
  #isSending = false;

  /**
   * An item is `{answer, isUndo}`, and an answer `{document, fits, body}`. They outlast a reload.
   * `on` has `stored(item, reply)`, `gone(item)` for a deleted document, `failed(error)` and `emptied()`.
   */
  constructor(label, on) {
    Object.assign(this, { name: `unsent ${label}`, on });
    this.items = stashed(this.name) ?? [];
  }

  add(item) {
    this.items.push(item);
    this.#keep();
    this.#send();
  }

  retry() {
    this.#send();
  }

  discard() {
    const [{ answer }] = this.items;
    this.items = this.items.filter((item, place) => place && item.answer.body.token !== answer.body.token);
    this.#keep();
    this.failure = null;
    this.#send();
  }

  #keep() {
    const brief = ({ id, title }) => ({ id, title, text: "", cut: true, labels: [], metadata: {}, score: null });
    stash(
      this.name,
      this.items.map((item) => ({ ...item, answer: { ...item.answer, document: brief(item.answer.document) } })),
    );
  }

  async #send() {
    if (this.#isSending) return;
    this.#isSending = true;
    try {
      while (this.items.length) {
        await this.#deliver(this.items[0]);
        this.items.shift();
        this.#keep();
      }
      this.failure = null;
    } catch (error) {
      this.failure = error;
    }
    this.#isSending = false;
    if (this.failure) this.on.failed(this.failure);
    else this.on.emptied();
  }

  /** Each step can be repeated: an answer carries a token, and an undo names its labelling. */
  async #deliver(item) {
    const { answer, isUndo } = item;
    try {
      if (answer.number === undefined) {
        const reply = await post("labels", answer.body);
        answer.number = reply.number;
        if (!isUndo) this.on.stored(item, reply);
      }
      if (isUndo && answer.number) await post("labels/undo", { number: answer.number, reviewer: answer.body.reviewer });
    } catch (error) {
      if (error.code === "document_not_found") this.on.gone(item);
      else if (error.code !== "labelling_not_found") throw error;
    }
  }
}

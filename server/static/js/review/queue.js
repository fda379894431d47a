// The documents waiting for a verdict. An answer moves on at once, and is stored behind the scenes, in order.

import { get, post } from "../shared/api.js";

const AHEAD = 8;
const MOST_AHEAD = 1000;

export class Queue {
  /** The first is the one on show. */
  documents = [];
  counts = null;
  /** This visit's answers, oldest first: `{document, fits, number}`, where `fits` is null for a skip. */
  answers = [];
  #writes = Promise.resolve();
  #unwritten = 0;
  #isStale = false;
  #isFetching = false;
  #restarts = 0;

  /** `on` has `change()`, `settle()` for when all is stored, and `error(error)`. */
  constructor(label, on) {
    Object.assign(this, { label, on, order: "likely", seed: label });
  }

  get isBusy() {
    return this.isStoring || this.#isFetching;
  }

  get isStoring() {
    return this.#unwritten > 0;
  }

  /** With no document to learn from, a search finds the first. */
  get isSeeding() {
    return this.counts?.accepted === 0 && this.order !== "random";
  }

  restart(settings = {}) {
    Object.assign(this, settings, { documents: [] });
    // Skips are forgotten, since a random sample must not have gaps.
    this.answers = this.answers.filter(({ fits }) => fits !== null);
    this.#restarts++;
    this.#refresh();
  }

  answer(fits) {
    if (!this.documents.length) return;
    const answer = { document: this.documents.shift(), fits };
    this.answers.push(answer);
    this.#count(answer, 1);
    this.#write(async () => {
      if (fits === null) return;
      try {
        answer.number = (
          await post("labels", { ids: [answer.document.id], [fits ? "add" : "reject"]: [this.label] })
        ).number;
      } catch (error) {
        this.#takeBack(answer);
        throw error;
      }
    });
  }

  undo() {
    const answer = this.answers.at(-1);
    if (!answer) return;
    this.#takeBack(answer);
    this.#write(async () => answer.number && post("labels/undo", { number: answer.number }));
  }

  /** Until the server's own counts come. */
  #count({ fits }, step) {
    if (fits === null) return;
    this.counts[fits ? "accepted" : "rejected"] += step;
    this.counts.unreviewed -= step;
  }

  #takeBack(answer) {
    if (!this.answers.includes(answer)) return;
    this.#count(answer, -1);
    this.answers = this.answers.filter((other) => other !== answer);
    this.documents = [answer.document, ...this.documents.filter(({ id }) => id !== answer.document.id)];
  }

  /** Writes wait for each other, but never for a reordering, which may be slow. */
  #write(step) {
    this.#unwritten++;
    this.#isStale = true;
    this.on.change();
    this.#writes = this.#writes
      .then(step)
      .catch(this.on.error)
      .then(() => {
        this.#unwritten--;
        this.#refresh();
      });
  }

  async #refresh() {
    this.#isStale = true;
    if (this.isBusy) return this.on.change();
    this.#isFetching = true;
    this.on.change();
    while (this.#isStale && !this.isStoring) {
      this.#isStale = false;
      await this.#reorder().catch(this.on.error);
    }
    this.#isFetching = false;
    this.on.change();
    if (!this.isStoring) this.on.settle();
  }

  /** The document on show stays, or an answer could land on one that the user has not read. */
  async #reorder() {
    const [{ label, order }, restarts] = [this, this.#restarts];
    const limit = Math.min(AHEAD + this.answers.filter(({ fits }) => fits === null).length, MOST_AHEAD);
    const reply = await get("review", { label, order, limit });
    if (!this.#isStale || !this.counts) this.counts = reply.counts;
    const found = [...(this.isSeeding ? await this.#searched(limit) : []), ...reply.documents];
    if (restarts !== this.#restarts) return;
    const seen = new Set(this.answers.map(({ document }) => document.id));
    const isNew = ({ id }) => !seen.has(id) && seen.add(id);
    this.documents = [...this.documents.slice(0, 1), ...found].filter(isNew);
    this.on.change();
  }

  async #searched(limit) {
    const unjudged = { _reviewed: { $ne: this.label } };
    const fields = ["title", "text", "snippet", "labels", "metadata"];
    const { hits } = await post("search", { q: this.seed, filter: unjudged, limit, fields, explain: true });
    return hits.map((hit) => ({ ...hit, score: null, words: hit.explain.matched_terms }));
  }
}

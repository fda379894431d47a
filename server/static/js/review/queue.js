// The documents waiting for a verdict. An answer moves on at once, and is stored behind the scenes, in order.

import { collection } from "../shared/address.js";
import { collectionPath, get, post, storedKey } from "../shared/api.js";
import { Outbox } from "./outbox.js";
import { randomText } from "./reviewer.js";

const AHEAD = 8;
const EARLIER = 50;
const MOST_AHEAD = 1000;

export class Queue {
  reviewer;
  on;
  order;
  seed;
  /** The first is the one on show. */
  documents = [];
  /** The server's latest reply, with its `counts` and `settings`. */
  state = null;
  /** This visit's answers, oldest first: `{document, fits, body, number}`, where `fits` is null for a skip. */
  answers = [];
  /** The same of earlier visits, which can be undone too. */
  #earlier = [];
  /** How many documents the search for a first one gave. */
  seedHits = 0;
  #isStale = false;
  #isFetching = false;
  #restarts = 0;

  /**
   * `on` has `change()`, `settle()` for when all is stored, `error(error)`, and `tell(event, document)` for a
   * `conflict`, a document that is `gone`, or one that was `taken`. Without a `reviewer` nothing is leased.
   */
  constructor(label, reviewer, on) {
    Object.assign(this, { label, reviewer, on, order: "likely", seed: label });
    this.outbox = new Outbox(label, {
      stored: ({ answer }, { conflicts }) => conflicts?.length && on.tell("conflict", answer.document),
      gone: ({ answer }) => {
        this.answers = this.answers.filter((other) => other !== answer);
        this.documents = this.documents.filter(({ id }) => id !== answer.document.id);
        on.tell("gone", answer.document);
      },
      failed: (error) => {
        on.error(error);
        on.change();
      },
      emptied: () => this.#refresh(),
    });
  }

  get isBusy() {
    return this.isStoring || this.#isFetching;
  }

  get canUndo() {
    return this.answers.length + this.#earlier.length > 0;
  }

  async loadEarlier() {
    const { label, reviewer } = this;
    if (!reviewer) return;
    const { documents } = await get("answers", { label, reviewer, limit: EARLIER });
    const known = new Set(
      [...this.answers, ...this.outbox.items.map(({ answer }) => answer)].map((one) => one.document.id),
    );
    const isOwn = ({ id, alone, answer }) => alone && answer.number && answer.kind === "judgement" && !known.has(id);
    this.#earlier = documents
      .filter(isOwn)
      .reverse()
      .map((document) => ({
        document: { ...document, score: null, words: [], labels: document.labels.filter((one) => one !== label) },
        fits: document.answer.decision === "added",
        body: { reviewer, token: randomText(12) },
        number: document.answer.number,
      }));
    if (this.state) this.on.change();
  }

  get isStoring() {
    return this.outbox.items.length > 0;
  }

  /** The answer or undo that could not be stored. Until it is, no other is taken. */
  get stuck() {
    return this.outbox.failure && this.outbox.items[0];
  }

  /** With no document to learn from, a search finds the first. */
  get isSeeding() {
    return this.state?.learning === false && this.order !== "random";
  }

  restart(settings = {}) {
    Object.assign(this, settings, { documents: [] });
    // Skips are forgotten, since a random sample must not have gaps.
    this.answers = this.answers.filter(({ fits }) => fits !== null);
    this.#restarts++;
    if (this.isStoring) this.outbox.retry();
    this.#refresh();
  }

  /** `remarks` may have a `reason` and a `note`. */
  answer(fits, remarks = {}) {
    if (!this.documents.length || this.stuck) return;
    const { label, reviewer } = this;
    const document = this.documents.shift();
    const body = {
      ids: [document.id],
      [fits ? "add" : "reject"]: [label],
      reviewer,
      token: randomText(12),
      ...remarks,
    };
    const answer = { document, fits, body };
    this.answers.push(answer);
    this.#count(answer, 1);
    this.#write(answer, false);
  }

  undo() {
    if (!this.canUndo || this.stuck || !this.state) return;
    const answer = this.answers.pop() ?? this.#earlier.pop();
    this.#count(answer, -1);
    this.documents = [answer.document, ...this.documents.filter(({ id }) => id !== answer.document.id)];
    this.#write(answer, true);
  }

  /** Gives up what the server refused. */
  discard() {
    const { answer, isUndo } = this.stuck;
    const others = this.documents.filter(({ id }) => id !== answer.document.id);
    this.documents = isUndo ? others : [answer.document, ...others];
    this.answers = this.answers.filter((other) => other !== answer);
    this.outbox.discard();
  }

  /** Until the server's own counts come. */
  #count({ fits }, step) {
    if (fits === null || this.state.settings.opinions > 1) return;
    this.state.counts[fits ? "accepted" : "rejected"] += step;
    this.state.counts.unreviewed -= step;
  }

  /** Writes wait for each other, but never for a reordering, which may be slow. */
  #write(answer, isUndo) {
    if (answer.fits !== null) this.outbox.add({ answer, isUndo });
    this.#refresh();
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
    const [{ label, order, reviewer }, restarts] = [this, this.#restarts];
    const limit = Math.min(AHEAD + this.answers.filter(({ fits }) => fits === null).length, MOST_AHEAD);
    const reply = await get("review", { label, order, limit, reviewer, resume: false });
    if (!this.#isStale || !this.state) this.state = reply;
    // The label may have been renamed.
    this.label = reply.label;
    const hits = this.isSeeding ? await this.#searched(Math.min(limit + reply.leased, MOST_AHEAD)) : [];
    if (restarts !== this.#restarts) return;
    const seen = new Set(this.answers.map(({ document }) => document.id));
    const isNew = ({ id }) => !seen.has(id) && seen.add(id);
    this.seedHits = hits.length;
    this.documents = [...this.documents.slice(0, 1), ...hits, ...reply.documents].filter(isNew).slice(0, AHEAD);
    this.on.change();
    await this.hold();
  }

  async #searched(limit) {
    const { label, reviewer } = this;
    const filter = Object.fromEntries(["_reviewed", "_pending", "_conflict"].map((field) => [field, { $ne: label }]));
    const fields = ["title", "text", "snippet", "labels", "metadata"];
    const groupBy = this.state.settings.distinct ? "_copies" : null;
    const { hits } = await post("search", { q: this.seed, filter, limit, fields, explain: true, group_by: groupBy });
    const hold = hits.map(({ id }) => id);
    const { held } =
      reviewer && hold.length ? await post("leases", { label, reviewer, hold, release: [] }) : { held: hold };
    const free = hits.filter(({ id }) => held.includes(id));
    return free.map((hit) => ({ ...hit, score: null, words: hit.explain.matched_terms, isHit: true }));
  }

  /** Renews the leases of the documents in hand, and gives back all others. */
  async hold() {
    const { label, reviewer } = this;
    if (!reviewer || this.isStoring) return;
    const { lost } = await post("leases", { label, reviewer, hold: this.documents.map(({ id }) => id) });
    const [first] = this.documents;
    if (lost.includes(first?.id)) this.on.tell("taken", first);
    this.documents = this.documents.filter((one) => one === first || !lost.includes(one.id));
    this.on.change();
  }

  /** For when the page closes, which an ordinary request would not outlive. */
  release() {
    const { label, reviewer } = this;
    if (!reviewer || this.isStoring) return;
    const headers = storedKey() ? { Authorization: `Bearer ${storedKey()}` } : {};
    const options = { method: "POST", headers, body: JSON.stringify({ label, reviewer }), keepalive: true };
    fetch(`${collectionPath(collection)}/leases`, options).catch(() => "The leases end by themselves.");
  }
}

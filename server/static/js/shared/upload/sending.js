// One import in several requests. The server is told of every file first, and keeps the account.

import { collectionPath, get, post } from "../api.js";
import { formOf } from "./files.js";

const BATCH_BYTES = 16_000_000;
const BATCH_FILES = 200;
const PART_BYTES = 5000;

/** Files with the same `options` travel together. */
function* batches(files, mostBytes) {
  for (const group of Map.groupBy(files, ({ options }) => JSON.stringify(options ?? null)).values()) {
    let [batch, bytes] = [[], 0];
    for (const one of group) {
      if (batch.length && (batch.length === BATCH_FILES || bytes + one.file.size > mostBytes)) {
        yield batch;
        [batch, bytes] = [[], 0];
      }
      batch.push(one);
      bytes += one.file.size + PART_BYTES;
    }
    yield batch;
  }
}

export class Upload {
  path;
  files;
  options;
  #announced = null;

  constructor(name, files, options) {
    Object.assign(this, { path: collectionPath(name), files, options, unconfirmed: files.length });
  }

  /** Null until the server knows of this upload. */
  account = async () => this.#announced && get(`${this.path}/imports/${this.#announced.number}`);

  /** A dry run of the files that could clash with stored documents. One that is too large is left to the import. */
  async clashes() {
    if (this.options.replace) return [];
    const { paths } = await post(`${this.path}/imports/doubtful`, { files: this.#listed() });
    const [doubtful, found] = [new Set(paths), []];
    const files = this.files.filter(({ path }) => doubtful.has(path));
    for (const batch of batches(files, BATCH_BYTES)) {
      const options = { ...this.options, ...batch[0].options, dry_run: true };
      const reply = await post(`${this.path}/documents`, formOf(batch), options).catch((error) =>
        error.status === 413 ? { clashes: [] } : Promise.reject(error),
      );
      found.push(...reply.clashes);
    }
    return found;
  }

  #listed = () => this.files.map(({ file, path }) => ({ path, size: file.size }));

  /** Sends what the server still waits for, so it can be called again after a failure. Gives the account. */
  async send(progress) {
    this.#announced ??= await post(`${this.path}/imports`, { files: this.#listed() });
    const { number, request_bytes: mostBytes } = this.#announced;
    const unsent = new Set((await this.account()).unsent);
    const waiting = this.files.filter(({ file, path }) => unsent.has(path) && file.size <= mostBytes);
    let refusal = null;
    this.unconfirmed = waiting.length;
    for (const batch of batches(waiting, Math.min(BATCH_BYTES, mostBytes))) {
      progress(1 - this.unconfirmed / this.files.length);
      try {
        await post(`${this.path}/documents`, formOf(batch), { ...this.options, ...batch[0].options, part_of: number });
        this.unconfirmed -= batch.length;
      } catch (error) {
        // A proxy may have a lower limit than the server. The other batches can still pass.
        if (error.status !== 413) throw error;
        refusal = error;
      }
    }
    if (refusal) throw refusal;
    return this.account();
  }
}

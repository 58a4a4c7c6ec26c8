// A seat's secrets may never be in a file, yet its conversation must be masked long after the launch that had them.
// So each launch leaves fingerprints, which can find a secret in a text and cannot give it back.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { groupBy } from "../../base/collections.js";
import { MASK, Masker } from "../../base/masker.js";
import { sha256 } from "../../base/secrets.js";
import { writeAtomically } from "../../base/write-atomically.js";
import { parseIfWhole, readFrom } from "./journal.js";

/** A `Masker` has no shorter form. */
const WINDOW = 8;
const BASE = 31;
const LEAVING = (BASE ** WINDOW % 2 ** 16) | 0;

/** `end` is 16 bits of a hash of the last characters, which says where the whole is worth hashing. */
type Print = [end: number, length: number, digest: string];

interface Prints {
  salt: string;
  prints: Print[];
}

function roll(hash: number, text: string, at: number): number {
  const leaving = at >= WINDOW ? Math.imul(text.charCodeAt(at - WINDOW), LEAVING) : 0;
  return (hash * BASE + text.charCodeAt(at) - leaving) & 0xffff;
}

function digestOf(salt: string, text: string): string {
  return sha256(salt + text).slice(0, 24);
}

export class SecretPrints {
  readonly #path: string;
  readonly #salt: string;
  readonly #byDigest: Map<string, Print>;
  #byEnd = new Map<number, Print[]>();
  /** The keys of `#byEnd`. It is asked for each character, which a map is too slow for. */
  readonly #isEnd = new Uint8Array(2 ** 16);

  constructor(folder: string) {
    this.#path = join(folder, "secret-prints.json");
    const { salt = randomUUID(), prints = [] } = parseIfWhole<Prints>(readFrom(this.#path, 0).toString()) ?? {};
    this.#salt = salt;
    this.#byDigest = new Map(prints.map((print) => [print[2], print]));
    this.#index();
  }

  get isEmpty(): boolean {
    return this.#byDigest.size === 0;
  }

  add(secrets: string[]): this {
    for (const form of new Masker(secrets).forms) {
      const window = form.slice(-WINDOW);
      let end = 0;
      for (let at = 0; at < WINDOW; at++) end = roll(end, window, at);
      const digest = digestOf(this.#salt, form);
      this.#byDigest.set(digest, [end, form.length, digest]);
    }
    this.#index();
    return this;
  }

  #index(): void {
    this.#byEnd = groupBy(this.#byDigest.values(), ([end]) => end);
    for (const end of this.#byEnd.keys()) this.#isEnd[end] = 1;
  }

  save(): void {
    const prints: Prints = { salt: this.#salt, prints: [...this.#byDigest.values()] };
    writeAtomically(this.#path, JSON.stringify(prints));
  }

  mask(text: string): string {
    const found: Array<[start: number, end: number]> = [];
    const isEnd = this.#isEnd;
    for (let at = 0, hash = 0; at < text.length; at++) {
      hash = roll(hash, text, at);
      if (isEnd[hash] === 0) continue;
      for (const [, length, digest] of this.#byEnd.get(hash) ?? []) {
        const start = at + 1 - length;
        if (start >= 0 && digestOf(this.#salt, text.slice(start, at + 1)) === digest) found.push([start, at + 1]);
      }
    }
    let [masked, done] = ["", 0];
    for (const [start, end] of found.sort(([a], [b]) => a - b)) {
      if (start >= done) masked += text.slice(done, start) + MASK;
      done = Math.max(done, end);
    }
    return masked + text.slice(done);
  }
}

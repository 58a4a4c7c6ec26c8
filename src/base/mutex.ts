/** Runs the work for each key one piece at a time, in the order of asking. */
export class KeyedMutex {
  readonly #last = new Map<string, Promise<unknown>>();

  isLocked(key: string): boolean {
    return this.#last.has(key);
  }

  run<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(work);
    const settled: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#last.get(key) === settled && this.#last.delete(key));
    this.#last.set(key, settled);
    return result;
  }
}

/** A mutex with a single key. */
export function mutex(): <T>(work: () => Promise<T>) => Promise<T> {
  const locks = new KeyedMutex();
  return (work) => locks.run("", work);
}

/** A semaphore that counts bytes, first come first served. A request larger than the whole budget runs alone. */
export class ByteBudget {
  #used = 0;
  readonly #waiting: Array<{ bytes: number; admit(): void }> = [];

  constructor(private readonly capacity: number) {}

  /** Resolves to the function that gives the bytes back. Call that once. */
  async acquire(bytes: number): Promise<() => void> {
    await new Promise<void>((admit) => {
      this.#waiting.push({ bytes, admit });
      this.#admit();
    });
    return () => {
      this.#used -= bytes;
      this.#admit();
    };
  }

  #admit(): void {
    for (let [next] = this.#waiting; next; [next] = this.#waiting) {
      if (this.#used > 0 && this.#used + next.bytes > this.capacity) return;
      this.#used += next.bytes;
      this.#waiting.shift()?.admit();
    }
  }
}

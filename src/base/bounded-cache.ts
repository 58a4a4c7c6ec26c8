/** A cache that forgets its oldest entries when it is full. Each counts as 1, unless `sizeOf` says otherwise. */
export class BoundedCache<K, V> {
  readonly #entries = new Map<K, V>();
  #size = 0;

  constructor(
    private readonly capacity: number,
    private readonly sizeOf: (value: V) => number = () => 1,
  ) {}

  get(key: K): V | undefined {
    return this.#entries.get(key);
  }

  set(key: K, value: V): V {
    this.#delete(key);
    if (this.sizeOf(value) > this.capacity) return value;
    this.#entries.set(key, value);
    this.#size += this.sizeOf(value);
    for (const oldest of this.#entries.keys()) {
      if (this.#size <= this.capacity) break;
      this.#delete(oldest);
    }
    return value;
  }

  #delete(key: K): void {
    const value = this.#entries.get(key);
    if (this.#entries.delete(key)) this.#size -= value === undefined ? 1 : this.sizeOf(value);
  }
}

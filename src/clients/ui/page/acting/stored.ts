import { useLayoutEffect, useReducer } from "preact/hooks";

/** A value that outlives the page that shows it, and a reload of the tab. */
export class Stored<Value> {
  #value: Value;
  readonly #listeners = new Set<() => void>();

  /** Without a `key` it is kept in memory alone. */
  constructor(
    private readonly key: string | undefined,
    private readonly initial: Value,
  ) {
    const json = key && sessionStorage.getItem(key);
    this.#value = json ? JSON.parse(json) : initial;
  }

  get value(): Value {
    return this.#value;
  }

  set(value: Value): void {
    this.#value = value;
    for (const listener of this.#listeners) listener();
    if (!this.key) return;
    sessionStorage.removeItem(this.key);
    try {
      if (value !== this.initial) sessionStorage.setItem(this.key, JSON.stringify(value));
    } catch {
      // The storage is full. The value is still kept until a reload.
    }
  }

  /** A hook: the component is drawn again when the value changes. */
  use(): Value {
    const [, changed] = useReducer<number, void>((count) => count + 1, 0);
    useLayoutEffect(() => {
      this.#listeners.add(changed);
      return () => void this.#listeners.delete(changed);
    }, [this]);
    return this.#value;
  }
}

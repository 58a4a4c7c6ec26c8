import { setTimeout as sleep } from "node:timers/promises";
import type { NodeClient } from "../../api/client/node-client.js";
import { RigError } from "../../api/errors.js";
import type { Event } from "../../api/gen/rigmesh/v1/events.js";
import { stringifyJson } from "../../base/json.js";
import { visible } from "../../base/visible.js";
import type { Params, Reading } from "./protocol.js";
import type { View } from "./views/view.js";

const REST_MS = 30;
const RETRY_MS = 2000;

/** One view of one host, read again whenever it may have changed, for as long as anyone listens. */
export class Feed {
  /** The latest `Reading` as JSON, once there is one since the feed last started. */
  #json: string | undefined;
  #value: unknown;
  #failed = false;
  #stale = false;
  #wake: (() => void) | undefined;
  #running: AbortController | undefined;
  readonly #listeners = new Set<(json: string) => void>();

  constructor(
    private readonly client: NodeClient,
    private readonly view: View<unknown>,
    private readonly params: Params,
    /** The linked host that it is read from; none for our own. */
    private readonly host: string | undefined,
  ) {}

  get idle(): boolean {
    return !this.#running;
  }

  listen(listener: (json: string) => void): () => void {
    this.#listeners.add(listener);
    if (this.#json) listener(this.#json);
    if (!this.#running) {
      this.#running = new AbortController();
      void this.#run(this.#running.signal);
    }
    return () => this.#listeners.delete(listener);
  }

  /** Stops reading if nobody listens. The value is kept, in case its host is down when it is next wanted. */
  stopIfUnused(): void {
    if (this.#listeners.size > 0) return;
    this.#running?.abort();
    this.#wake?.();
    this.#running = this.#json = undefined;
  }

  /** Without `events`, anything may have changed: the host has come or gone. */
  invalidate(host: string | undefined, events?: Event[]): void {
    const { view, params } = this;
    if (host !== this.host && !view.anyHost) return;
    if (events && !this.#failed && !events.some((event) => view.touchedBy?.(event, params))) return;
    this.#stale = true;
    this.#wake?.();
  }

  async #run(signal: AbortSignal): Promise<void> {
    const { client, view, params, host } = this;
    for (let fresh = false; ; fresh = !this.#failed) {
      this.#stale = false;
      const startedAt = performance.now();
      const request = { client, params, options: { host, signal } };
      const reading: Reading<unknown> = await view.read(request, fresh ? this.#value : undefined).then(
        (value) => ({ value }),
        (error) => ({ value: this.#value, error: RigError.from(error).toJSON() }),
      );
      if (signal.aborted) return;
      this.#publish(reading);

      // Under a flood of events, a view takes at most half of its host's time.
      await sleep(view.touchedBy ? Math.min(Math.max(performance.now() - startedAt, REST_MS), RETRY_MS) : REST_MS);
      if (this.#failed) await this.#pause(signal, RETRY_MS);
      else if (view.touchedBy) await this.#pause(signal, view.againMs?.(this.#value, params));
      if (signal.aborted) return;
    }
  }

  async #pause(signal: AbortSignal, atMostMs: number | undefined): Promise<void> {
    if (this.#stale || signal.aborted) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      if (atMostMs) timer = setTimeout(resolve, atMostMs);
    });
    clearTimeout(timer);
  }

  #publish(reading: Reading<unknown>): void {
    this.#value = reading.value;
    this.#failed = reading.error !== undefined;
    const json = stringifyJson(reading, undefined, (value) => (typeof value === "string" ? visible(value) : value));
    if (json === this.#json) return;
    this.#json = json;
    for (const listener of this.#listeners) listener(json);
  }
}

import { type Params, type Refusal, withParams } from "../../protocol.js";
import type { TerminalEvent } from "../../terminal-protocol.js";

export type Ending = Refusal | "detached";

/** Proxies limit a request's body, nginx to 1 MiB. */
const MOST_BYTES = 256 * 1024;
/** Three of the server's heartbeats. A phone that changes networks gets no error, only silence. */
const SILENCE_MS = 45_000;
const LOST = { message: "The connection to `rig ui` was lost.", hint: "What you typed last may not have arrived." };

/** One terminal of the server's. Input goes in order, one request at a time, and is never sent twice. */
export class Connection {
  readonly #abort = new AbortController();
  #id: string | undefined;
  #keys = new Blob();
  #size: Params | undefined;
  #sending = false;

  /** Resolves when it has ended. Nothing more is read until `show` resolves. */
  async run(params: Params, show: (data: Uint8Array) => Promise<void>): Promise<Ending> {
    let silence: number | undefined;
    try {
      const response = await this.#post(params);
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      let partial = "";
      while (reader) {
        silence = window.setTimeout(() => this.close(), SILENCE_MS);
        const { value } = await reader.read();
        clearTimeout(silence);
        if (value === undefined) break;
        const events = (partial + value).split("\n\n");
        partial = events.pop() ?? "";
        const drawn: Promise<void>[] = [];
        for (const text of events) {
          const { id, data, detached, failure }: TerminalEvent = JSON.parse(text.slice("data: ".length));
          if (detached) return "detached";
          if (failure) return failure;
          if (data) drawn.push(show(Uint8Array.from(atob(data), (character) => character.charCodeAt(0))));
          this.#id ??= id;
        }
        void this.#flush();
        await Promise.all(drawn);
      }
      return LOST;
    } catch {
      return LOST;
    } finally {
      clearTimeout(silence);
      this.close();
    }
  }

  type(keys: BlobPart): void {
    this.#keys = new Blob([this.#keys, keys]);
    void this.#flush();
  }

  resize(size: Params): void {
    this.#size = size;
    void this.#flush();
  }

  close(): void {
    this.#abort.abort();
  }

  #post(params: Params, body?: Blob): Promise<Response> {
    return fetch(withParams("terminal", params), { method: "POST", body, signal: this.#abort.signal });
  }

  async #flush(): Promise<void> {
    if (this.#sending || !this.#id) return;
    this.#sending = true;
    try {
      while (this.#size || this.#keys.size > 0) {
        const sent = this.#post({ id: this.#id, ...this.#size }, this.#keys.slice(0, MOST_BYTES));
        this.#keys = this.#keys.slice(MOST_BYTES);
        this.#size = undefined;
        const { ok, status } = await sent;
        // The server's own refusal means that the terminal has ended, and its stream says why.
        if (!ok && status !== 400) this.close();
      }
    } catch {
      this.close();
    }
    this.#sending = false;
  }
}

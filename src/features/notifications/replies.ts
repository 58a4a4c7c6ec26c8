import { RigError } from "../../api/errors.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { Lines } from "../../base/lines.js";
import { Loop } from "../../base/loop.js";
import { streamText } from "../../platform/http/decode.js";
import type { StreamedReply } from "../../platform/http/message.js";
import { withReply } from "../../platform/http/send.js";
import { refusalOf } from "./deliver.js";
import type { UrlDestination } from "./destination.js";
import type { Notifier } from "./notifier.js";
import { listenUrl } from "./ntfy.js";
import type { Taps } from "./taps.js";

const RECONNECT: Backoff = { firstMs: 1000, maxMs: 60_000 };
/** ntfy sends a line every 45 s, so after this the connection is dead, as one is when a laptop wakes. */
const SILENCE_MS = 100_000;
/** A stream that lasted this long was no failure. */
const STEADY_MS = 30_000;
const LONGEST_LINE = 32_768;

/** Listens on a notifier's reply topic. ntfy keeps messages for some hours, so it also hears what it has missed. */
export class ReplyListener {
  /** Why it is not listening. */
  problem: string | undefined;
  #failures = 0;
  #connection: AbortController | undefined;
  readonly #loop: Loop;

  constructor(
    private readonly notifier: Notifier,
    private readonly destination: UrlDestination,
    private readonly taps: Taps,
  ) {
    this.#loop = new Loop(`answers to ${notifier.row.name}`, notifier.context.log, () => this.#listen());
    this.#loop.wake();
  }

  /** Ends the pause after a failure. */
  reconnect(): void {
    if (this.problem) this.#loop.wake();
  }

  stop(): Promise<void> {
    this.#connection?.abort();
    return this.#loop.stop();
  }

  async #listen(): Promise<void> {
    const { row, context } = this.notifier;
    const connection = new AbortController();
    this.#connection = connection;
    const silent = new RigError("timeout", "The server has gone silent.", "Check that it is up.");
    const silence = setTimeout(() => connection.abort(silent), SILENCE_MS);
    const startedAt = performance.now();
    const request = { method: "GET", url: listenUrl(this.destination, row.lastTap), headers: {}, hidePath: true };
    let askedMs = 0;
    try {
      const options = { network: this.destination.network, signal: connection.signal };
      await withReply(request, options, (reply) => this.#read(reply, silence));
    } catch (error) {
      if (this.notifier.signal.aborted) return;
      const { message, fields } = RigError.from(error);
      if (!this.problem) context.log.warn({ notifier: row.name, reason: message }, "answers are not being heard");
      this.problem = `It cannot hear answers. ${message}`;
      askedMs = Number(fields.retryAfterMs ?? 0);
    } finally {
      clearTimeout(silence);
    }
    if (performance.now() - startedAt > STEADY_MS) this.#failures = 0;
    const pauseMs = Math.max(backoffMs(RECONNECT, ++this.#failures), askedMs);
    this.#loop.wakeIn(pauseMs);
    if (this.problem) await context.store.write((tx) => context.alerts.failed(tx, row.name, "hear", pauseMs));
  }

  async #read(reply: StreamedReply, silence: NodeJS.Timeout): Promise<void> {
    const { row, context } = this.notifier;
    if (!reply.ok) throw await refusalOf(reply, this.destination, context.store.clock);
    this.problem = undefined;
    if (context.alerts.isOpen(row.name, "hear"))
      await context.store.write((tx) => context.alerts.clear(tx, row.name, "hear"));
    const heard: string[] = [];
    const lines = new Lines(LONGEST_LINE, (line, cut) => cut || heard.push(line));
    for await (const chunk of streamText(reply)) {
      silence.refresh();
      lines.write(chunk);
      for (const line of heard.splice(0)) {
        const message = messageIn(line);
        if (message) await this.taps.receive(message.id, message.text);
      }
    }
  }
}

function messageIn(line: string): { id: string; text: string } | undefined {
  try {
    const { event, id, message } = JSON.parse(line);
    return event === "message" ? { id: String(id), text: String(message) } : undefined;
  } catch {
    return undefined;
  }
}

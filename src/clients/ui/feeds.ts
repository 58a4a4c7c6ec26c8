import { setTimeout as sleep } from "node:timers/promises";
import type { NodeClient } from "../../api/client/node-client.js";
import { RigError } from "../../api/errors.js";
import type { Event } from "../../api/gen/rigmesh/v1/events.js";
import { EventRpc } from "../../api/services.js";
import { Feed } from "./feed.js";
import { type Reading, splitParams, type Views, withParams } from "./protocol.js";
import type { View } from "./views/view.js";
import { VIEWS } from "./views/views.js";

const WAIT_MS = 60_000;
const RECONNECT_MS = 500;
/** A page that moves on asks again at once for most of what it had. */
const LINGER_MS = 1000;
const MOST_KEPT = 200;
/** Followed with no page open, so that the first page is ready, and a host that goes down has a last known state. */
const ALWAYS: Array<keyof Views> = ["map", "counts", "inbox"];

const views = new Map<string, View<unknown>>(Object.entries(VIEWS));

/** Every feed, shared by all open pages, and the event streams that wake them. */
export class Feeds {
  /** The one used longest ago comes first. */
  readonly #feeds = new Map<string, Feed>();
  readonly #peers = new Map<string, AbortController>();

  constructor(
    private readonly client: NodeClient,
    private readonly self: string,
  ) {
    this.#follow(self, new AbortController().signal);
    this.listen("hosts", (json) => {
      const { value }: Reading<Views["hosts"]> = JSON.parse(json);
      if (value) this.#setPeers(value.hosts.map(({ id }) => id));
    });
  }

  /** `query` is a view's name and parameters. Returns the function that stops listening. */
  listen(query: string, listener: (json: string) => void): () => void {
    const feed = this.#feeds.get(query) ?? this.#open(query);
    this.#feeds.delete(query);
    this.#feeds.set(query, feed);
    const stop = feed.listen(listener);
    for (const [key, kept] of this.#feeds) if (this.#feeds.size > MOST_KEPT && kept.idle) this.#feeds.delete(key);
    return () => {
      stop();
      setTimeout(() => feed.stopIfUnused(), LINGER_MS);
    };
  }

  #open(query: string): Feed {
    const { name, params } = splitParams(query);
    const view = views.get(name);
    if (!view || /[\r\n]/.test(query)) throw new RigError("invalid_argument", "No such view.", "Reload the page.");
    return new Feed(this.client, view, params, params.host === this.self ? undefined : params.host);
  }

  #setPeers(ids: string[]): void {
    for (const [id, following] of this.#peers) {
      if (ids.includes(id)) continue;
      following.abort();
      this.#peers.delete(id);
    }
    for (const id of ids.filter((id) => !this.#peers.has(id))) {
      const following = new AbortController();
      this.#peers.set(id, following);
      this.#follow(id, following.signal);
    }
  }

  #follow(host: string, signal: AbortSignal): void {
    for (const view of ALWAYS) {
      const stop = this.listen(withParams(view, { host }), () => {});
      signal.addEventListener("abort", stop);
    }
    void this.#readEvents(host === this.self ? undefined : host, signal);
  }

  /** After an outage every view is read afresh, so the stream is taken up at its end, not where it broke. */
  async #readEvents(host: string | undefined, signal: AbortSignal): Promise<void> {
    let after: number | undefined;
    while (!signal.aborted) {
      const connected = after !== undefined;
      const request = { after, waitMs: connected ? WAIT_MS : 0 };
      const page = await this.client.call(EventRpc.read, request, { host, signal }).catch(() => {});
      after = page?.cursor;
      if (page || connected) this.#invalidate(host, connected ? page?.events : undefined);
      if (!page) await sleep(RECONNECT_MS);
    }
  }

  #invalidate(host: string | undefined, events: Event[] | undefined): void {
    for (const feed of this.#feeds.values()) if (!feed.idle) feed.invalidate(host, events);
  }
}

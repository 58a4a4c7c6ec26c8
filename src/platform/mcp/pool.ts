import { RigError } from "../../api/errors.js";
import type { Clock } from "../../base/clock.js";
import type { Log } from "../../base/log.js";
import { Connection, launchesIn } from "./connection.js";
import { endLeftovers } from "./program-channel.js";
import type { Server } from "./server.js";

const IDLE_MS = 60_000;
const MOST_IDLE = 16;

interface Entry {
  key: string;
  connection: Connection;
  calls: number;
  timer?: NodeJS.Timeout;
}

export interface Lease {
  connection: Connection;
  /** A connection that is not `healthy` takes no more calls, and is closed after the last of those that it has. */
  release(healthy: boolean): Promise<void>;
}

/** The open connections. Callers who reach a server in exactly the same way share one. */
export class Pool {
  /** Those that take calls, by key. */
  readonly #current = new Map<string, Entry>();
  /** Longest idle first. */
  readonly #idle = new Set<Entry>();
  readonly #open = new Set<Entry>();
  readonly #leftovers: Promise<void>;
  #stopped = false;

  constructor(
    private readonly folder: string,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {
    this.#leftovers = endLeftovers(launchesIn(folder)).catch((err) => log.warn({ err }, "old MCP servers may be left"));
  }

  async lease(server: Server): Promise<Lease> {
    // An old server may hold a lock or a port that its successor needs.
    await this.#leftovers;
    if (this.#stopped) throw new RigError("canceled", "The node is stopping.", "Call again.", { final: true });
    const entry = this.#current.get(server.key) ?? this.#connect(server);
    entry.connection.log.hide(server.secrets);
    entry.calls++;
    this.#idle.delete(entry);
    clearTimeout(entry.timer);
    return {
      connection: entry.connection,
      release: async (healthy) => {
        entry.calls--;
        if (!healthy || this.#current.get(entry.key) !== entry) await this.#retire(entry, healthy);
        else if (entry.calls === 0) this.#markIdle(entry);
      },
    };
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([this.#leftovers, ...[...this.#open].map((entry) => this.#close(entry, true))]);
  }

  #connect(server: Server): Entry {
    const connection = new Connection(server, this.folder, this.clock, () => void this.#retire(entry, false));
    const entry: Entry = { key: server.key, connection, calls: 0 };
    this.#current.set(entry.key, entry);
    this.#open.add(entry);
    return entry;
  }

  #markIdle(entry: Entry): void {
    entry.timer = setTimeout(() => void this.#retire(entry, true), IDLE_MS).unref();
    const [oldest] = this.#idle.add(entry);
    if (oldest && this.#idle.size > MOST_IDLE) void this.#retire(oldest, true);
  }

  async #retire(entry: Entry, graceful: boolean): Promise<void> {
    if (this.#current.get(entry.key) === entry) this.#current.delete(entry.key);
    if (entry.calls === 0) await this.#close(entry, graceful);
  }

  async #close(entry: Entry, graceful: boolean): Promise<void> {
    this.#idle.delete(entry);
    clearTimeout(entry.timer);
    await entry.connection.close(graceful).catch((err) => this.log.warn({ err }, "an MCP server did not close"));
    this.#open.delete(entry);
  }
}

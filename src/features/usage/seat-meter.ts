import { existsSync, type FSWatcher, rmSync, statSync, watch } from "node:fs";
import { eq } from "drizzle-orm";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import { parseSeat } from "../../api/names.js";
import { systemClock } from "../../base/clock.js";
import { ensure } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { mutex } from "../../base/mutex.js";
import { sha256 } from "../../base/secrets.js";
import type { Store } from "../../platform/store/store.js";
import { readContextWindow } from "../agents/context-window.js";
import { type ListedConversation, listConversations } from "../agents/conversation-list.js";
import type { Cursor } from "../agents/file-format.js";
import { agentFolder } from "../agents/folder.js";
import { FILE_FORMATS } from "../agents/formats.js";
import { journalPath } from "../agents/journal.js";
import { spendFile } from "../seats/runtimes/spend.js";
import type { Seats } from "../seats/seats.js";
import type { HeldItems } from "./held-items.js";
import { readSpend, type SpendFormat } from "./read-spend.js";
import { usageCursors } from "./tables.js";
import { toResponse, type UsageStore } from "./usage-store.js";

/** An agent writes several lines for each response. */
const GATHER_MS = 100;
/** A new file has no watcher yet, so a seat is read this often while it works, and once more after any change. */
const AGAIN_MS = 1000;
const WATCHED_FILES = 32;
/** Of a seat's conversations only the last are read on each change: an earlier one may still have a subagent at work. */
const LIVE_CONVERSATIONS = 3;
const OWN_FORMAT: SpendFormat = { spend: (line) => JSON.parse(line) };

export interface MeterParts {
  home: string;
  store: Store;
  log: Log;
  seats: Seats;
  usageStore: UsageStore;
  held: HeldItems;
}

/** Counts what one seat spends, from the files that its agent writes anyway. An idle seat costs nothing. */
export class SeatMeter {
  readonly #loop: Loop;
  readonly #inTurn = mutex();
  readonly #own: ListedConversation;
  readonly #watchers = new Map<string, FSWatcher>();
  /** By file. They are remembered here, since the seat's folder is deleted before its last reading. */
  readonly #conversations = new Map<string, ListedConversation>();
  readonly #unread = new Set<ListedConversation>();
  #live: ListedConversation[] = [];
  #journalVersion = "";
  #cursors: Map<string, Cursor> | undefined;
  /** Something has happened since the last reading began. */
  #touched = true;
  #settled = false;
  #stopped = false;

  constructor(
    private readonly parts: MeterParts,
    private readonly name: string,
  ) {
    this.#own = { id: name, file: spendFile(parts.home, name), runtime: "stub", since: 0 };
    this.#loop = new Loop(`usage of ${name}`, parts.log, () => this.#read());
    this.#loop.wakeIn(GATHER_MS);
  }

  static isNeeded(home: string, seat: string, runtime: string): boolean {
    return runtime in AGENT_CLIS || (runtime === "stub" && existsSync(spendFile(home, seat)));
  }

  /** False for an agent that does not say which conversation it is in. */
  get hasSource(): boolean {
    return this.#live.length > 0 || this.parts.seats.registry.find(this.name)?.runtime === "stub";
  }

  /** From 0 to 100, if the agent has said enough to tell. */
  get contextPercent(): number | undefined {
    const current = this.#live.at(-1);
    const cursor = current && this.#cursors?.get(this.#cursorId(current));
    if (cursor?.contextTokens === undefined) return undefined;
    const window = cursor.contextWindow ?? readContextWindow(agentFolder(this.parts.home, this.name));
    return window ? Math.min(100, Math.round((cursor.contextTokens / window) * 100)) : undefined;
  }

  touch(): void {
    this.#touched = true;
    this.#settled = false;
    this.#loop.wakeIn(GATHER_MS);
  }

  /** Resolves once all that the agent has written is counted. */
  async catchUp(): Promise<void> {
    if (!this.#settled) await this.#read();
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#watch([]);
    await this.#loop.stop();
  }

  /** Counts the last of a seat that has been removed, and drops what was kept for it. */
  async remove(): Promise<void> {
    await this.stop();
    await this.#read();
    if (this.parts.seats.registry.seat(this.name)) return;
    rmSync(this.#own.file, { force: true });
    await this.parts.store.write(async (tx) => {
      await tx.db.delete(usageCursors).where(eq(usageCursors.seat, this.name));
    });
  }

  #read(): Promise<void> {
    return this.#inTurn(async () => {
      const touched = this.#touched;
      this.#touched = false;
      this.#list();
      const files: string[] = [];
      let grew = false;
      for (const conversation of new Set([...this.#unread, this.#own, ...this.#live])) {
        grew = (await this.#count(conversation)) || grew;
        this.#unread.delete(conversation);
        files.push(...Object.keys(this.#cursors?.get(this.#cursorId(conversation))?.files ?? {}), conversation.file);
      }
      const state = this.parts.seats.monitor.stateOf(this.name);
      const running = state?.status === "running" && !this.#stopped;
      this.#watch(running ? [...files.slice(-WATCHED_FILES), this.#own.file] : []);
      this.#settled = !touched && !this.#touched && !grew && state?.activity !== "running";
      if (!this.#settled) this.#loop.wakeIn(this.#touched ? GATHER_MS : AGAIN_MS);
    });
  }

  #list(): void {
    const folder = agentFolder(this.parts.home, this.name);
    const journal = statSync(journalPath(folder), { throwIfNoEntry: false });
    const version = journal && `${journal.ino} ${journal.mtimeMs} ${journal.size}`;
    if (!version || version === this.#journalVersion) return;
    const known = listConversations(folder).map((listed) =>
      ensure(this.#conversations, listed.file, () => {
        this.#unread.add(listed);
        return listed;
      }),
    );
    this.#live = known.slice(-LIVE_CONVERSATIONS);
    this.#journalVersion = version;
  }

  /** True if its files have grown. */
  async #count(conversation: ListedConversation): Promise<boolean> {
    const { store, usageStore, held, log } = this.parts;
    const { name: seat } = this;
    const format = FILE_FORMATS[conversation.runtime] ?? OWN_FORMAT;
    const id = this.#cursorId(conversation);
    this.#cursors ??= await this.#loadCursors();
    for (let grew = false; ; grew = true) {
      const live = grew || this.#live.includes(conversation);
      const batch = await readSpend(conversation, format, this.#cursors.get(id), live);
      if (!batch) return grew;
      const { spends, cursor, unreadable, full } = batch;
      if (unreadable > 0) log.warn({ seat, file: conversation.file, unreadable }, "lines of usage could not be read");
      const skewMs = store.clock.now() - systemClock.now();
      const responses = spends.map((spend) => {
        const at = Math.min(spend.at + skewMs, store.clock.now());
        return toResponse(spend, { seat, rig: parseSeat(seat).rig, item: held.at(seat, at) ?? "" }, at);
      });
      await store.write(async (tx) => {
        await usageStore.record(tx, responses);
        tx.delete(usageCursors, id);
        tx.insert(usageCursors, { id, seat, cursor });
      });
      this.#cursors.set(id, cursor);
      if (!full) return true;
    }
  }

  #cursorId({ file }: ListedConversation): string {
    return sha256(`${this.name} ${file}`).slice(0, 24);
  }

  async #loadCursors(): Promise<Map<string, Cursor>> {
    const rows = await this.parts.store.db.select().from(usageCursors).where(eq(usageCursors.seat, this.name));
    return new Map(rows.map(({ id, cursor }) => [id, cursor]));
  }

  /** A subagent may go on spending while its seat is idle. */
  #watch(files: string[]): void {
    for (const [file, watcher] of this.#watchers) {
      if (files.includes(file)) continue;
      watcher.close();
      this.#watchers.delete(file);
    }
    for (const file of files) {
      if (this.#watchers.has(file) || !existsSync(file)) continue;
      try {
        const watcher = watch(file, { persistent: false }, () => this.touch());
        this.#watchers.set(
          file,
          watcher.on("error", () => this.#watchers.delete(file)),
        );
      } catch (err) {
        this.parts.log.debug({ err, file }, "a file of usage is read only when its seat works");
      }
    }
  }
}

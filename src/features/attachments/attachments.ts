import { and, eq, inArray, or, type SQL, sql } from "drizzle-orm";
import { type ErrorCode, isDiskFull, RigError } from "../../api/errors.js";
import type { Attachment } from "../../api/gen/rigmesh/v1/attachments.js";
import { type Address, triple } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import type { Log } from "../../base/log.js";
import { KeyedMutex } from "../../base/mutex.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import type { AlertSource } from "../alerts/definition.js";
import type { Mesh } from "../hosts/mesh.js";
import { defineNoRoomAlert, noRoomAlert } from "./alerts.js";
import { FILE_STREAM, obtainAll, type Source, serveFiles } from "./download.js";
import { Fetcher } from "./fetcher.js";
import { FileStore } from "./file-store.js";
import { checkFiles, fileLost, type StoredFile, sameFiles } from "./files.js";
import { attachments, type OwnerKind, type Transfer, transfers } from "./tables.js";

/** Files, with what they belong to, who sent them and whom they are for. */
export interface Parcel {
  kind: OwnerKind;
  owner: string;
  files: StoredFile[];
  from: Address;
  to: Address;
}

/** Runs in the commit that ends a transfer. With a `failure`, its files will never come. */
export type TransferEnded = (tx: Transaction, transfer: Transfer, failure: RigError | undefined) => Promise<void>;

/** Brings what else a transfer waits for, after its files. It is called again unless its error is one of `FINAL`. */
export type TransferFetch = (transfer: Transfer, signal: AbortSignal) => Promise<void>;

/** The failures that another try would not mend. */
const FINAL: ErrorCode[] = [
  "attachment_lost",
  "protocol_mismatch",
  "commits_lost",
  "invalid_commits",
  "unrelated_repository",
  "not_a_repository",
  "git_failed",
  "program_not_found",
  "file_not_found",
];

/** The files that travel with messages and items: who may have them, and which are still on their way. */
export class Attachments {
  readonly files: FileStore;
  readonly onFetch = new Map<OwnerKind, TransferFetch>();
  readonly onEnded = new Map<OwnerKind, TransferEnded>();
  /** Called after the commit, with a seat or pool whose messages and items a transfer no longer holds back. */
  readonly onCleared: Array<(seat: string) => void> = [];
  readonly #self: string;
  readonly #fetcher: Fetcher;
  readonly #noRoom: AlertSource;
  readonly #downloads = new KeyedMutex();
  /** Each sender and seat with a transfer between them since the table was last empty. */
  readonly #lanes = new Set<string>();
  /** How many transfers have been staged, and how many had been when their table was last found empty. */
  #staged = 1;
  #stagedWhenEmpty = 0;

  constructor(
    home: string,
    private readonly store: Store,
    private readonly mesh: Mesh,
    alerts: Alerts,
    log: Log,
  ) {
    this.#self = mesh.self.id;
    this.files = new FileStore(home, store.clock);
    this.#noRoom = defineNoRoomAlert(alerts, (tx, transfer, failure) => this.#end(tx, transfer, failure));
    this.#fetcher = new Fetcher({
      store,
      log,
      isIdle: () => !this.mayBeFetching,
      isReady: (host) => !mesh.registry.get(host) || mesh.findLink(host)?.state === "up",
      complete: (transfer, signal) => this.#complete(transfer, signal),
    });
    mesh.streams.set(
      FILE_STREAM,
      serveFiles(this.files, (host, sha256) => this.#exists(sha256, eq(attachments.toHost, host))),
    );
    const wake = (): void => this.#fetcher.wake();
    mesh.on("link", wake);
    mesh.membership.onRemove.push(async (tx) => tx.afterCommit(wake));
    store.on("recover", wake);
  }

  /** Call it once every kind of owner is in `onEnded`. */
  async start(): Promise<void> {
    const { fromSeat: seat, fromHost: host, toSeat } = transfers;
    for (const lane of await this.store.db.selectDistinct({ seat, host, toSeat }).from(transfers))
      this.#lanes.add(`${triple(lane)} ${lane.toSeat}`);
    await this.store.write((tx) => this.#noteIfIdle(tx));
    this.#fetcher.wake();
  }

  stop(): Promise<void> {
    return this.#fetcher.stop();
  }

  /** While this is false, nothing waits for files, and no query needs `isClear`. */
  get mayBeFetching(): boolean {
    return this.#staged !== this.#stagedWhenEmpty;
  }

  /** Whether a transfer may be holding back what `from` sends to a seat of this host. */
  mayHoldBack(from: Address, seat: string): boolean {
    return this.mayBeFetching && this.#lanes.has(`${triple(from)} ${seat}`);
  }

  describe(files: StoredFile[]): Attachment[] {
    return files.map((file) => ({ ...file, path: this.files.pathOf(file) }));
  }

  paths(files: StoredFile[] | null): string[] {
    return files?.map((file) => this.files.pathOf(file)) ?? [];
  }

  /** Refuses files that a caller on this host has not taken first. */
  checkTaken(files: StoredFile[] | null | undefined): void {
    const missing = files?.find((file) => !this.files.has(file));
    if (missing) throw fileLost(`This host does not have the file ${missing.name}.`);
  }

  wasSent(sha256: string, seats: string[]): Promise<boolean> {
    return this.#exists(sha256, and(eq(attachments.toHost, this.#self), inArray(attachments.toSeat, seats)));
  }

  /** Keeps files that are here for as long as their owner, and lets the host that they are for fetch them. */
  keep(tx: Transaction, { kind, owner, files, from, to }: Parcel): void {
    const route = { fromHost: from.host, toHost: to.host, toSeat: to.seat };
    for (const { sha256, name } of files)
      tx.insert(attachments, { seq: tx.seq(), kind, owner, sha256, name, ...route, createdAt: tx.now });
  }

  /** Lets a linked host fetch the files of a call that is about to run there. */
  async lend(files: StoredFile[], host: string): Promise<void> {
    if (files.length === 0) return;
    this.checkTaken(files);
    // An older node would carry the call out and ignore its files.
    await this.mesh.link(host).requireStreams();
    await this.#keepForCall(files, this.#self, host);
  }

  /** Fetches the files of a call that a peer has passed on, after which they count as taken here. */
  async pull(files: StoredFile[], peer: { id: string; manage: boolean }, signal: AbortSignal): Promise<void> {
    if (!peer.manage) throw needsManage(this.#self, peer.id);
    await obtainAll(checkFiles(files) ?? [], this.#source(peer.id), signal);
  }

  /** Fetches checked files that a host has lent, and keeps them as long as those of a call. */
  async pullAndKeep(files: StoredFile[], host: string, signal: AbortSignal): Promise<void> {
    if (files.length === 0) return;
    await obtainAll(files, this.#source(host), signal);
    await this.#keepForCall(files, host, this.#self);
  }

  #keepForCall(files: StoredFile[], fromHost: string, toHost: string): Promise<void> {
    const route = { from: { seat: "", host: fromHost }, to: { seat: "", host: toHost } };
    return this.store.write((tx) => this.keep(tx, { kind: "call", owner: "", files, ...route }));
  }

  /** Fetches files from the host of their sender, and then keeps them. It takes the place of the owner's last transfer. */
  fetch(tx: Transaction, { kind, owner, files, from, to }: Parcel, seq: number, deferred?: string): void {
    const key = `${kind}:${owner}`;
    const route = { fromHost: from.host, fromSeat: from.seat, toHost: to.host, toSeat: to.seat };
    // Before the commit, whose answer may be lost.
    this.#staged++;
    this.#lanes.add(`${triple(from)} ${to.seat}`);
    tx.delete(transfers, key);
    tx.insert(transfers, { key, kind, owner, seq, files, ...route, deferred: deferred ?? null });
    tx.afterCommit(() => this.#fetcher.wake());
  }

  /** Ends the owner's transfer, if it has one, without a word to the owner. */
  drop(tx: Transaction, kind: OwnerKind, owner: string, seat: string): void {
    const key = `${kind}:${owner}`;
    tx.delete(transfers, key);
    this.#noRoom.clear(tx, key);
    tx.afterCommit(() => {
      this.#fetcher.abort(key);
      this.#fetcher.wake();
      for (const listener of this.onCleared) listener(seat);
    });
  }

  async #noteIfIdle(tx: Transaction): Promise<void> {
    const staged = this.#staged;
    if ((await tx.db.select({ key: transfers.key }).from(transfers).limit(1)).length > 0) return;
    tx.afterCommit(() => {
      this.#stagedWhenEmpty = staged;
      if (!this.mayBeFetching) this.#lanes.clear();
    });
  }

  async #exists(sha256: string, where: SQL | undefined): Promise<boolean> {
    const found = and(eq(attachments.sha256, sha256), where);
    return (await this.store.db.select({ seq: attachments.seq }).from(attachments).where(found).limit(1)).length > 0;
  }

  async #complete(transfer: Transfer, signal: AbortSignal): Promise<void> {
    const { key, files, fromHost } = transfer;
    let failure: RigError | undefined;
    try {
      if (files.length > 0 && fromHost !== this.#self) {
        if (!this.mesh.registry.get(fromHost)) throw fileLost(`${fromHost} was removed before the files had arrived.`);
        await obtainAll(files, this.#source(fromHost), signal);
      }
      await this.onFetch.get(transfer.kind)?.(transfer, signal);
    } catch (error) {
      if (isDiskFull(error) && this.#noRoom.occurrence(key) === undefined)
        await this.#ifCurrent(transfer, async (tx) => this.#noRoom.raise(tx, noRoomAlert(transfer)));
      if (!(error instanceof RigError && FINAL.includes(error.code))) throw error;
      failure = error;
    }
    await this.#ifCurrent(transfer, (tx, current) => this.#end(tx, current, failure));
  }

  /** The transfer may have been dropped or replaced while its files were fetched. */
  #ifCurrent(
    { key, files, deferred }: Transfer,
    write: (tx: Transaction, current: Transfer) => Promise<void>,
  ): Promise<void> {
    return this.store.write(async (tx) => {
      const [current] = await tx.db.select().from(transfers).where(eq(transfers.key, key));
      if (current && sameFiles(current.files, files) && current.deferred === deferred) await write(tx, current);
    });
  }

  #source(host: string): Source {
    const known = or(eq(attachments.fromHost, host), eq(attachments.toHost, host));
    const isKnown = (sha256: string): Promise<boolean> => this.#exists(sha256, known);
    return { store: this.files, link: this.mesh.link(host), mutex: this.#downloads, isKnown };
  }

  async #end(tx: Transaction, transfer: Transfer, failure: RigError | undefined): Promise<void> {
    const { kind, owner, files, fromSeat, fromHost, toSeat, toHost } = transfer;
    this.drop(tx, kind, owner, toSeat);
    const route = { from: { seat: fromSeat, host: fromHost }, to: { seat: toSeat, host: toHost } };
    if (!failure) this.keep(tx, { kind, owner, files, ...route });
    await this.onEnded.get(kind)?.(tx, transfer, failure);
    await this.#noteIfIdle(tx);
  }
}

/**
 * Holds for a row of this host that no transfer holds back, given the names of its columns. As a scalar subquery it
 * leaves the planner no choice but to keep the order of the index that the rows are read by.
 */
export function isClear(row: { seq: string; toSeat: string; fromSeat: string; fromHost: string }): SQL {
  return sql.raw(`coalesce((
    select ${row.seq} < min(t.seq) from rigmesh.transfers t
    where t.to_seat = ${row.toSeat} and t.from_seat = ${row.fromSeat} and t.from_host = ${row.fromHost}), true)`);
}

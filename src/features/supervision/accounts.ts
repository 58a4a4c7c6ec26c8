import { EventEmitter } from "node:events";
import { eq } from "drizzle-orm";
import { attempt, RigError } from "../../api/errors.js";
import { AccountLimit } from "../../api/gen/rigmesh/v1/supervision.js";
import { checkNameLength } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Link } from "../hosts/link.js";
import type { Mesh } from "../hosts/mesh.js";
import type { RecordKind } from "../hosts/records.js";
import type { Limit } from "./state.js";
import { accountLimits, type LimitRow } from "./tables.js";

const ACCOUNT_LIMIT: RecordKind<AccountLimit> = { name: "account.limit", codec: AccountLimit, work: false };
const LATEST_TIME = 8.64e15;

function isLabel(account: string): boolean {
  return /^\w[\w.-]*$/.test(account);
}

function lasting(row: LimitRow | undefined, now: number): Limit | undefined {
  return row && (row.until ?? Number.POSITIVE_INFINITY) > now ? { since: row.since, until: row.until } : undefined;
}

/** The usage limits of accounts. Every linked host is told of those with a label, and the latest word counts. */
export class Accounts extends EventEmitter<{ change: [account: string] }> {
  readonly #rows: Map<string, LimitRow>;
  #linksUp = new Set<Link>();

  constructor(
    private readonly store: Store,
    private readonly mesh: Mesh,
    stored: LimitRow[],
  ) {
    super();
    this.#rows = new Map(stored.map((row) => [row.account, row]));
    mesh.handlers.register(ACCOUNT_LIMIT, {
      receive: async (tx, _peer, arrivals) => {
        const answers: Array<RigError | undefined> = [];
        for (const { record } of arrivals) answers.push(await this.#receive(tx, record));
        return answers;
      },
    });
    mesh.on("link", () => this.#tellNewLinks());
  }

  /** As last committed. */
  limitOf(account: string, now: number): Limit | undefined {
    return lasting(this.#rows.get(account), now);
  }

  async load(tx: Transaction, account: string): Promise<Limit | undefined> {
    const row = await this.#read(tx, account);
    // A commit whose answer was lost has changed the table alone.
    if (row && row.changedAt !== this.#rows.get(account)?.changedAt) this.#remember(tx, row);
    return lasting(row, tx.now);
  }

  async set(tx: Transaction, account: string, { since, until }: Limit): Promise<void> {
    const before = await this.#read(tx, account);
    if (before?.since === since && before.until === until) return;
    const row = { account, since, until, changedAt: Math.max(tx.now, (before?.changedAt ?? 0) + 1) };
    this.#store(tx, before, row);
    for (const { id } of this.mesh.registry.all()) this.#tell(tx, id, row);
  }

  /** Gives a limit a new end, if it still lasts. */
  async endAt(tx: Transaction, account: string, until: number): Promise<void> {
    const limit = await this.load(tx, account);
    if (limit) await this.set(tx, account, { since: limit.since, until });
  }

  #tell(tx: Transaction, host: string, { account, since, until, changedAt }: LimitRow): void {
    const record = { account, sinceMs: since, untilMs: until ?? undefined, changedAtMs: changedAt };
    if (isLabel(account)) this.mesh.report(tx, host, ACCOUNT_LIMIT, account, record);
  }

  /** A host that is new, paired again or restored may have missed the start of a limit, or its end. */
  #tellNewLinks(): void {
    const up = this.mesh.links().filter(({ state }) => state === "up");
    const fresh = up.filter((link) => !this.#linksUp.has(link));
    this.#linksUp = new Set(up);
    if (fresh.length === 0 || ![...this.#rows.keys()].some(isLabel)) return;
    this.store
      .write(async (tx) => {
        for (const row of await tx.db.select().from(accountLimits))
          for (const { peer } of fresh) this.#tell(tx, peer.id, row);
      })
      // They are told at the next change of any link.
      .catch(() => this.#linksUp.clear());
  }

  async #receive(tx: Transaction, record: AccountLimit): Promise<RigError | undefined> {
    const { account, sinceMs: since, untilMs: until = null, changedAtMs: changedAt } = record;
    const tooLong = attempt(() => checkNameLength("account", account));
    if (tooLong) return tooLong;
    if (!isLabel(account) || Math.max(since, until ?? 0, changedAt) > LATEST_TIME)
      return new RigError("invalid_argument", "That is not an account's limit.", "Upgrade rigmesh on both hosts.");
    const before = await this.#read(tx, account);
    if (changedAt > (before?.changedAt ?? 0))
      this.#store(tx, before, { account, since, until, changedAt }, "account.reported");
    return undefined;
  }

  async #read(tx: Transaction, account: string): Promise<LimitRow | undefined> {
    return (await tx.db.select().from(accountLimits).where(eq(accountLimits.account, account)))[0];
  }

  /** A limit that another host has met has an event of another `kind`, so that a digest counts it once. */
  #store(tx: Transaction, before: LimitRow | undefined, row: LimitRow, kind = "account.limited"): void {
    if (before) tx.update(accountLimits, row.account, row);
    else tx.insert(accountLimits, row);
    if (lasting(row, tx.now)) tx.emit(kind, row.account, { until: isoTime(row.until) });
    else if (lasting(before, tx.now)) tx.emit("account.released", row.account);
    this.#remember(tx, row);
  }

  #remember(tx: Transaction, row: LimitRow): void {
    tx.afterCommit(() => {
      this.#rows.set(row.account, row);
      this.emit("change", row.account);
    });
  }
}

import { createHash } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { and, desc, eq } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { isWithin } from "../../base/is-within.js";
import { KeyedMutex } from "../../base/mutex.js";
import { receiveCommit } from "../../platform/git/receive.js";
import { formatOf, initRepository, isCommitId, notARepository, Repository } from "../../platform/git/repository.js";
import { type Supplier, supplyFrom } from "../../platform/git/supply.js";
import { MAIN_NAMES, readerOf } from "../../platform/git/work.js";
import { realPath } from "../../platform/git/worktree.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Mesh } from "../hosts/mesh.js";
import { commitsLost, itemRef, type StoredChange } from "./change.js";
import { COMMIT_STREAM, serveCommits, withPeerSupplier } from "./stream.js";
import { commitRefs, commitUses, type RefRow } from "./tables.js";
import { checkCommitted, describeChange, resolveRevision, type TakeOptions } from "./take.js";

export interface Fetch {
  commit: string;
  /** A host that has lent it, or this one. */
  from: string;
  /** A folder in the repository, or the repository. Without one, it is the home's own, which takes any history. */
  into?: string | Repository | undefined;
  /** A full name under refs/rig/, which is moved to the commit and never deleted. */
  ref?: string | undefined;
  /** Gives the commit this item's ref, until the item is archived. */
  item?: string | undefined;
  /** An empty repository does not take it. */
  relatedOnly?: boolean;
}

/**
 * The one way that commits move between repositories, on this host or across a link. A commit is pinned by a ref in
 * the repository where it was taken, and lent to a host, which then fetches what it lacks.
 */
export class Commits {
  /** By repository: its rows in `commitRefs` and its refs change together. */
  readonly refLocks = new KeyedMutex();
  readonly #self: string;
  readonly #folder: string;
  /** Where packs are put together. */
  readonly #scratch: string;
  readonly #fetches = new KeyedMutex();

  constructor(
    home: string,
    private readonly store: Store,
    private readonly mesh: Mesh,
  ) {
    this.#self = mesh.self.id;
    this.#folder = join(home, "commits");
    this.#scratch = join(this.#folder, "packs");
    rmSync(this.#scratch, { recursive: true, force: true });
    const serve = serveCommits(async (commit, host, signal) => {
      const lent = and(eq(commitUses.commit, commit), eq(commitUses.toHost, host));
      // One that was not lent gets the same answer as one that does not exist.
      if (!isCommitId(commit) || (await store.db.$count(commitUses, lent)) === 0) throw this.#lost();
      return this.#supplier(commit, signal);
    });
    mesh.streams.set(COMMIT_STREAM, serve);
  }

  /** Pins the commit that a ref of the checkout at `folder` names now. It refuses uncommitted changes to that ref. */
  async take(folder: string, options: TakeOptions = {}): Promise<StoredChange> {
    const [resolved, reader] = await Promise.all([resolveRevision(folder, options), readerOf(folder, options.signal)]);
    // The pin of a call that is refused goes as any other that nothing uses.
    const [, change] = await Promise.all([
      resolved.isCheckedOut && checkCommitted(reader),
      describeChange(resolved, options.base),
      this.#setRefs(resolved.repository, { commit: resolved.commit, from: this.#self }),
    ]);
    return change;
  }

  /** Keeps a commit through a rebase or `git gc`, so that it can be lent. */
  async pin(folder: string, commit: string): Promise<void> {
    await this.#setRefs(await this.#open(folder), { commit, from: this.#self });
  }

  /** Lets `host` fetch a commit that was pinned or fetched here, and keeps it for as long as `item`. */
  lend(tx: Transaction, commit: string, host: string, item: string | null = null): void {
    tx.insert(commitUses, { seq: tx.seq(), commit, item, toHost: host, createdAt: tx.now });
  }

  /** Lets a linked host fetch the commit of a call that is about to run there. */
  async lendForCall(commit: string, host: string): Promise<void> {
    // An older node would carry the call out and ignore its change.
    await this.mesh.link(host).requireStreams();
    await this.store.write((tx) => this.lend(tx, commit, host));
  }

  /** Refuses a commit that a caller on this host has not taken first. */
  async checkTaken(commit: string): Promise<void> {
    if ((await this.refsTo(commit)).length === 0) throw this.#lost();
  }

  /** Newest first. */
  refsTo(commit: string): Promise<RefRow[]> {
    return this.store.db
      .select()
      .from(commitRefs)
      .where(eq(commitRefs.commit, commit))
      .orderBy(desc(commitRefs.createdAt));
  }

  /** A repository of this host in which the commit is pinned. */
  async repositoryOf(commit: string, signal?: AbortSignal): Promise<Repository> {
    const paths = [...new Set((await this.refsTo(commit)).map(({ repository }) => repository))].filter(existsSync);
    for (const path of paths) {
      const repository = new Repository(path, signal);
      if (paths.length === 1 || (await repository.git.commit(commit))) return repository;
    }
    throw this.#lost();
  }

  /** Brings a commit into a repository, pins it there, and resolves to that repository. It is safe to repeat. */
  async fetch(order: Fetch, signal: AbortSignal): Promise<Repository> {
    const { commit, from, into, ref } = order;
    if (!isCommitId(commit) || (ref !== undefined && !/^refs\/rig\/[^\s\p{Cc}]+$/u.test(ref)))
      throw new RigError("invalid_argument", "That is no commit id, or no ref under refs/rig/.", "Correct it.");
    const repository = typeof into === "object" ? into : await this.#open(into ?? (await this.#own(commit)), signal);
    const history = into === undefined ? "any" : order.relatedOnly ? "related" : "related, or first";
    const receive = (supplier: Supplier): Promise<void> =>
      receiveCommit(repository, supplier, { commit, history, owner: this.#self });
    await this.#fetches.run(`${commit} ${repository.path}`, async () => {
      if (from === this.#self) {
        const isThere = (await this.refsTo(commit)).some((row) => row.repository === repository.path && !row.item);
        if (!isThere || !(await repository.git.commit(commit))) await receive(await this.#supplier(commit, signal));
      } else if (this.mesh.registry.get(from)) await withPeerSupplier(this.mesh.link(from), commit, signal, receive);
      else throw commitsLost(`${from} was removed before the commits had arrived.`);
      await this.#setRefs(repository, order);
    });
    return repository;
  }

  /** As `fetch`, into the first that shares history with the commit: of `folders`, then of those known, then the home's. */
  async fetchIntoRelated(order: Fetch, folders: string[], signal: AbortSignal): Promise<Repository> {
    const known = await this.store.db.selectDistinct({ path: commitRefs.repository }).from(commitRefs);
    const tried = new Set<string>();
    for (const folder of new Set([...folders, ...known.map(({ path }) => path)])) {
      const into = await Repository.find(folder, signal);
      if (!into || tried.has(into.path) || isWithin(into.path, realPath(this.#folder))) continue;
      tried.add(into.path);
      try {
        return await this.fetch({ ...order, into, relatedOnly: true }, signal);
      } catch (error) {
        if (!(error instanceof RigError && error.code === "unrelated_repository")) throw error;
      }
    }
    return this.fetch(order, signal);
  }

  async #open(folder: string, signal?: AbortSignal): Promise<Repository> {
    const repository = await Repository.find(folder, signal);
    if (!repository) throw notARepository(folder);
    return repository;
  }

  async #own(commit: string): Promise<string> {
    const folder = join(this.#folder, `${formatOf(commit)}.git`);
    await this.refLocks.run(realPath(folder), () => initRepository(folder, commit, "--bare"));
    return folder;
  }

  async #supplier(commit: string, signal: AbortSignal): Promise<Supplier> {
    return supplyFrom(await this.repositoryOf(commit, signal), commit, this.#scratch);
  }

  /** The rows come first, so that a crash leaves no ref that nothing would delete. */
  #setRefs(repository: Repository, { commit, from, ref, item }: Omit<Fetch, "into">): Promise<void> {
    const row = (ref: string, item: string | null): Omit<RefRow, "createdAt"> => {
      const key = createHash("sha256").update(`${repository.path}\0${ref}`).digest("base64url");
      return { key, repository: repository.path, ref, commit, item, fromHost: from };
    };
    const pin = row(`refs/rig-kept/${this.#self.replaceAll(".", ",")}/${commit}`, null);
    const named = item === undefined ? undefined : row(itemRef(item), item);
    return this.refLocks.run(repository.path, async () => {
      if (named?.item) await this.#checkFree(repository, named, named.item);
      const rows = named ? [pin, named] : [pin];
      await this.store.write((tx) => {
        if (ref) tx.delete(commitRefs, row(ref, null).key);
        for (const each of rows) {
          tx.delete(commitRefs, each.key);
          tx.insert(commitRefs, { createdAt: tx.now, ...each });
        }
      });
      const refs = [...rows.map((each) => each.ref), ...(ref ? [ref] : [])];
      await repository.updateRefs(refs.map((name) => `update ${name} ${commit}`));
    });
  }

  /** Senders choose items' ids, so an item called "main" must not move the tip that the merge queue keeps there. */
  async #checkFree({ git }: Repository, { key, ref, commit }: Omit<RefRow, "createdAt">, item: string): Promise<void> {
    if (item.startsWith("qitem-") || (await this.store.db.$count(commitRefs, eq(commitRefs.key, key))) > 0) return;
    if (!MAIN_NAMES.includes(item)) {
      const now = await git.commit(ref);
      if (!now || now === commit) return;
      // Another host on this machine has made it, for the same item.
      if (await this.store.db.$count(commitUses, and(eq(commitUses.commit, now), eq(commitUses.item, item)))) return;
    }
    throw new RigError("git_failed", `The name ${ref} is taken in ${git.folder}.`, "Give the item another id.");
  }

  #lost(): RigError {
    return commitsLost(`${this.#self} no longer has the commits, or their repository has moved.`);
  }
}

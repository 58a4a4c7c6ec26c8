import { RigError } from "../../api/errors.js";
import { ItemSnapshot } from "../../api/gen/rigmesh/v1/queue.js";
import { OPERATOR } from "../../api/names.js";
import { decode } from "../../api/rpc.js";
import type { Repository } from "../../platform/git/repository.js";
import { findBase } from "../../platform/git/work.js";
import type { Store } from "../../platform/store/store.js";
import type { Transfer } from "../attachments/tables.js";
import { checkChange } from "../commits/change.js";
import type { Fetch } from "../commits/commits.js";
import { changeBetween } from "../commits/take.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import { isPassedOn, loadItem } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { type ItemRow, items } from "./tables.js";

/** Brings the commits of items, and of their answers, into the repositories of those who are about to be told. */
export class Branches {
  constructor(
    private readonly store: Store,
    private readonly itemStore: ItemStore,
    private readonly seats: SeatRegistry,
  ) {
    const { onFetch } = itemStore.attachments;
    onFetch.set("item", (transfer, signal) => this.#bringChange(transfer, signal));
    onFetch.set("answer", async ({ owner, fromHost, deferred }, signal) => {
      const change = checkChange(decode(ItemSnapshot, Buffer.from(deferred ?? "", "base64")).answerChange);
      const copy = change && (await loadItem(store.db, owner));
      if (!copy) return;
      // A host that passes the answer on must have it to give.
      if (copy.sourceHost !== itemStore.self)
        await this.bringAnywhere(
          copy,
          copy.destination,
          { commit: change.commit, from: fromHost, item: owner },
          signal,
        );
      await this.bringAnswer(copy, change.commit, fromHost, signal);
    });
  }

  /** Gives the commit to the item's source, and to those of the items that it was handed off from, if they are here. */
  async bringAnswer(item: ItemRow, commit: string, from: string, signal: AbortSignal): Promise<void> {
    const { self } = this.itemStore;
    if (item.sourceHost !== self) return;
    await this.bringAnywhere(item, item.sourceSeat, { commit, from, item: item.id }, signal);
    const earlier = await loadItem(this.store.db, item.chain.at(-1) ?? "");
    if (earlier?.successor === item.id && isPassedOn(earlier)) await this.bringAnswer(earlier, commit, self, signal);
  }

  /**
   * For a person, who has no folder, and for work that is done and must not be lost. It tries the seat's repository,
   * the one that the item's change came from, and then any that this host knows.
   */
  async bringAnywhere(item: ItemRow, seat: string, order: Fetch, signal: AbortSignal): Promise<Repository> {
    const { commits } = this.itemStore;
    const sentFrom = item.change ? await commits.refsTo(item.change.commit) : [];
    const folders = [
      ...this.#foldersOf(seat),
      ...sentFrom.reverse().map(({ repository }) => repository),
      ...this.seats.all().flatMap(({ name }) => this.#foldersOf(name)),
    ];
    return commits.fetchIntoRelated(order, folders, signal);
  }

  /** Worktrees share their refs with the repository that they were made from. */
  #foldersOf(seatOrPool: string): string[] {
    const names =
      seatOrPool === OPERATOR ? [] : [seatOrPool, ...this.seats.replicas(seatOrPool).map(({ name }) => name)];
    const plans = names.flatMap((name) => this.seats.seat(name)?.plan ?? []);
    return [...new Set(plans.map(({ repository, cwd }) => repository ?? cwd))];
  }

  async #bringChange({ owner, fromHost: from }: Transfer, signal: AbortSignal): Promise<void> {
    const item = await loadItem(this.store.db, owner);
    if (!item?.change) return;
    const { change, destination } = item;
    const order = { commit: change.commit, from, item: owner };
    const [into, ...others] = this.#foldersOf(item.claimedBy ?? destination);
    const repository = await (into
      ? this.itemStore.commits.fetch({ into, ...order }, signal).catch(rewordFor(destination, into))
      : this.bringAnywhere(item, destination, order, signal));
    for (const other of others)
      await this.itemStore.commits.fetch({ ...order, into: other, from: this.itemStore.self }, signal);
    const { git } = repository;
    const isCutOff = change.base && repository.shallowCommits().length > 0 && !(await git.commit(change.base));
    if (!change.baseIsGuess && !isCutOff) return;
    const base = await findBase(git, change.commit);
    if (!base || base === change.commit) return;
    const known = { ...change, ...(await changeBetween(git, base, change.commit)), baseIsGuess: undefined };
    await this.store.write((tx) => tx.update(items, owner, { change: known }));
  }
}

function rewordFor(seat: string, folder: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof RigError && error.code === "not_a_repository")) throw error;
    const message = `${seat} works in ${folder}, which is not in a git repository.`;
    throw new RigError(error.code, message, "Give it a clone as its `cwd`, or send files with --attach.");
  };
}

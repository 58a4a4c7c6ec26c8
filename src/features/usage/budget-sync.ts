import { attempt, RigError } from "../../api/errors.js";
import { BudgetNews } from "../../api/gen/rigmesh/v1/usage.js";
import { checkHostId, checkId, checkNameLength, checkSeatName, parseSeat } from "../../api/names.js";
import { groupBy } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { RecordKind } from "../hosts/records.js";
import type { Layout } from "../layouts/layout.js";
import type { ItemChange, ItemStore } from "../queue/item-store.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import { rigOf } from "./breach.js";
import type { Budgets } from "./budgets.js";
import { answersLike, sharesOfItem, sharesOfRig, storeAnswer, storeShares } from "./shares.js";

const BUDGET_NEWS: RecordKind<BudgetNews> = { name: "budget.news", codec: BudgetNews, work: false };

interface Dependencies {
  store: Store;
  log: Log;
  registry: SeatRegistry;
  itemStore: ItemStore;
  budgets: Budgets;
}

/**
 * Makes one budget of a rig's hosts. Each tells the home what its seats have used, and the home tells each what the
 * others have. Every host then judges for itself, so one that is cut off still stops when its sum reaches the limit.
 */
export class BudgetSync {
  /** By host and rig: the last news, while the link has been up. */
  readonly #told = new Map<string, string>();
  readonly #loop: Loop;

  constructor(private readonly parts: Dependencies) {
    const { store, log, itemStore, budgets } = parts;
    const { mesh } = itemStore;
    this.#loop = new Loop("budgets across hosts", log, async () => {
      for (const layout of this.#budgeted()) await store.write((tx) => this.#tell(tx, layout));
    });
    const wake = (): void => void (this.#budgeted().length > 0 && this.#loop.wake());
    budgets.on("judged", wake);
    mesh.on("link", () => {
      this.#told.clear();
      wake();
    });
    mesh.handlers.register(BUDGET_NEWS, {
      receive: async (tx, peer, arrivals) => {
        const answers: Array<RigError | undefined> = [];
        for (const { record } of arrivals) answers.push(await this.#receive(tx, peer.id, record));
        return answers;
      },
    });
    itemStore.onChange.push((tx, changes) => {
      const gone = changes.filter(({ before, after }) => before?.host === mesh.self.id && after.host !== before.host);
      return gone.length > 0 ? this.#followItems(tx, gone) : undefined;
    });
  }

  stop(): Promise<void> {
    return this.#loop.stop();
  }

  #budgeted(): Layout[] {
    const { registry } = this.parts;
    return registry.layouts.all().filter(({ name }) => registry.rig(name)?.plan.budgets?.length);
  }

  async #tell(tx: Transaction, layout: Layout): Promise<void> {
    const { mesh, self } = this.parts.itemStore;
    const { name: rig, home, workingHosts } = layout;
    const { day, shares } = await sharesOfRig(tx, layout, self);
    const answers = (await answersLike(tx, `% ${day.name}`)).filter(({ id }) => rigOf(id.split(" ")[0] ?? "") === rig);
    if (home === self) shares.push({ key: rig, host: self, sinceMs: day.start, tokens: 0, nanoUsd: 0 });
    for (const host of home === self ? workingHosts : [home]) {
      if (mesh.findLink(host)?.state !== "up") continue;
      const news = { rig, answers, shares: shares.filter((share) => share.host !== host) };
      const [key, text] = [`${host} ${rig}`, JSON.stringify([home, news.shares.map(Object.values).sort(), answers])];
      if (this.#told.get(key) === text) continue;
      mesh.report(tx, host, BUDGET_NEWS, rig, news);
      tx.afterCommit(() => this.#told.set(key, text));
    }
  }

  /** What an item has cost goes with it to another host. */
  async #followItems(tx: Transaction, gone: ItemChange[]): Promise<void> {
    const { mesh, self } = this.parts.itemStore;
    for (const { after } of gone) {
      const { rig } = parseSeat(after.destination);
      if (!this.parts.registry.rig(rig)?.plan.budgets?.some((budget) => budget.usd_per_item)) continue;
      const shares = (await sharesOfItem(tx, after.id, self)).filter(({ nanoUsd }) => nanoUsd > 0);
      const answers = await answersLike(tx, `${after.id} %`);
      if (shares.length > 0) mesh.report(tx, after.host, BUDGET_NEWS, rig, { rig, shares, answers });
    }
  }

  async #receive(tx: Transaction, peerId: string, news: BudgetNews): Promise<RigError | undefined> {
    const { registry, budgets, itemStore } = this.parts;
    const { rig, shares, answers } = news;
    if (!(await registry.layouts.read(tx, rig))?.hosts.includes(peerId))
      return new RigError("rig_not_found", `${itemStore.self} shares no such rig with ${peerId}.`, "See `rig ps`.");
    const fault = attempt(() => checkNews(news));
    if (fault) return fault;
    for (const [owner, alike] of groupBy(shares, ({ key, sinceMs }) => (sinceMs === 0 ? key : rig)))
      await storeShares(tx, owner, alike);
    for (const answer of answers) await storeAnswer(tx, answer);
    await budgets.reviewRig(tx, rig);
    return undefined;
  }
}

function checkNews({ shares, answers }: BudgetNews): undefined {
  for (const { key, host } of shares) {
    checkHostId(host);
    (key.includes("@") ? checkSeatName : checkId)(key);
  }
  for (const { id } of answers) for (const word of id.split(" ", 5)) checkNameLength("budget", word);
  const figures = [...shares.flatMap((one) => [one.tokens, one.nanoUsd]), ...answers.map((one) => one.raisedTo)];
  if (!figures.every((figure) => figure >= 0 && Number.isFinite(figure)))
    throw new RigError("invalid_argument", "That is not a rig's usage.", "Run the same rigmesh on both hosts.");
}

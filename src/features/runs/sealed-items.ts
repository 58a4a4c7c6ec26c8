import { and, eq, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { parseUserJson } from "../../api/data.js";
import { RigError } from "../../api/errors.js";
import type { Item, ItemPage } from "../../api/gen/rigmesh/v1/queue.js";
import { NODE_SENDER, OPERATOR } from "../../api/names.js";
import { decode, encode, type Method, pathOf } from "../../api/rpc.js";
import { QueueRpc, RunRpc, WorkerRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { loadItem } from "../queue/item.js";
import type { ItemStore } from "../queue/item-store.js";
import { type ItemRow, items } from "../queue/tables.js";
import type { Engine } from "./engine.js";
import { hasItemSeal, ItemSeals } from "./item-seals.js";
import { SealedChecks } from "./sealed-checks.js";

const ASK_TIMEOUT_MS = 30_000;

const NO_SEALS = new ItemSeals("", []);
const TEXTS = ["note", "text", "body", "summary"] as const;

/** What the holder of an item may send that is stored. */
type Answer = Partial<Record<(typeof TEXTS)[number] | "resultJson", string | undefined>> & { secrets?: string[] };

interface SealedItem {
  /** The host of its run or, for a successor, of the item that was handed off. */
  origin: string;
  seals?: Promise<ItemSeals> | undefined;
}

/**
 * The open items on this host whose `agent` step had secrets in its body. Whoever takes one gets the body whole, and
 * what they send back is sealed again before it is stored. The secrets come from the run's host, by way of each host
 * that handed the work off, and stay in memory.
 */
export class SealedItems {
  readonly #open = new Map<string, SealedItem>();

  constructor(
    private readonly engine: Engine,
    private readonly itemStore: ItemStore,
  ) {
    const checks = new SealedChecks();
    itemStore.checkWhole = (item, check) => {
      const source = mayBeStepWork(item) && hasItemSeal(item.body) ? this.#sealsOfUnstored(item) : undefined;
      if (source) checks.run(source.id, source.fetch, item, check);
      else check(item);
    };
    itemStore.onChange.push((tx, changes) => {
      for (const { after } of changes) {
        const { id, follower, host, closedAt, body } = after;
        // A host that has lent the item keeps its seals, to pass them on.
        if (!mayBeStepWork(after) || (host !== itemStore.self && !follower) || !hasItemSeal(body)) continue;
        if (closedAt !== null) tx.afterCommit(() => this.#open.delete(id));
        else if (host === itemStore.self) tx.afterCommit(() => this.#add(id, this.#originOf(after)));
      }
    });
  }

  /** Call it before any call is served. */
  async load(): Promise<void> {
    const rows = await this.engine.store.db
      .select({ id: items.id, sourceHost: items.sourceHost, follower: items.follower })
      .from(items)
      .where(
        and(
          sql`(source_seat = ${NODE_SENDER} or (task_id is not null and chain <> '[]'))`,
          sql`state in ('pending', 'in-progress', 'blocked') and body like '%[secret %'`,
          eq(items.host, this.itemStore.self),
        ),
      );
    for (const row of rows) this.#open.set(row.id, { origin: this.#originOf(row) });
  }

  #originOf({ sourceHost, follower }: Pick<ItemRow, "sourceHost" | "follower">): string {
    return sourceHost === this.itemStore.self ? sourceHost : (follower ?? sourceHost);
  }

  /** `routes` with that done to the calls that take and answer items, and the call by which an item's host asks. */
  wrap(routes: Route[]): Route[] {
    const openPage = async (page: ItemPage): Promise<ItemPage> => ({
      ...page,
      items: await Promise.all(page.items.map((item) => this.#opened(item))),
    });
    const wrappers = [
      this.#opening(WorkerRpc.take, openPage),
      this.#opening(QueueRpc.next, openPage),
      this.#opening(QueueRpc.change, async (item, { verb }) => (verb === "claim" ? this.#opened(item) : item)),
      // Its holder may read it again. That works with the seals while the run's host is away.
      this.#opening(QueueRpc.show, async (item, _, { seat }) =>
        seat !== OPERATOR && item.claimedBy === seat ? this.#opened(item).catch(() => item) : item,
      ),
      this.#sealing(QueueRpc.change, ({ id }) => id),
      this.#sealing(QueueRpc.handoff, ({ id }) => id),
      this.#sealing(WorkerRpc.finish, ({ id }) => id),
      this.#sealing(WorkerRpc.log, ({ item }) => item),
    ];
    const asked = route(RunRpc.itemSecrets, ({ item, hide }, { peer }) => this.#sealsForHost(item, peer?.id, hide));
    return [...routes.map((each) => wrappers.reduce((wrapped, wrapper) => wrapper(wrapped), each)), asked];
  }

  #opening<Request, Response>(
    method: Method<Request, Response>,
    open: (response: Response, request: Request, caller: Caller) => Promise<Response>,
  ): (inner: Route) => Route {
    return wrapper(method, (inner) => async (request, call, forward) => {
      const response = await inner.serve(request, call, forward);
      if (this.#open.size === 0 || call.peer) return response;
      const opened = await open(
        decode(method.responseType, response),
        decode(method.requestType, request),
        call.caller,
      );
      return encode(method.responseType, opened);
    });
  }

  #sealing<Request extends Answer, Response>(
    method: Method<Request, Response>,
    itemOf: (request: Request) => string,
  ): (inner: Route) => Route {
    const bringsSecrets = pathOf(method) === pathOf(WorkerRpc.finish);
    return wrapper(method, (inner) => (request, call, forward) => {
      if (this.#open.size === 0 && !bringsSecrets) return inner.serve(request, call, forward);
      const answer = decode(method.requestType, request);
      const hasText = (answer.resultJson ?? TEXTS.find((key) => answer[key])) !== undefined;
      const seals = answer.secrets?.length
        ? this.#sealsWith(itemOf(answer), answer.secrets)
        : hasText && this.#sealsOf(itemOf(answer));
      // No other call waits here, so that calls keep their order.
      if (!seals) return inner.serve(request, call, forward);
      return seals.then(async (each) => {
        const { wholeResults } = this.itemStore;
        const stored = encode(method.requestType, sealed(answer, each));
        const { resultJson } = answer;
        if (!resultJson) return inner.serve(stored, call, forward);
        wholeResults.set(itemOf(answer), () => each.openValue(parseUserJson("result", resultJson)));
        try {
          return await inner.serve(stored, call, forward);
        } finally {
          wholeResults.delete(itemOf(answer));
        }
      });
    });
  }

  async #opened(item: Item): Promise<Item> {
    return { ...item, body: (await this.#sealsOf(item.qitemId))?.open(item.body) ?? item.body };
  }

  /** Asks at once, while the link that brought the item is up. */
  #add(id: string, origin: string): void {
    if (!this.#open.has(id)) this.#open.set(id, { origin });
    this.#sealsOf(id)?.catch(() => {});
  }

  #sealsOf(id: string): Promise<ItemSeals> | undefined {
    const item = this.#open.get(id);
    if (!item) return undefined;
    item.seals ??= this.#ask(id, item.origin).catch((error) => {
      item.seals = undefined;
      throw error;
    });
    return item.seals;
  }

  /** Where to get the seals of an item that is only being stored here. A step checks its own body before sealing it. */
  #sealsOfUnstored(item: ItemRow): { id: string; fetch(): Promise<ItemSeals> } | undefined {
    const { id, sourceHost, follower, chain } = item;
    if (sourceHost !== this.itemStore.self) return { id, fetch: () => this.#ask(id, this.#originOf(item)) };
    if (follower) return { id, fetch: () => this.#sealsMadeHere(item, []) };
    const handedOff = chain.at(-1);
    return handedOff ? { id: handedOff, fetch: async () => this.#sealsOf(handedOff) ?? NO_SEALS } : undefined;
  }

  /** For a result that holds its worker's own secrets. Those of an item that is no step's are masked later. */
  async #sealsWith(id: string, secrets: string[]): Promise<ItemSeals> {
    const item = await loadItem(this.engine.store.db, id);
    return item?.host === this.itemStore.self && mayBeStepWork(item)
      ? this.#ask(id, this.#originOf(item), secrets)
      : NO_SEALS;
  }

  async #ask(item: string, origin: string, hide: string[] = []): Promise<ItemSeals> {
    if (origin === this.itemStore.self) return this.#sealsForHost(item, origin, hide);
    try {
      const signal = AbortSignal.timeout(ASK_TIMEOUT_MS);
      const { key, secrets } = await this.itemStore.mesh.ask(origin, RunRpc.itemSecrets, { item, hide }, signal);
      return new ItemSeals(key, secrets);
    } catch (error) {
      if (RigError.from(error).code !== "protocol_mismatch") throw error;
      return NO_SEALS;
    }
  }

  /** None unless the item was sent to that host, by a step here that waits for it or by a handoff of a step's work. */
  async #sealsForHost(id: string, host: string | undefined, hide: string[]): Promise<ItemSeals> {
    const item = await loadItem(this.engine.store.db, id);
    if (!item || item.host !== host) return NO_SEALS;
    if (item.sourceHost !== this.itemStore.self)
      return (hide.length === 0 ? this.#sealsOf(id) : undefined) ?? this.#ask(id, this.#originOf(item), hide);
    return this.#sealsMadeHere(item, hide);
  }

  async #sealsMadeHere({ id, chain, body }: ItemRow, hide: string[]): Promise<ItemSeals> {
    const handedOff = chain.at(-1);
    const seals = await (handedOff ? this.#sealsPassedOn(handedOff, id, hide) : this.#sealsOfStep(id, hide));
    return seals.within(body, hide);
  }

  #sealsOfStep(id: string, hide: string[]): Promise<ItemSeals> {
    return this.engine.write(async (tx) => (await this.engine.waitingOn(tx, id))?.hide(hide).itemSeals ?? NO_SEALS);
  }

  async #sealsPassedOn(id: string, successor: string, hide: string[]): Promise<ItemSeals> {
    const item = await loadItem(this.engine.store.db, id);
    if (item?.successor !== successor || !mayBeStepWork(item)) return NO_SEALS;
    return (hide.length === 0 ? this.#sealsOf(id) : undefined) ?? this.#ask(id, this.#originOf(item), hide);
  }
}

/** Whether it is an `agent` step's item, or a successor that may have come from one. */
function mayBeStepWork({ sourceSeat, taskId, chain }: ItemRow): boolean {
  return sourceSeat === NODE_SENDER || (taskId !== null && chain.length > 0);
}

function wrapper(method: Method, serve: (inner: Route) => Route["serve"]): (inner: Route) => Route {
  return (inner) => (pathOf(inner.method) === pathOf(method) ? { ...inner, serve: serve(inner) } : inner);
}

function sealed<Request extends Answer>(answer: Request, seals: ItemSeals): Request {
  const texts: Answer = {};
  for (const key of TEXTS) texts[key] = answer[key] && seals.seal(answer[key]);
  const resultJson = answer.resultJson && seals.sealJson(parseUserJson("result", answer.resultJson));
  return { ...answer, ...texts, resultJson };
}

import type { Caller } from "../../api/caller.js";
import { attempt, RigError, refusalOnly } from "../../api/errors.js";
import type { CreateItemRequest, CreateItemResponse, Item } from "../../api/gen/rigmesh/v1/queue.js";
import { isMintedItemId, mintItemId } from "../../api/ids.js";
import type { Address } from "../../api/names.js";
import { checkBareSeat } from "../../api/targets.js";
import { isOpen } from "../../api/vocabulary.js";
import { loadArchived } from "../../platform/store/archive.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles } from "../attachments/files.js";
import { checkAwaited, checkNoCycle } from "./awaited.js";
import { FoundItems } from "./find.js";
import { loadItem, loadItems, REFUSED } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { type ItemDraft, idReuse, newItem, parseTime, sameContent } from "./new-item.js";
import { parseSchema } from "./schemas.js";
import { type ItemRow, items } from "./tables.js";

/** Checks an item that a peer sent, and makes its row as it was when it was created. */
export function rowFromPeer(
  tx: Transaction,
  item: Item,
  { source, host, quiet, seq, hops }: { source: Address; host: string; quiet: boolean; seq: number; hops?: number },
): ItemRow {
  const { qitemId: id, body, summary, priority, tier, tags, chainOfRecord: chain, expiresAt, taskId } = item;
  const to = { seat: checkBareSeat(item.destinationSession, host), host };
  const resultSchema = item.resultSchemaJson === undefined ? undefined : parseSchema(item.resultSchemaJson);
  const draft = {
    id,
    source,
    to,
    body,
    summary,
    priority,
    tier,
    tags,
    chain,
    expiresAt,
    taskId,
    resultSchema,
    after: item.after,
    notBefore: item.notBefore,
    quiet,
    hops,
  };
  const row = newItem(draft, seq, parseTime("creation time", item.tsCreated));
  row.updatedAt = tx.now;
  return row;
}

/**
 * Stores new items, from callers or from a peer, and answers each with its row. A repeat is answered with the stored
 * row, and so makes no second item and no second nudge. `assumeNew` is for a write that does nothing else with the answers.
 */
export async function createItems(
  tx: Transaction,
  itemStore: ItemStore,
  wanted: Array<ItemRow | RigError>,
  assumeNew = false,
): Promise<Array<ItemRow | RigError>> {
  const valid = wanted.filter((item): item is ItemRow => !(item instanceof RigError));
  const passes = (item: ItemRow): boolean => !(attempt(() => itemStore.checkDestination(item)) instanceof RigError);
  // One that would be refused is looked for, since it may be the repeat of one that was not.
  const assumed = new Set(
    assumeNew ? valid.filter((item) => isMintedItemId(item.id) && !item.turn && passes(item)) : [],
  );
  const ids = valid.filter((item) => !assumed.has(item)).map(({ id }) => id);
  // A host that was away for longer than the retention repeats what it never saw acknowledged.
  const offered = valid.filter(({ sourceHost }) => sourceHost !== itemStore.self).map(({ id }) => id);
  const [stored, archived] = await Promise.all([loadItems(tx.db, ids), loadArchived(tx.db, items, offered)]);
  const waiting = valid.filter(({ turn, sourceHost }) => turn && sourceHost === itemStore.self);
  const awaited = await FoundItems.load(tx.db, [...new Set(waiting.flatMap(({ turn }) => turn?.after ?? []))]);
  const cycles = new Map<ItemRow, unknown>();
  for (const item of waiting) {
    // Nothing can be waiting yet for an id that is new.
    const after = item.turn?.after.filter((id) => id === item.id || stored.has(item.id)) ?? [];
    cycles.set(item, await checkNoCycle(tx.db, item.id, after, stored).catch(refusalOnly));
  }
  const created: ItemRow[] = [];
  const results = wanted.map((item) => {
    if (item instanceof RigError) return item;
    const cycle = cycles.get(item);
    if (cycle instanceof RigError) return cycle;
    const earlier = stored.get(item.id);
    const wasArchived = earlier ? undefined : archived.get(item.id);
    if (wasArchived && sameContent(wasArchived, item)) return wasArchived;
    // A refused item went nowhere, so its id is free for a corrected one.
    if (earlier && earlier.closureReason !== REFUSED) return sameContent(earlier, item) ? earlier : idReuse(item.id);
    return attempt(() => {
      if (!assumed.has(item)) itemStore.checkDestination(item);
      if (cycles.has(item)) checkAwaited(item, (id) => stored.get(id) ?? awaited.get(id));
      if (earlier) tx.delete(items, item.id);
      stored.set(item.id, item);
      created.push(item);
      return item;
    });
  });
  await itemStore.record(
    tx,
    created.map((after) => ({ before: undefined, after })),
  );
  return results;
}

/**
 * Runs `write`, which stores the item `id`, and gives that item's host up to `waitMs` to take it. A refusal in that
 * time is thrown, and leaves no copy behind; a later one reaches the source as a message. On this host it
 * waits as long for the item's commits to reach the recipient.
 */
export async function writeAndAwaitHost<T extends { created: ItemRow }>(
  store: Store,
  itemStore: ItemStore,
  to: { id: string; host: string; waitMs: number },
  write: () => Promise<T>,
): Promise<T & { queued: boolean }> {
  const { id, host, waitMs } = to;
  if (host === itemStore.self || waitMs === 0) {
    const written = { queued: host !== itemStore.self, ...(await write()) };
    if (written.created.fetching && waitMs > 0) {
      const settled = await itemStore.pending.until([written.created.destination], waitMs, undefined, async () => {
        const item = await loadItem(store.db, id);
        return item?.fetching && isOpen(item.state) ? undefined : item;
      });
      written.created = settled ?? written.created;
    }
    return written;
  }

  const deadline = performance.now() + waitMs;
  const watch = itemStore.answers.watch([id], waitMs);
  let written: T;
  try {
    written = await write();
    const { recordSeq } = written.created;
    const waiting = recordSeq !== null && (await itemStore.mesh.outbox.holds(store.db, recordSeq));
    if (waiting && (await itemStore.mesh.link(host).reach(deadline - performance.now()))) await watch.next();
  } finally {
    watch.close();
  }
  // A commit in progress may have seen our watch and so sent no notice of a refusal. Reading in a write waits for it.
  const outcome = await store.write(async (tx) => {
    const copy = await loadItem(tx.db, id);
    if (!copy) return undefined;
    if (copy.closureReason !== REFUSED)
      return { queued: await itemStore.mesh.outbox.holds(tx.db, copy.recordSeq ?? 0) };
    tx.delete(items, id);
    return { refusal: RigError.parse(copy.result ?? "") };
  });
  // Another call with this id got the refusal and deleted the copy, so this one starts again.
  if (!outcome) return writeAndAwaitHost(store, itemStore, to, write);
  if ("refusal" in outcome) throw outcome.refusal;
  return { ...written, ...outcome };
}

export type Create = (request: CreateItemRequest, caller: Caller) => Promise<CreateItemResponse>;

export function createItemOperation(store: Store, itemStore: ItemStore): Create {
  const create = store.operation(
    (tx, drafts: ItemDraft[]) =>
      createItems(
        tx,
        itemStore,
        drafts.map((draft) => attempt(() => newItem(draft, tx.seq(), tx.now))),
        tx.mayAssumeNew,
      ),
    ({ source, to }) => `${source.seat} ${to.seat} ${to.host}`,
  );
  return async (request, caller) => {
    const to = itemStore.mesh.locate(request.destination, "refused");
    if (caller.inSeat) itemStore.messages.guard.resetChain(caller.seat);
    const files = checkFiles(request.files);
    itemStore.attachments.checkTaken(files);
    const id = request.id || mintItemId();
    const { body, summary, priority, tier, tags, expiresAt, taskId, waitMs } = request;
    const draft = {
      id,
      source: caller,
      to,
      body,
      summary,
      priority,
      tier,
      tags,
      expiresAt,
      taskId,
      files,
      change: request.change,
      after: request.after,
      notBefore: request.notBefore,
      quiet: request.noNudge,
      hops: itemStore.isAgent(caller) ? itemStore.messages.guard.nextHops(caller.seat) : undefined,
    };
    // Most creates wait for nothing but their commit, and thousands of them are in memory at once.
    const { created, queued } =
      waitMs === 0 || (to.host === itemStore.self && !request.change)
        ? { created: await create(draft), queued: to.host !== itemStore.self }
        : await writeAndAwaitHost(store, itemStore, { id, host: to.host, waitMs }, async () => ({
            created: await create(draft),
          }));
    // Its turn may have come in the commit that made it.
    const item = (created.turn && (await loadItem(store.db, id))) ?? created;
    return { item: itemStore.present(item), queued, namesakes: itemStore.mesh.namesakes(request.destination) };
  };
}

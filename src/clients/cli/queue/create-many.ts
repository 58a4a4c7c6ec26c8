import { OUTAGES } from "../../../api/client/events.js";
import { type ErrorJson, refusalOnly } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { queue } from "../../../api/verbs/queue.js";
import { BulkCreates } from "../../core/bulk-creates.js";
import { Client } from "../../core/client.js";
import { type NewItem, parseItemLine, readLines } from "./item-file.js";

export interface CreatedMany {
  total: number;
  created: number;
  failed: number;
  /** In the order of the file. */
  ids: string[];
  errors: Array<ErrorJson & { line: number }>;
}

/** Enough in flight to keep the node's commits full, and little enough to bound memory on both sides. */
const WINDOW_ITEMS = 3000;
const WINDOW_BYTES = 4 * LIMITS.pageBytes;

/** Streams a JSON Lines file into the queue, in order. A bad line is reported, and does not stop the others. */
export async function createMany(path: string, defaults: Partial<NewItem>, progress: CreatedMany): Promise<void> {
  const client = new BulkCreates(new Client({ batch: true }), { idsOnly: true });
  const flying: Array<{ done: Promise<void>; items: number; bytes: number }> = [];
  const accepted = new Set<string>();
  const ids: string[] = [];
  let lineNumber = 0;

  const create = async (bytes: Buffer, line: number): Promise<void> => {
    try {
      const item = parseItemLine(bytes, defaults);
      if (!item) return;
      // Once its host has taken an item for a destination, waiting for each further answer would tell nothing new.
      const known = accepted.has(item.destination);
      const created = await queue.create.perform(client, Object.assign(item, { waitMs: known ? 0 : undefined }));
      accepted.add(item.destination);
      ids[line] = created.item.qitemId;
      progress.created++;
    } catch (thrown) {
      progress.errors.push({ line, ...refusalOnly(thrown).toJSON() });
      progress.failed++;
    }
    progress.total++;
  };

  const sum = (field: "items" | "bytes"): number => flying.reduce((total, group) => total + group[field], 0);
  const nodeIsAway = (): boolean => OUTAGES.includes(progress.errors.at(-1)?.error ?? "");
  try {
    for await (const lines of readLines(path)) {
      const done = Promise.all(lines.map((bytes) => create(bytes, ++lineNumber))).then(() => {});
      flying.push({ done, items: lines.length, bytes: lines.reduce((total, bytes) => total + bytes.length, 0) });
      while (sum("items") > WINDOW_ITEMS || sum("bytes") > WINDOW_BYTES) await flying.shift()?.done;
      // Going on would put later items ahead of those that failed.
      if (nodeIsAway()) break;
    }
  } catch (thrown) {
    if (lineNumber === 0) throw thrown;
    progress.errors.push({ line: lineNumber + 1, ...refusalOnly(thrown).toJSON() });
    progress.failed++;
    progress.total++;
  }
  await Promise.all(flying.map(({ done }) => done));
  progress.ids = ids.filter(Boolean);
  progress.errors.sort((a, b) => a.line - b.line);
}

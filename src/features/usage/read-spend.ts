import { statSync } from "node:fs";
import { linesForward } from "../../platform/files/read-lines.js";
import type { ListedConversation } from "../agents/conversation-list.js";
import type { Cursor, FileFormat } from "../agents/file-format.js";
import type { Spend } from "../seats/runtimes/spend.js";

/** Pricing takes a third of a millisecond for each, on the node's thread. */
const RESPONSES_A_COMMIT = 100;

export type SpendFormat = Omit<FileFormat, "entries">;

export interface Batch {
  spends: Spend[];
  /** Where these end. Store it with them. */
  cursor: Cursor;
  /** There may be more. */
  full: boolean;
  /** Lines that should have been a response, and could not be read as one. */
  unreadable: number;
}

/**
 * The next responses of a conversation; nothing if none of its files has a new line. Subagents' files are searched for
 * if it is `live`, or has grown.
 */
export async function readSpend(
  conversation: ListedConversation,
  format: SpendFormat,
  from: Cursor | undefined,
  live: boolean,
): Promise<Batch | undefined> {
  const cursor: Cursor = structuredClone(from) ?? { files: {} };
  const batch: Batch = { spends: [], cursor, full: false, unreadable: 0 };
  let moved = false;

  async function readFile(path: string): Promise<void> {
    const size = statSync(path, { throwIfNoEntry: false })?.size;
    if (size === undefined || size === cursor.files[path]?.offset) return;
    const known = cursor.files[path];
    // A file that was written anew is read again, and its responses are known by their ids.
    const file = known && known.offset < size ? known : { offset: 0 };
    cursor.files[path] = file;
    for await (const { text, next } of linesForward(path, file.offset, size)) {
      file.offset = next;
      moved = true;
      try {
        const spend = text && format.spend(text, { cursor, file, main: path === conversation.file });
        if (spend && (typeof spend.model !== "string" || !Number.isFinite(spend.at))) batch.unreadable++;
        else if (spend && spend.at >= conversation.since && next > (conversation.spentElsewhere?.[path] ?? 0))
          batch.spends.push(spend);
      } catch {
        batch.unreadable++;
      }
      batch.full = batch.spends.length >= RESPONSES_A_COMMIT;
      if (batch.full) return;
    }
  }

  // The conversation's own file comes first: whatever that sums up is by then in the others.
  await readFile(conversation.file);
  if (batch.full) return batch;
  const related = live || moved ? await format.relatedFiles?.(conversation, cursor) : undefined;
  for (const path of related ?? []) cursor.files[path] ??= { offset: 0 };
  for (const path of Object.keys(cursor.files)) {
    if (path !== conversation.file) await readFile(path);
    if (batch.full) return batch;
  }
  // The agent's own total includes what was spent elsewhere.
  const remainder = conversation.spentElsewhere ? undefined : format.remainder?.(conversation, cursor);
  if (remainder) batch.spends.push(remainder);
  return moved || remainder ? batch : undefined;
}

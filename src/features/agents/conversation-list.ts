import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { type Conversation, type Entry, journalPath, parseIfWhole, readFrom } from "./journal.js";

export interface ListedConversation extends Conversation {
  runtime: string;
  /** When the launch began in which the seat first had it. What is older was spent elsewhere. */
  since: number;
  /** By path, for one that was adopted or has moved here: how many bytes its files had by then. */
  spentElsewhere?: Record<string, number>;
}

function listPath(folder: string): string {
  return join(folder, "conversations.jsonl");
}

/** It takes the place of an earlier entry for the same file. */
export function saveConversation(folder: string, listed: ListedConversation): void {
  // The line break comes first, so that a line torn by a power cut spoils no other.
  appendFileSync(listPath(folder), `\n${JSON.stringify(listed)}`, { mode: 0o600 });
}

/** The lines that have one of `keys`, without the cost of parsing the others. */
function linesWith<T>(path: string, keys: RegExp): T[] {
  const lines = readFrom(path, 0).toString().split("\n");
  return lines.flatMap((line) => (keys.test(line) ? (parseIfWhole<T>(line) ?? []) : []));
}

/**
 * Every conversation that a seat has been in, with the present one last. It also saves those of the present launch, so
 * call it before the journal is replaced.
 */
export function listConversations(folder: string): ListedConversation[] {
  const saved = linesWith<ListedConversation>(listPath(folder), /"file"/);
  const byFile = new Map(saved.map((listed) => [listed.file, listed]));
  const facts: Entry = {};
  for (const entry of linesWith<Entry>(journalPath(folder), /"(launch|conversation)":/)) {
    const { launch, launchedAt = 0 } = Object.assign(facts, entry);
    const { conversation } = entry;
    if (!conversation?.file || !launch) continue;
    const listed = byFile.get(conversation.file) ?? { ...conversation, runtime: launch.runtime, since: launchedAt };
    if (!byFile.delete(listed.file)) saveConversation(folder, listed);
    byFile.set(listed.file, listed);
  }
  return [...byFile.values()];
}

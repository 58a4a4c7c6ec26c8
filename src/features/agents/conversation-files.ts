// Where each agent keeps its conversations, for those that are adopted and those that move.
import { mkdirSync } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { linesForward } from "../../platform/files/read-lines.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { beginJournal } from "./conversation.js";
import { listConversations, saveConversation } from "./conversation-list.js";
import { agentFolder } from "./folder.js";
import { type Conversation, Journal, parseIfWhole } from "./journal.js";

export interface FoundConversation extends Conversation {
  modifiedAt: number;
}

/** One agent's files. `env` is the seat's, which can move them. */
export interface ConversationStore {
  /** The folder in which the agent looks for the conversations that it has in `cwd`. */
  root(cwd: string, env: NodeJS.ProcessEnv): string;
  /** Those that were begun in `cwd`, newest first. */
  list(cwd: string, env: NodeJS.ProcessEnv): AsyncIterable<FoundConversation>;
  /** All that resuming it needs, as paths below the `root` that it lies in. Its own file is the first. */
  parts(conversation: Conversation): Promise<{ root: string; names: string[] }>;
  /** Whether another host may write this path below `root` as a part of the conversation `id`. */
  isPart(name: string, id: string): boolean;
  /** The first line of its own file, as it must be for the agent to go on in `cwd`. */
  relocate?(firstLine: string, cwd: string): string;
}

/** The `.jsonl` files in a folder, newest first. */
export async function newestFiles(folder: string, recursive = false): Promise<Omit<FoundConversation, "id">[]> {
  const names = await readdir(folder, { recursive }).catch(() => []);
  const files = names.filter((name) => name.endsWith(".jsonl")).map((name) => join(folder, name));
  const found = await Promise.all(
    files.map((file) =>
      stat(file).then(
        ({ mtimeMs }) => ({ file, modifiedAt: mtimeMs }),
        () => [],
      ),
    ),
  );
  return found.flat().sort((a, b) => b.modifiedAt - a.modifiedAt);
}

export async function firstLine<T>(file: string): Promise<T | undefined> {
  const { size } = await stat(file).catch(() => ({ size: 0 }));
  for await (const { text } of linesForward(file, 0, size)) return parseIfWhole<T>(text ?? "");
  return undefined;
}

/** Makes a stopped seat's next restore go on with this conversation. What its files hold by now is not the seat's usage. */
export async function adoptConversation(
  home: string,
  { name, runtime, cwd }: Pick<SeatPlan, "name" | "runtime" | "cwd">,
  store: ConversationStore,
  { id, file }: Conversation,
): Promise<void> {
  const { root, names } = await store.parts({ id, file });
  const paths = names.map((part) => join(root, part));
  const sizes = await Promise.all(paths.map(async (path) => [path, (await stat(path)).size] as const));
  const folder = agentFolder(home, name);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // This saves the seat's earlier ones, before the journal that names them is replaced.
  listConversations(folder);
  saveConversation(folder, { id, file, runtime, since: 0, spentElsewhere: Object.fromEntries(sizes) });
  const entry = { launch: { runtime, cwd, typed: false }, conversation: { id, file } };
  beginJournal(folder, entry, new Journal(folder).report);
}

import { cp, mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { linesForward } from "../../platform/files/read-lines.js";
import type { ConversationStore, FoundConversation } from "../agents/conversation-files.js";
import type { FileFormat } from "../agents/file-format.js";
import type { Conversation } from "../agents/journal.js";
import type { LaunchRequest } from "../seats/runtimes/runtime.js";

export interface Candidate extends FoundConversation {
  /** Where it was begun. */
  folder: string;
}

const PROMPT_LENGTH = 100;
const PROMPT_SEARCH_BYTES = 4 * 2 ** 20;

/** The conversations of a seat's folder, and of the one that its worktree stands for; the newest first. */
export async function findCandidates({ seat, env }: LaunchRequest, store: ConversationStore): Promise<Candidate[]> {
  const byId = new Map<string, Candidate>();
  for (const folder of [seat.repository ?? [], seat.cwd].flat()) {
    // A copy in the worktree has gone on from the original, and takes its place.
    for await (const found of store.list(folder, env)) byId.set(found.id, { ...found, folder });
  }
  return [...byId.values()].sort((a, b) => b.modifiedAt - a.modifiedAt);
}

/** The beginning of what a person first asked, on one line. Empty if nobody has. */
export async function firstPrompt(file: string, format: FileFormat): Promise<string> {
  const { size } = await stat(file);
  for await (const { text = "" } of linesForward(file, 0, Math.min(size, PROMPT_SEARCH_BYTES))) {
    try {
      // Claude Code logs a slash command and its output as prompts, in tags.
      const prompt = format
        .entries(text)
        .find(({ kind, text }) => kind === "prompt" && !/^<(local-)?command-/.test(text));
      if (prompt) return prompt.text.trim().replace(/\s+/g, " ").slice(0, PROMPT_LENGTH).toWellFormed();
    } catch {
      // The line is another program's.
    }
  }
  return "";
}

/** Where the seat's agent finds it. One from outside the seat's worktree is copied, and the original stays as it is. */
export async function bringIn(
  { id, file, folder }: Candidate,
  { seat, env }: LaunchRequest,
  store: ConversationStore,
): Promise<Conversation> {
  if (folder === seat.cwd) return { id, file };
  const { root, names } = await store.parts({ id, file });
  const [own = "", ...others] = names;
  const to = store.root(seat.cwd, env);
  const copy = join(to, own);
  if (to !== root) for (const name of others) await cp(join(root, name), join(to, name));
  if (to === root && !store.relocate) return { id, file };
  const bytes = await readFile(file);
  const end = bytes.indexOf("\n");
  const relocated = store.relocate?.(bytes.subarray(0, end).toString(), seat.cwd);
  await mkdir(dirname(copy), { recursive: true, mode: 0o700 });
  await writeFile(copy, relocated === undefined ? bytes : [relocated, bytes.subarray(end)], { mode: 0o600 });
  return { id, file: copy };
}

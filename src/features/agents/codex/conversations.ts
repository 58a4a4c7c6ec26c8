import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { realPath } from "../../../platform/git/worktree.js";
import { type ConversationStore, firstLine, newestFiles } from "../conversation-files.js";
import { codexHome, sessionsFolderOf } from "./folders.js";
import { relatedFiles } from "./usage.js";

interface Header {
  /** A subagent's `session_id` is that of the conversation which began it. */
  payload?: { id?: string; session_id?: string; cwd?: string; history_base?: { thread_id?: string } };
}

/** A fork holds only what was added to its parent, and does not resume without that one's rollout. */
async function ancestors(root: string, file: string): Promise<string[]> {
  const found: string[] = [];
  let names: string[] | undefined;
  for (let child = file; ; ) {
    const parent = (await firstLine<Header>(child))?.payload?.history_base?.thread_id;
    if (parent) names ??= await readdir(root, { recursive: true });
    const name = parent && names?.find((each) => each.includes(parent));
    if (!name || found.includes(name)) return found;
    found.push(name);
    child = join(root, name);
  }
}

/** `YYYY/MM/DD/rollout-<time>-<id>.jsonl`, whatever the folder. */
export const codexConversations: ConversationStore = {
  root: (_cwd, env) => join(codexHome(env), "sessions"),

  async *list(cwd, env) {
    const folders = [cwd, realPath(cwd)];
    for (const found of await newestFiles(this.root(cwd, env), true)) {
      const { id, session_id = id, cwd: begunIn = "" } = (await firstLine<Header>(found.file))?.payload ?? {};
      if (id && session_id === id && folders.includes(begunIn)) yield { id, ...found };
    }
  },

  async parts({ id, file }) {
    const root = sessionsFolderOf(file);
    const subagents = await relatedFiles({ id, file, runtime: "codex", since: 0 }, { files: {} });
    const own = [file, ...subagents].map((path) => relative(root, path));
    return { root, names: [...new Set([...own, ...(await ancestors(root, file))])] };
  },

  isPart: (name) => /^\d+\/\d+\/\d+\/rollout-[^/]+$/.test(name),
};

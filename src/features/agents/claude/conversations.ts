import { readdir } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { realPath } from "../../../platform/git/worktree.js";
import { type ConversationStore, newestFiles } from "../conversation-files.js";

const LONGEST_FOLDER_NAME = 200;

export function claudeConfigFolder(env: NodeJS.ProcessEnv): string {
  return env.CLAUDE_CONFIG_DIR || join(env.HOME ?? homedir(), ".claude");
}

export function subagentsFolder(transcript: string): string {
  return join(transcript.replace(/\.jsonl$/, ""), "subagents");
}

/** Claude Code's name for a folder. A long one is cut, and ends in a hash of the whole path. */
function projectName(cwd: string): string {
  const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
  if (name.length <= LONGEST_FOLDER_NAME) return name;
  const hash = cwd.split("").reduce((sum, unit) => (sum * 31 + unit.charCodeAt(0)) | 0, 0);
  return `${name.slice(0, LONGEST_FOLDER_NAME)}-${Math.abs(hash).toString(36)}`;
}

/** `<id>.jsonl`, and beside it the folder `<id>` with its subagents and long tool results. */
export const claudeConversations: ConversationStore = {
  root: (cwd, env) => join(claudeConfigFolder(env), "projects", projectName(realPath(cwd).normalize("NFC"))),

  async *list(cwd, env) {
    for (const found of await newestFiles(this.root(cwd, env))) yield { id: basename(found.file, ".jsonl"), ...found };
  },

  async parts({ id, file }) {
    const root = dirname(file);
    const entries = await readdir(join(root, id), { recursive: true, withFileTypes: true }).catch(() => []);
    const others = entries.flatMap((entry) =>
      entry.isFile() ? relative(root, join(entry.parentPath, entry.name)) : [],
    );
    return { root, names: [basename(file), ...others] };
  },

  isPart: (name, id) => name === `${id}.jsonl` || name.startsWith(`${id}/`),
};

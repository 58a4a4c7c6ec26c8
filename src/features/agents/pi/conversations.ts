import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { realPath } from "../../../platform/git/worktree.js";
import { type ConversationStore, firstLine, newestFiles } from "../conversation-files.js";

/** `<time>_<id>.jsonl`, whose first line names the folder that Pi works in, wherever it is started. */
export const piConversations: ConversationStore = {
  root(cwd, env) {
    const agent = env.PI_CODING_AGENT_DIR || join(env.HOME ?? homedir(), ".pi", "agent");
    const name = `--${realPath(cwd)
      .slice(1)
      .replace(/[/\\:]/g, "-")}--`;
    return env.PI_CODING_AGENT_SESSION_DIR || join(agent, "sessions", name);
  },

  async *list(cwd, env) {
    const folders = [cwd, realPath(cwd)];
    for (const found of await newestFiles(this.root(cwd, env))) {
      const { id, cwd: begunIn = "" } = (await firstLine<{ id?: string; cwd?: string }>(found.file)) ?? {};
      if (id && folders.includes(begunIn)) yield { id, ...found };
    }
  },

  parts: async ({ file }) => ({ root: dirname(file), names: [basename(file)] }),
  isPart: (name) => /^[^/]+\.jsonl$/.test(name),
  relocate: (header, cwd) => JSON.stringify({ ...JSON.parse(header), cwd: realPath(cwd) }),
};

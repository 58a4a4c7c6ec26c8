import { randomBytes, randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MIB } from "../src/api/limits.js";
import { claudeConversations } from "../src/features/agents/claude/conversations.js";
import { adoptConversation } from "../src/features/agents/conversation-files.js";
import { folderOf, upProject } from "../test/moves/support.js";
import { manage } from "../test/spanning/support.js";
import { elapsedMs, medianMs, percentile, type Section, withHosts } from "./measure.js";

const SEAT = "dev-main@shop";
const MOVES = 7;

function conversationLines(bytes: number): string {
  const line = (): string =>
    `${JSON.stringify({ type: "user", message: { content: randomBytes(1000).toString("hex") } })}\n`;
  return Array.from({ length: Math.ceil(bytes / line().length) }, line).join("");
}

/** The agent is a stand-in that starts at once, and has Claude Code's files. */
export const section: Section = async function* (database) {
  const [bin, { PATH }] = [mkdtempSync(join(tmpdir(), "rig-bench-")), process.env];
  writeFileSync(join(bin, "claude"), `#!/bin/sh\n[ "$1" = --help ] && exit\nprintf '\\033[?2004h> '\nexec cat\n`, {
    mode: 0o755,
  });
  process.env.PATH = `${bin}:${PATH}`;
  try {
    yield* withHosts(2, database, async function* ([a, b]) {
      await manage(a, b);
      const env = { RIGMESH_AGENT_CHANNEL: "typed", ANTHROPIC_AUTH_TOKEN: "dummy" };
      const member = { id: "main", runtime: "claude-code", worktree: true, env };
      await upProject(a, "shop", [member]);
      const [cwd, id] = [join(a.home, "worktrees", SEAT), randomUUID()];
      const root = claudeConversations.root(cwd, a.env);
      mkdirSync(root, { recursive: true });
      const file = join(root, `${id}.jsonl`);
      writeFileSync(file, conversationLines(10 * MIB));
      await adoptConversation(a.home, { name: SEAT, runtime: "claude-code", cwd }, claudeConversations, { id, file });
      const startMs = await medianMs(5, () => a.json(["restart", SEAT]));

      const times: number[] = [];
      for (let index = 0; index <= MOVES; index++) {
        const [from, to] = index % 2 === 0 ? [a, b] : [b, a];
        writeFileSync(join(folderOf(from, SEAT), "README"), String(index));
        times.push(await elapsedMs(() => a.json(["move", SEAT, "--to", to.id, "--now"])));
        const arrived = join(claudeConversations.root(folderOf(to, SEAT), to.env), `${id}.jsonl`);
        if (statSync(arrived).size < 10 * MIB) throw new Error("the conversation did not arrive");
      }
      const [first = 0, ...later] = times;
      const versus = { name: "rig restart", value: startMs };
      const target = { atMost: 2000 + startMs };
      yield { name: "rig move, 10 MiB of conversation", value: percentile(later, 0.5), unit: "ms", target, versus };
      yield { name: "the same, to a host that is new to the rig", value: first, unit: "ms", target, versus };
    });
  } finally {
    process.env.PATH = PATH;
    rmSync(bin, { recursive: true });
  }
};

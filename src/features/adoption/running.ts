import { basename, join } from "node:path";
import { realPath } from "../../platform/git/worktree.js";
import { holdingOpen, workingIn } from "../../platform/process/open-files.js";
import type { Process } from "../../platform/process/processes.js";
import { claudeConfigFolder } from "../agents/claude/conversations.js";
import { parseIfWhole, readFrom } from "../agents/journal.js";
import type { Candidate } from "./candidates.js";

interface Detector {
  /** Those of `processes` that have the conversation open. */
  find(conversation: Candidate, processes: Process[], env: NodeJS.ProcessEnv): Promise<number[]>;
  /** How to make them let go of it. */
  hint: string;
}

function pidsOf(processes: Process[], program: RegExp): number[] {
  const runs = ({ argv }: Process): boolean => argv().some((word, index) => index < 2 && program.test(basename(word)));
  return processes.filter(runs).map(({ pid }) => pid);
}

/** By runtime: how to tell that a conversation is open in a program that is no seat. */
export const DETECTORS: Partial<Record<string, Detector>> = {
  "claude-code": {
    // Each publishes a status file under its pid. One that was killed leaves it behind.
    async find({ id }, processes, env) {
      const statusOf = (pid: number): string => join(claudeConfigFolder(env), "sessions", `${pid}.json`);
      const isIn = (pid: number): boolean =>
        parseIfWhole<{ sessionId?: string }>(readFrom(statusOf(pid), 0).toString())?.sessionId === id;
      return processes.map(({ pid }) => pid).filter(isIn);
    },
    hint: "Leave that Claude Code with /exit, and run this again.",
  },
  codex: {
    find: ({ file }, processes) => holdingOpen(pidsOf(processes, /^codex/), realPath(file)),
    hint: "Leave that Codex with /quit, and run this again. Its background server may keep it a little longer.",
  },
  pi: {
    find: ({ folder }, processes) => workingIn(pidsOf(processes, /^pi$/), realPath(folder)),
    hint: "Pi does not show which conversation it is in, so leave every Pi in that folder with /quit, and run this again.",
  },
};

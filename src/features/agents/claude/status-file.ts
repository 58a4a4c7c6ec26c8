import { homedir } from "node:os";
import { join } from "node:path";

/** Where the Claude Code that started this hook publishes its state, if it does. */
export function ownStatusFile(): string | undefined {
  const { CLAUDE_CONFIG_DIR, CLAUDE_PID } = process.env;
  return CLAUDE_PID && join(CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "sessions", `${CLAUDE_PID}.json`);
}

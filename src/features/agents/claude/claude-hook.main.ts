// Claude Code runs this in the background, at the start of each conversation and for each prompt.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { systemClock } from "../../../base/clock.js";
import { messageIdIn, record } from "../journal.js";

interface HookInput {
  session_id: string;
  transcript_path: string;
  prompt?: string;
  source?: string;
}

const [folder = ""] = process.argv.slice(2);
const { session_id: id, transcript_path: file, prompt, source }: HookInput = JSON.parse(readFileSync(0, "utf8"));
const { CLAUDE_CONFIG_DIR, CLAUDE_PID, CLAUDE_CODE_MESSAGING_SOCKET: inbox } = process.env;

if (prompt === undefined) {
  const sessions = join(CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "sessions");
  const statusFile = CLAUDE_PID && join(sessions, `${CLAUDE_PID}.json`);
  const cause = source === "compact" ? "compacted" : source === "resume" ? "resumed" : "started";
  record(folder, { conversation: { id, file }, inbox, statusFile, reset: { at: systemClock.now(), cause } });
  // The end of a background task is a prompt too, but neither a person's nor a message.
} else if (!prompt.startsWith("<task-notification>")) {
  record(folder, { prompt: messageIdIn(prompt) });
}

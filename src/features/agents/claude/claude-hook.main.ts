// Claude Code runs this in the background, at the start of each conversation and for each prompt.
import { readFileSync } from "node:fs";
import { systemClock } from "../../../base/clock.js";
import { openerOf } from "../../seats/runtimes/asking/replies.js";
import { messageIdIn, record } from "../journal.js";
import { ownStatusFile } from "./status-file.js";

interface HookInput {
  session_id: string;
  transcript_path: string;
  prompt?: string;
  prompt_id?: string;
  source?: string;
}

const [folder = ""] = process.argv.slice(2);
const {
  session_id: id,
  transcript_path: file,
  prompt,
  prompt_id: promptId,
  source,
}: HookInput = JSON.parse(readFileSync(0, "utf8"));
const { CLAUDE_CODE_MESSAGING_SOCKET: inbox } = process.env;

if (prompt === undefined) {
  const statusFile = ownStatusFile();
  const cause = source === "compact" ? "compacted" : source === "resume" ? "resumed" : "started";
  record(folder, { conversation: { id, file }, inbox, statusFile, reset: { at: systemClock.now(), cause } });
} else {
  const began = { promptId, opener: openerOf(prompt, Math.floor(performance.timeOrigin)) };
  // The end of a background task is a prompt too, but neither a person's nor a message.
  record(folder, { began, prompt: prompt.startsWith("<task-notification>") ? undefined : messageIdIn(prompt) });
}

// Claude Code runs this in the background at the end of each turn.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { leaveReply } from "../../seats/runtimes/asking/replies.js";
import { saveContextWindow } from "../context-window.js";
import { type Entry, journalPath, parseIfWhole, readFrom, sizeOf } from "../journal.js";

interface StopInput {
  prompt_id?: string;
  last_assistant_message?: string;
  context_window?: { context_window_size?: number };
}

const TAIL_BYTES = 262_144;
const RETRY_MS = 100;
const RETRIES = 30;

const [folder = ""] = process.argv.slice(2);
const input: StopInput = JSON.parse(readFileSync(0, "utf8"));

function findStart(promptId: string): Entry["began"] {
  const journal = journalPath(folder);
  const lines = readFrom(journal, Math.max(0, sizeOf(journal) - TAIL_BYTES))
    .toString()
    .split("\n");
  return parseIfWhole<Entry>(lines.find((line) => line.includes(promptId)) ?? "")?.began;
}

/** The prompt's hook runs in the background too, and after a short turn may not have written yet. */
async function main(promptId: string): Promise<void> {
  for (let tries = 0; tries < RETRIES; tries++) {
    const began = findStart(promptId);
    if (began) return leaveReply(began.opener, input.last_assistant_message, Math.ceil(performance.timeOrigin));
    await sleep(RETRY_MS);
  }
}

saveContextWindow(folder, input.context_window?.context_window_size);
if (input.prompt_id) void main(input.prompt_id);

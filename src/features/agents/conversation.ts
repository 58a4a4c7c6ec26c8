import { existsSync } from "node:fs";
import { writeAtomically } from "../../base/write-atomically.js";
import type { LaunchRequest } from "../seats/runtimes/runtime.js";
import { type Conversation, type Entry, journalPath, type PostedMessage, type Report, readFrom } from "./journal.js";

/** The conversation that a launch goes on with, or else why a seat that has run before begins a new one. */
export function toResume({ seat, occasion }: LaunchRequest, last: Report): { resume?: Conversation; note?: string } {
  const { launch, conversation } = last;
  const anew = (why: string): { note: string } => ({ note: `a new conversation, as ${why}` });
  if (occasion !== "restore") return {};
  if (seat.restorePolicy !== "resume_if_possible") return anew(`its restore_policy is ${seat.restorePolicy}`);
  if (!launch || !conversation) return anew("no earlier one is known");
  if (launch.runtime !== seat.runtime) return anew(`the last one was with ${launch.runtime}`);
  if (launch.cwd !== seat.cwd) return anew(`the last one was in ${launch.cwd}`);
  if (!existsSync(conversation.file)) return anew("the last one was empty or has been deleted");
  return { resume: conversation };
}

/** Replaces the journal for a new launch. A message that the last agent had not confirmed is carried over as `dropped`. */
export function beginJournal(folder: string, first: Entry, { handed }: Report): void {
  const entry: Entry = { ...first, handed: handed && { ...handed, fate: handed.fate ?? "dropped" } };
  writeAtomically(journalPath(folder), `${JSON.stringify(entry)}\n`);
}

/** An agent may be killed before it writes its receipt, so this also searches the conversation's own file. */
export function wasReceived({ fate, id, file, offset }: PostedMessage): boolean {
  if (fate === "received" || !file) return fate === "received";
  const lines = readFrom(file, offset).toString().split("\n");
  // Claude Code also logs a message that it has only put in its queue.
  return lines.some((line) => line.includes(` · msg ${id}\\n`) && !line.includes('"type":"queue-operation"'));
}

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SEAT_NAME_VARIABLE } from "../../../../api/environment.js";
import { homeFrom } from "../../../../api/home.js";
import { OPERATOR } from "../../../../api/names.js";
import { sha256 } from "../../../../base/secrets.js";
import { writeAtomically } from "../../../../base/write-atomically.js";

/** A person's message that began a turn. Times are the system's. */
export interface Opener {
  /** As its envelope has it. */
  id: string;
  beganAt: number;
}

/** The text with which such a turn ended. It waits in a file, so that it outlasts the node. */
export interface PlainReply extends Opener {
  seat: string;
  endedAt: number;
  text: string;
}

export function replyFolder(home: string): string {
  return join(home, "replies");
}

/** Nothing unless `prompt` is a person's message. The node checks that against what it delivered. */
export function openerOf(prompt: string, beganAt: number): Opener | undefined {
  const [, sender, id] = /^From: (\S+)\nTo: .*\nSent: .* · msg (\S+)$/m.exec(prompt) ?? [];
  return id && sender?.startsWith(`${OPERATOR}@`) ? { id, beganAt } : undefined;
}

/** Called in a seat, at the end of a turn. */
export function leaveReply(opener: Opener | undefined, text: string | undefined, endedAt: number): void {
  const folder = replyFolder(homeFrom(process.env));
  if (!opener || !text?.trim() || !existsSync(folder)) return;
  const reply: PlainReply = { ...opener, seat: process.env[SEAT_NAME_VARIABLE] ?? "", endedAt, text };
  writeAtomically(join(folder, `${endedAt}-${sha256(reply.seat).slice(0, 16)}.json`), JSON.stringify(reply));
}

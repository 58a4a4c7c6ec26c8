import { appendFileSync, closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Opener } from "../seats/runtimes/asking/replies.js";
import type { Activity } from "../seats/runtimes/runtime.js";
import type { ContextReset, TurnEnd } from "../seats/runtimes/signals.js";

export interface Conversation {
  id: string;
  /** Where the agent keeps it. An agent may write it only once it has been prompted. */
  file: string;
}

/** The last message that was given to the agent. */
export interface PostedMessage {
  key: string;
  id: string;
  /** The conversation's file at the time, and its size. */
  file?: string;
  offset: number;
  /** `dropped`: the agent no longer holds it, and gave no receipt. */
  fate?: "received" | "dropped" | "refused";
  reason?: string;
}

/** A journal's entries, merged in order. */
export interface Report {
  launch?: { runtime: string; cwd: string; typed: boolean };
  launchedAt?: number;
  conversation?: Conversation;
  /** The socket that takes messages. */
  inbox?: string;
  /** The inbox takes commands too, and the agent reports its turns and its progress. */
  takesCommands?: boolean;
  /** Where the agent publishes its own state, if it does. */
  statusFile?: string;
  /** `unknown` until it is ready. */
  state?: Activity;
  /** `false` until the agent has our MCP tools. */
  hasTools?: boolean;
  handed?: PostedMessage;
  turn?: TurnEnd;
  reset?: ContextReset;
  /** The model's error while the agent tries again, and then "". */
  retrying?: string;
}

export interface Entry extends Report {
  /** A prompt entered the conversation: the id in its envelope, or "" if it had none. */
  prompt?: string;
  /** Claude Code's id for that prompt, by which the end of its turn finds it. */
  began?: { promptId: string | undefined; opener: Opener | undefined };
  dropped?: string;
  refused?: { id: string; reason: string };
}

export function journalPath(folder: string): string {
  return join(folder, "journal.jsonl");
}

/** One short append, so that the node's lines and the agent's never mix. */
export function record(folder: string, entry: Entry): void {
  appendFileSync(journalPath(folder), `${JSON.stringify(entry)}\n`, { flush: entry.handed !== undefined });
}

/** The id in the envelope that `prompt` holds, or "". The text as a whole is no use: agents wrap and reflow it. */
export function messageIdIn(prompt: string): string {
  return /^Sent: .* · msg (\S+)$/m.exec(prompt)?.[1] ?? "";
}

/** 0 for a file that is not there. */
export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** The bytes of `path` from `offset` on; none if it cannot be read, as agents remove their files at any time. */
export function readFrom(path: string, offset: number): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, "r");
    const bytes = Buffer.alloc(Math.max(0, fstatSync(descriptor).size - offset));
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, offset));
  } catch {
    return Buffer.alloc(0);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** A power cut can leave a line torn, and Claude Code rewrites its status in place. */
export function parseIfWhole<T>(json: string): T | undefined {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/**
 * Reads what one launch of an agent has said of itself. The agent writes to a file, not to the node, so it never
 * waits for the node and nothing is missed while the node is down.
 */
export class Journal {
  readonly report: Report = {};
  private offset = 0;

  constructor(readonly folder: string) {
    this.catchUp();
  }

  /** Gives the `prompt` of each new line that has one. */
  catchUp(): string[] {
    const bytes = readFrom(journalPath(this.folder), this.offset);
    const whole = bytes.lastIndexOf("\n") + 1;
    this.offset += whole;
    const lines = bytes.toString("utf8", 0, whole).split("\n").slice(0, -1);
    return lines.flatMap((line) => this.apply(parseIfWhole<Entry>(line) ?? {}) ?? []);
  }

  private apply({ prompt, began: _began, dropped, refused, ...facts }: Entry): string | undefined {
    const { handed } = Object.assign(this.report, facts);
    if (handed && handed.fate !== "received") {
      if (prompt === handed.id) handed.fate = "received";
      else if (dropped === handed.id) handed.fate = "dropped";
      else if (refused?.id === handed.id) Object.assign(handed, { fate: "refused", reason: refused.reason });
    }
    return prompt;
  }
}

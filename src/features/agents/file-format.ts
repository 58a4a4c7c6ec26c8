import type { TranscriptEntry } from "../../api/gen/rigmesh/v1/transcripts.js";
import { type Spend, TOKEN_KINDS, type Tokens } from "../seats/runtimes/spend.js";
import type { ListedConversation } from "./conversation-list.js";

/** What is remembered of one file from one reading to the next. */
interface FileCursor {
  offset: number;
  model?: string | undefined;
  /** The last response, since Claude Code writes a line for each of its blocks. */
  last?: Tokens & { id: string };
}

/** The same for a conversation. It is stored in the commit that counts what was read. */
export interface Cursor {
  /** By path: the conversation's own file, and its subagents'. */
  files: Record<string, FileCursor>;
  contextTokens?: number | undefined;
  contextWindow?: number | undefined;
  /** Claude Code: the sum of all responses read, and its own last total, which has yet to be compared with that. */
  sum?: Tokens;
  stated?: (Tokens & { startedAt: number }) | undefined;
  forked?: boolean;
  lastAt?: number;
  /** Codex: the last day's folder that was searched for subagents. */
  day?: string;
}

export interface Reading {
  cursor: Cursor;
  file: FileCursor;
  /** The file is the conversation's own. */
  main: boolean;
}

/** How one agent writes its conversations. A line is another program's, so any of these may throw on one. */
export interface FileFormat {
  /** The response that a line counts, if any. */
  spend(line: string, reading: Reading): Spend | undefined;
  /** Other files with responses of this conversation. Those in the cursor may be left out. */
  relatedFiles?(conversation: ListedConversation, cursor: Cursor): Promise<string[]>;
  /** What the files left out, once all of them have been read to their ends. */
  remainder?(conversation: ListedConversation, cursor: Cursor): Spend | undefined;
  entries(line: string): TranscriptEntry[];
}

export function tokenCount(value: unknown): number | null {
  return typeof value === "number" && Number.isSafeInteger(value) && value >= 0 ? value : null;
}

export function mapTokens(count: (kind: keyof Tokens) => number | null): Tokens {
  return {
    input: count("input"),
    cacheRead: count("cacheRead"),
    cacheWrite: count("cacheWrite"),
    output: count("output"),
  };
}

export function totalTokens(tokens: Tokens): number {
  return TOKEN_KINDS.reduce((total, kind) => total + (tokens[kind] ?? 0), 0);
}

/** How full a response found the context. */
export function promptTokens(tokens: Tokens): number {
  return totalTokens(tokens) - (tokens.output ?? 0);
}

export type Content = string | Array<{ type?: string; text?: string }>;

/** A part that is not text is named, as `[image]`. */
export function textOf(content: Content = ""): string {
  return typeof content === "string" ? content : content.map(({ type, text }) => text ?? `[${type}]`).join("\n");
}

export const COMPACTED = "the conversation was compacted";

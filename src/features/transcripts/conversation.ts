import { existsSync } from "node:fs";
import { RigError } from "../../api/errors.js";
import type { TranscriptEntry } from "../../api/gen/rigmesh/v1/transcripts.js";
import { MIB } from "../../api/limits.js";
import { linesBackward } from "../../platform/files/read-lines.js";
import { type ListedConversation, listConversations } from "../agents/conversation-list.js";
import { FILE_FORMATS } from "../agents/formats.js";

const PAGE_CHARACTERS = MIB;
/** So that a call ends soon, also where nearly all of a file is the agent's own bookkeeping. */
const PAGE_FILE_BYTES = 64 * MIB;
const LONGEST_ENTRY = 256 * 1024;
/** What an entry weighs beside its text. */
const ENTRY_CHARACTERS = 100;

export interface ConversationPage {
  /** Oldest first. */
  entries: TranscriptEntry[];
  earlier?: string;
}

export interface PageRequest {
  before: string | undefined;
  /** It may stop once it has this many entries. */
  enough: number;
  mask(text: string): string;
}

function notice(text: string): TranscriptEntry {
  return { kind: "notice", text };
}

function entriesIn(line: string | undefined, { runtime }: ListedConversation): TranscriptEntry[] {
  if (line === undefined) return [notice("an entry is too long to show")];
  try {
    const entries = (line && FILE_FORMATS[runtime]?.entries(line)) || [];
    return entries.map(({ kind, text, at, tool, callId, failed }) => ({
      ...{ kind, text: String(text), failed: failed === true || undefined },
      ...{ at: at && String(at), tool: tool && String(tool), callId: callId && String(callId) },
    }));
  } catch {
    return [notice("an entry could not be read")];
  }
}

/** Masked first, or the cut could leave half of a secret. */
function shown(text: string, mask: PageRequest["mask"]): string {
  const masked = mask(text.slice(0, 2 * LONGEST_ENTRY));
  if (text.length <= LONGEST_ENTRY) return masked;
  const kept = Math.max(0, masked.length - Math.min(text.length - LONGEST_ENTRY, LONGEST_ENTRY));
  return `${masked.slice(0, kept)}\n… (cut from ${text.length.toLocaleString("en-US")} characters)`;
}

function parsePosition(before: string, conversations: ListedConversation[]): [index: number, offset: number] {
  const [, offset, id] = /^(\d+) (.*)$/.exec(before) ?? [];
  const index = conversations.findLastIndex((conversation) => conversation.id === id);
  if (index >= 0) return [index, Number(offset)];
  throw new RigError("invalid_argument", "That is no place in this transcript.", "Give the `earlier` of a page.");
}

/**
 * A page of all the conversations of the agent whose folder this is, read backwards from the agent's own files.
 * Nothing if it has written none.
 */
export async function readConversation(folder: string, request: PageRequest): Promise<ConversationPage | undefined> {
  const { before, enough, mask } = request;
  const conversations = listConversations(folder).filter(({ file }) => existsSync(file));
  if (conversations.length === 0) return undefined;
  let [index, offset] = before ? parsePosition(before, conversations) : [conversations.length - 1, Infinity];
  const newestFirst: TranscriptEntry[] = [];
  let [characters, scanned] = [0, 0];
  for (const conversation of conversations.slice(0, index + 1).reverse()) {
    for await (const { text, next } of linesBackward(conversation.file, offset)) {
      for (const entry of entriesIn(text, conversation).reverse()) {
        entry.text = shown(entry.text, mask);
        characters += entry.text.length + ENTRY_CHARACTERS;
        newestFirst.push(entry);
      }
      scanned += text?.length ?? 0;
      const full = characters >= PAGE_CHARACTERS || scanned >= PAGE_FILE_BYTES || newestFirst.length >= enough;
      if (full && (next > 0 || index > 0))
        return { entries: newestFirst.reverse(), earlier: `${next} ${conversation.id}` };
    }
    if (index-- > 0) newestFirst.push(notice("a new conversation began"));
    offset = Infinity;
  }
  return { entries: newestFirst.reverse() };
}

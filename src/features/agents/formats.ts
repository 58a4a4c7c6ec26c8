import { claudeConversations } from "./claude/conversations.js";
import * as claudeEntries from "./claude/entries.js";
import * as claudeUsage from "./claude/usage.js";
import { codexConversations } from "./codex/conversations.js";
import * as codexEntries from "./codex/entries.js";
import * as codexUsage from "./codex/usage.js";
import type { ConversationStore } from "./conversation-files.js";
import type { FileFormat } from "./file-format.js";
import { piConversations } from "./pi/conversations.js";
import * as piEntries from "./pi/entries.js";
import * as piUsage from "./pi/usage.js";

/** By runtime. */
export const FILE_FORMATS: Partial<Record<string, FileFormat>> = {
  "claude-code": { ...claudeUsage, ...claudeEntries },
  codex: { ...codexUsage, ...codexEntries },
  pi: { ...piUsage, ...piEntries },
};

export const CONVERSATION_STORES: Partial<Record<string, ConversationStore>> = {
  "claude-code": claudeConversations,
  codex: codexConversations,
  pi: piConversations,
};

import * as claudeEntries from "./claude/entries.js";
import * as claudeUsage from "./claude/usage.js";
import * as codexEntries from "./codex/entries.js";
import * as codexUsage from "./codex/usage.js";
import type { FileFormat } from "./file-format.js";
import * as piEntries from "./pi/entries.js";
import * as piUsage from "./pi/usage.js";

/** By runtime. */
export const FILE_FORMATS: Partial<Record<string, FileFormat>> = {
  "claude-code": { ...claudeUsage, ...claudeEntries },
  codex: { ...codexUsage, ...codexEntries },
  pi: { ...piUsage, ...piEntries },
};

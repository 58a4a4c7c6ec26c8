// How many tokens a seat's model can be given. Claude Code and Pi tell their hooks, and not their conversations' files.
import { join } from "node:path";
import { writeAtomically } from "../../base/write-atomically.js";
import { readFrom } from "./journal.js";

const FILE = "context-window";

export function readContextWindow(folder: string): number | undefined {
  return Number(readFrom(join(folder, FILE), 0).toString()) || undefined;
}

export function saveContextWindow(folder: string, tokens: number | undefined): void {
  if (tokens && tokens !== readContextWindow(folder)) writeAtomically(join(folder, FILE), String(tokens));
}

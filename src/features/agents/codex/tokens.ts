import type { Tokens } from "../../seats/runtimes/spend.js";
import { tokenCount } from "../file-format.js";

/** Codex's count of input includes what was cached. */
export function codexTokens(prompt: unknown, read: unknown, written: unknown, output: unknown): Tokens {
  const [all, cacheRead, cacheWrite] = [tokenCount(prompt), tokenCount(read), tokenCount(written)];
  const input = all === null ? null : Math.max(0, all - (cacheRead ?? 0) - (cacheWrite ?? 0));
  return { input, cacheRead, cacheWrite, output: tokenCount(output) };
}

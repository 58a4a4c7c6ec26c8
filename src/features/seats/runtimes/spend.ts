import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";

export const TOKEN_KINDS = ["input", "cacheRead", "cacheWrite", "output"] as const;

/** `input` leaves out cached tokens. A count that the model's server did not give is null. */
export type Tokens = Record<(typeof TOKEN_KINDS)[number], number | null>;

/** What one response of a model used. */
export interface Spend extends Tokens {
  /** The same wherever and however often the response is read. Its highest counts are the true ones. */
  id: string;
  /** By the system's clock. */
  at: number;
  model: string;
  provider?: string | undefined;
  /** The part of `cacheWrite` that is kept for an hour, which costs more. */
  cacheWriteHour?: number | undefined;
  /** The agent's own estimate, for a model that the price table lacks. */
  usd?: number | undefined;
}

/** Takes the responses that are in no conversation's file: a stub's, and those that Codex asks for on the side. */
export function spendFile(home: string, seat: string): string {
  return join(home, "usage", `${seat}.jsonl`);
}

export function appendSpend(file: string, ...spends: Spend[]): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  appendFileSync(file, spends.map((spend) => `${JSON.stringify(spend)}\n`).join(""));
}

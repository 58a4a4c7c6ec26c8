import type { UsageSum } from "../../api/gen/rigmesh/v1/usage.js";
import type { Tokens } from "../seats/runtimes/spend.js";

export const UNKNOWN = { input: 1, output: 2, cost: 4 } as const;
export const NANO = 1e9;

/** The sum of what is known of some responses. */
export interface Figures {
  input: number;
  /** Null if no server gave it. One that does not has counted those tokens as input, so a sum lacks nothing. */
  cacheRead: number | null;
  cacheWrite: number | null;
  output: number;
  nanoUsd: number;
  /** A bit of `UNKNOWN` for each figure that some response did not have. */
  unknown: number;
}

export const NOTHING: Figures = { input: 0, cacheRead: null, cacheWrite: null, output: 0, nanoUsd: 0, unknown: 0 };

export function figuresOf({ input, cacheRead, cacheWrite, output }: Tokens, usd: number | undefined): Figures {
  const unknown =
    (input === null ? UNKNOWN.input : 0) |
    (output === null ? UNKNOWN.output : 0) |
    (usd === undefined ? UNKNOWN.cost : 0);
  const nanoUsd = Math.round((usd ?? 0) * NANO);
  return { input: input ?? 0, cacheRead, cacheWrite, output: output ?? 0, nanoUsd, unknown };
}

function combine(a: Figures, b: Figures, join: (a: number, b: number) => number): Figures {
  const either = (x: number | null, y: number | null): number | null =>
    (x ?? y) === null ? null : join(x ?? 0, y ?? 0);
  return {
    input: join(a.input, b.input),
    cacheRead: either(a.cacheRead, b.cacheRead),
    cacheWrite: either(a.cacheWrite, b.cacheWrite),
    output: join(a.output, b.output),
    nanoUsd: join(a.nanoUsd, b.nanoUsd),
    unknown: a.unknown | b.unknown,
  };
}

export function add(a: Figures, b: Figures): Figures {
  return combine(a, b, (x, y) => x + y);
}

/** What a later reading of a response adds to the one that was counted. */
export function excess(later: Figures, counted: Figures): Figures {
  return combine(later, counted, (x, y) => Math.max(0, x - y));
}

export function isUnpriced({ unknown }: Figures): boolean {
  return (unknown & UNKNOWN.cost) !== 0;
}

export function toSum(key: string, figures: Figures): UsageSum {
  const { input, cacheRead, cacheWrite, output, nanoUsd, unknown } = figures;
  return {
    key,
    inputTokens: unknown & UNKNOWN.input ? undefined : input,
    cacheReadTokens: cacheRead ?? undefined,
    cacheWriteTokens: cacheWrite ?? undefined,
    outputTokens: unknown & UNKNOWN.output ? undefined : output,
    costUsd: isUnpriced(figures) ? undefined : nanoUsd / NANO,
    pricedUsd: nanoUsd / NANO,
  };
}

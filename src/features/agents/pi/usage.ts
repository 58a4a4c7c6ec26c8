import type { Spend } from "../../seats/runtimes/spend.js";
import { mapTokens, type Reading, tokenCount, totalTokens } from "../file-format.js";

interface Usage {
  input?: number;
  cacheRead?: number;
  cacheWrite?: number;
  cacheWrite1h?: number;
  output?: number;
  cost?: { total?: number };
}

interface Line {
  type: string;
  id: string;
  timestamp: string;
  /** A compaction, or the summary of a branch, has its own. */
  usage?: Usage;
  model?: string;
  modelId?: string;
  message?: { role: string; model?: string; provider?: string; usage?: Usage };
}

const COUNTING = /"(usage|model_change|compaction)"/;

export function spend(source: string, { cursor, file }: Reading): Spend | undefined {
  if (!COUNTING.test(source)) return undefined;
  const line: Line = JSON.parse(source);
  const { message, timestamp } = line;
  file.model = message?.model ?? line.modelId ?? file.model;
  // Pi does not know how full the context is until the next response.
  if (line.type === "compaction") cursor.contextTokens = undefined;
  const usage = message?.usage ?? line.usage;
  if (!usage) return undefined;
  const tokens = mapTokens((kind) => tokenCount(usage[kind]));
  // A call that failed is written with zeros.
  if (totalTokens(tokens) === 0) return undefined;
  if (message?.role === "assistant") cursor.contextTokens = totalTokens(tokens);
  return {
    // A fork copies the lines as they are.
    id: `${line.id} ${timestamp}`,
    at: Date.parse(timestamp),
    model: line.model ?? file.model ?? "",
    provider: message?.provider,
    cacheWriteHour: tokenCount(usage.cacheWrite1h) ?? undefined,
    // Pi says 0 for a model whose price it was not told.
    usd: Number(usage.cost?.total) || undefined,
    ...tokens,
  };
}

import { createRequire } from "node:module";
import { programPath } from "../../base/programs.js";
import { promptTokens } from "../agents/file-format.js";
import type { Spend } from "../seats/runtimes/spend.js";

type PriceTable = typeof import("./price-table.main.js");
let table: PriceTable | undefined;

function loadTable(): PriceTable {
  const bundle = programPath("price-table");
  return createRequire(bundle)(bundle);
}

/** Models newer than the table, each with one in it that has the same list price. */
const SAME_PRICE = new Map([["claude-opus-5-6", "claude-opus-5-5"]]);

/** The names to look a model up by, the most exact first. Gateways put its maker before it. */
function lookups({ model, provider }: Spend): Array<[model: string, providerId?: string]> {
  const bare = model.replace(/^.*\/|\[1m\]$/g, "");
  if (provider === "ollama") return [];
  if (/^(\w+\.)?anthropic\./.test(bare)) return [[bare, "aws"]];
  const listed = SAME_PRICE.get(bare) ?? bare;
  return provider ? [[model, provider], [listed]] : [[listed]];
}

/** At the list price of its time. Nothing if that, or a count, is not known. */
export function costOf(spend: Spend): number | undefined {
  const { input, cacheRead, cacheWrite, cacheWriteHour = 0, output, usd } = spend;
  if (input === null || output === null) return undefined;
  table ??= loadTable();
  const usage = {
    input_tokens: promptTokens(spend),
    cache_read_tokens: cacheRead ?? 0,
    cache_write_tokens: cacheWrite ?? 0,
    cache_write_1h_tokens: Math.min(cacheWriteHour, cacheWrite ?? 0),
    output_tokens: output,
  };
  for (const [model, providerId] of lookups(spend)) {
    const price = table.calcPrice(usage, model, { providerId, timestamp: new Date(spend.at) });
    if (price) return price.total_price;
  }
  return usd !== undefined && usd > 0 ? usd : undefined;
}

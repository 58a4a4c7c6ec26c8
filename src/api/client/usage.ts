import { groupBy } from "../../base/collections.js";
import type { UsageReport, UsageSum } from "../gen/rigmesh/v1/usage.js";

export const USAGE_GROUPS = ["seat", "rig", "item", "model", "host", "day"] as const;

/** A figure that is not known is null. */
export interface UsageRow {
  /** Null for what belongs to none, such as work outside any item. */
  key: string | null;
  /** Without cached ones. */
  inputTokens: number | null;
  cacheReadTokens: number | null;
  cacheWriteTokens: number | null;
  outputTokens: number | null;
  /** An estimate at list prices. */
  costUsd: number | null;
  /** The cost of those responses whose price is known. */
  pricedUsd: number;
}

export interface UsageRows {
  /** The dearest first; days in their order. */
  rows: UsageRow[];
  total: UsageRow;
  /** There are further, cheaper rows, which `total` leaves out too. */
  more: boolean;
}

function toRow(sum: UsageSum): UsageRow {
  return {
    key: sum.key || null,
    inputTokens: sum.inputTokens ?? null,
    cacheReadTokens: sum.cacheReadTokens ?? null,
    cacheWriteTokens: sum.cacheWriteTokens ?? null,
    outputTokens: sum.outputTokens ?? null,
    costUsd: sum.costUsd ?? null,
    pricedUsd: sum.pricedUsd,
  };
}

function sumRows(key: string | null, rows: UsageRow[]): UsageRow {
  type Figure = Exclude<keyof UsageRow, "key">;
  // Rounded, or adding dollars would leave a tail of digits.
  const known = (figure: Figure): number => Number(rows.reduce((sum, row) => sum + (row[figure] ?? 0), 0).toFixed(9));
  const ifAll = (figure: Figure): number | null => (rows.every((row) => row[figure] !== null) ? known(figure) : null);
  // A server that gives no count of cached tokens has counted them as input.
  const ifAny = (figure: Figure): number | null => (rows.some((row) => row[figure] !== null) ? known(figure) : null);
  return {
    key,
    inputTokens: ifAll("inputTokens"),
    cacheReadTokens: ifAny("cacheReadTokens"),
    cacheWriteTokens: ifAny("cacheWriteTokens"),
    outputTokens: ifAll("outputTokens"),
    costUsd: ifAll("costUsd"),
    pricedUsd: known("pricedUsd"),
  };
}

/** Seats and rigs of the same name on two hosts are not the same, so `withHosts` adds the host to their keys. */
export function joinUsage(reports: UsageReport[], by: string, withHosts: boolean): UsageRows {
  const named = withHosts && (by === "seat" || by === "rig");
  const all = reports.flatMap(({ host, sums }) =>
    sums.map((sum) => toRow(named ? { ...sum, key: `${sum.key}@${host}` } : sum)),
  );
  const rows =
    reports.length === 1 ? [...all] : [...groupBy(all, ({ key }) => key)].map(([key, alike]) => sumRows(key, alike));
  rows.sort((a, b) => (by === "day" ? (a.key ?? "").localeCompare(b.key ?? "") : b.pricedUsd - a.pricedUsd));
  return { rows, total: sumRows(null, all), more: reports.some(({ more }) => more) };
}

export function formatCount(count: number): string {
  return count < 1000 ? String(count) : `${formatCount(Math.floor(count / 1000))},${String(count).slice(-3)}`;
}

/** In cents, or with two significant digits if it is less than one: a cost never shows as none. */
export function formatUsd(usd: number): string {
  const digits = usd > 0 && usd < 0.01 ? 1 - Math.floor(Math.log10(usd)) : 2;
  const text = usd.toFixed(digits);
  return `$${formatCount(Number.parseInt(text, 10))}${text.slice(-digits - 1)}`;
}

export function formatCost({ costUsd, pricedUsd }: UsageRow): string {
  if (costUsd !== null) return formatUsd(costUsd);
  return pricedUsd > 0 ? `over ${formatUsd(pricedUsd)}` : "unknown";
}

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

function sumRows(key: string | null, sums: UsageSum[]): UsageRow {
  type Figure = Exclude<keyof UsageSum, "key">;
  // Rounded, or adding dollars would leave a tail of digits.
  const known = (figure: Figure): number => Number(sums.reduce((sum, one) => sum + (one[figure] ?? 0), 0).toFixed(9));
  const ifAll = (figure: Figure): number | null =>
    sums.every((one) => one[figure] !== undefined) ? known(figure) : null;
  // A server that gives no count of cached tokens has counted them as input.
  const ifAny = (figure: Figure): number | null =>
    sums.some((one) => one[figure] !== undefined) ? known(figure) : null;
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
    sums.map((sum) => (named ? { ...sum, key: `${sum.key}@${host}` } : sum)),
  );
  const rows = [...groupBy(all, ({ key }) => key)].map(([key, sums]) => sumRows(key || null, sums));
  rows.sort((a, b) => (by === "day" ? (a.key ?? "").localeCompare(b.key ?? "") : b.pricedUsd - a.pricedUsd));
  return { rows, total: sumRows(null, all), more: reports.some(({ more }) => more) };
}

export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** In cents, or with two significant digits if it is less than one: a cost never shows as none. */
export function formatUsd(usd: number): string {
  const digits = usd > 0 && usd < 0.01 ? 1 - Math.floor(Math.log10(usd)) : 2;
  const [whole, fraction] = usd.toFixed(digits).split(".");
  return `$${formatCount(Number(whole))}.${fraction}`;
}

export function formatCost({ costUsd, pricedUsd }: UsageRow): string {
  if (costUsd !== null) return formatUsd(costUsd);
  return pricedUsd > 0 ? `over ${formatUsd(pricedUsd)}` : "unknown";
}

// The chart's data, and how the hosts' answers become it. The page bundles this file.
import type { Gap } from "../../api/client/digest.js";
import type { BudgetLimit, UsageHistory, UsageReport, UsageSum } from "../../api/gen/rigmesh/v1/usage.js";
import { ensure } from "../../base/collections.js";
import type { Params } from "./protocol.js";

export const HOUR_MS = 3_600_000;
/** As many as the chart has patterns for, beside that of the rest. */
const MOST_SERIES = 6;

export const SPANS = [
  { value: undefined, label: "24 hours", byHour: true, count: 24 },
  { value: "72h", label: "72 hours", byHour: true, count: 72 },
  { value: "7d", label: "7 days", byHour: false, count: 7 },
  { value: "30d", label: "30 days", byHour: false, count: 30 },
  { value: "90d", label: "90 days", byHour: false, count: 90 },
] as const;

export function spanOf({ span }: Params): (typeof SPANS)[number] {
  return SPANS.find(({ value }) => value === span) ?? SPANS[0];
}

export interface Amount {
  value: number;
  /** Some response's figure is not known, so the true one is higher. */
  partial: boolean;
}

export interface Series {
  /** A rig, seat or model; empty for all the rest. */
  key: string;
  /** For a rig or seat that is one host's alone, since another host may have one of that name. */
  host?: string | undefined;
}

export interface UsageChart {
  series: Series[];
  /** Each has an amount for each series. An hour is known by its start, and a day by its date. */
  periods: Array<{ startMs: number; day: string; amounts: Amount[] }>;
  budgets: Array<BudgetLimit & { host: string }>;
  gaps: Array<Pick<Gap, "host" | "message">>;
}

export function total(amounts: Amount[]): Amount {
  return { value: amounts.reduce((sum, { value }) => sum + value, 0), partial: amounts.some(({ partial }) => partial) };
}

function amountOf(sum: UsageSum, { measure }: Params): Amount {
  if (measure !== "tokens") return { value: sum.pricedUsd, partial: sum.costUsd === undefined };
  const { inputTokens, cacheReadTokens = 0, cacheWriteTokens = 0, outputTokens } = sum;
  const value = (inputTokens ?? 0) + cacheReadTokens + cacheWriteTokens + (outputTokens ?? 0);
  return { value, partial: inputTokens === undefined || outputTokens === undefined };
}

function seriesOf(key: string, { host, rigs }: UsageReport, { by }: Params): Series {
  const isShared = by === "model" || rigs.includes(key.split("@").at(-1) ?? "");
  return { key, host: isShared ? undefined : host };
}

export function seriesId({ key, host }: Series): string {
  return host ? `${key}@${host}` : key;
}

/** The largest of all hosts together, or the one that `only` names. By name, so that each keeps its pattern as they grow. */
export function chooseSeries(reports: UsageReport[], params: Params): Series[] {
  const sums = new Map<string, { series: Series; value: number }>();
  for (const report of reports) {
    for (const sum of report.sums) {
      const series = seriesOf(sum.key, report, params);
      ensure(sums, seriesId(series), () => ({ series, value: 0 })).value += amountOf(sum, params).value;
    }
  }
  return [...sums.values()]
    .filter(({ series }) => !params.only || params.only === seriesId(series))
    .sort((a, b) => b.value - a.value)
    .slice(0, MOST_SERIES)
    .map(({ series }) => series)
    .sort((a, b) => seriesId(a).localeCompare(seriesId(b)));
}

/** Our own host's answer comes first. A day is each host's own of that date; an hour goes to ours that it began in. */
export function joinHistories(
  answers: Array<{ report: UsageReport; history: UsageHistory }>,
  chosen: Series[],
  params: Params,
): Pick<UsageChart, "series" | "periods"> {
  const series = params.only ? chosen : [...chosen, { key: "" }];
  const ids = series.map(seriesId);
  const { byHour } = spanOf(params);
  const phase = (answers[0]?.history.periods[0]?.startMs ?? 0) % HOUR_MS;
  const periods = new Map<number, { startMs: number; day: string; parts: Amount[][] }>();
  for (const [index, { report, history }] of answers.entries()) {
    for (const { startMs: theirs, day, sums } of history.periods) {
      if (index > 0 && sums.length === 0) continue;
      const startMs = byHour ? theirs - ((theirs - phase) % HOUR_MS) : Date.parse(day);
      const { parts } = ensure(periods, startMs, () => ({ startMs, day, parts: ids.map((): Amount[] => []) }));
      for (const sum of sums) {
        const place = ids.indexOf(seriesId(seriesOf(sum.key, report, params)));
        parts[place < 0 ? ids.indexOf("") : place]?.push(amountOf(sum, params));
      }
    }
  }
  const all = [...periods.values()].sort((a, b) => a.startMs - b.startMs);
  const isUsed = (_: unknown, place: number): boolean => all.some(({ parts }) => parts[place]?.length);
  return {
    series: series.filter(isUsed),
    periods: all.map(({ startMs, day, parts }) => ({ startMs, day, amounts: parts.filter(isUsed).map(total) })),
  };
}

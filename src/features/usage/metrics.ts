import type { Instruments } from "../../platform/metrics/instruments.js";
import { totalTokens } from "../agents/file-format.js";
import { TOKEN_KINDS } from "../seats/runtimes/spend.js";
import type { Seats } from "../seats/seats.js";
import { type Figures, isUnpriced, NANO } from "./figures.js";
import type { Usage } from "./usage.js";

const KINDS = { input: "input", cacheRead: "cache_read", cacheWrite: "cache_write", output: "output" } as const;

export function usageMetrics(make: Instruments, { usage, seats }: { usage: Usage; seats: Seats }): void {
  const { usageStore, budgets } = usage;
  const tokens = make.counter({ name: "rig_usage_tokens_total", help: "Tokens that models used.", label: "kind" });
  const cost = make.counter({ name: "rig_usage_cost_usd_total", help: "Their cost at list prices, where known." });
  const unpriced = make.counter({ name: "rig_usage_unpriced_tokens_total", help: "Tokens whose cost is not known." });
  const count = (added: Figures): void => {
    for (const kind of TOKEN_KINDS) tokens.inc({ kind: KINDS[kind] }, added[kind] ?? 0);
    cost.inc(added.nanoUsd / NANO);
  };
  count(usageStore.sinceStart);
  usageStore.on("counted", (added) => {
    count(added);
    if (isUnpriced(added)) unpriced.inc(totalTokens(added));
  });

  make.gauge({ name: "rig_budget_used_ratio", help: "The most that is used of any budget; 1 is all of it." }, () =>
    Math.max(0, ...[...budgets.standings.values()].map(({ used }) => used)),
  );
  make.gauge(
    { name: "rig_budget_held_seats", help: "Seats that wait because of a budget." },
    () => seats.registry.all().filter(({ name }) => budgets.holdOn(name)).length,
  );
}

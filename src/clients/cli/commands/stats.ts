import type { Command } from "@commander-js/extra-typings";
import { milliseconds } from "../../core/duration.js";
import { joinStats, type Rates, readStats, type Stats } from "../../core/stats.js";
import { fromHosts } from "../across-hosts.js";
import { type Column, fields, note, output, table } from "../output.js";
import { duration } from "../runs/print.js";
import { allHostsOption, hostOption, rig, verb } from "../verb.js";

/** Three significant digits at least, so that a rare failure never shows as none. */
function figure(value: number): string {
  return value.toLocaleString("en-US", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

function summary({ finished, failed, per_minute, failure_rate, mean_ms }: Rates): string {
  if (finished === 0) return "none finished";
  const time = mean_ms === null ? "" : `, ${duration(mean_ms)} each`;
  return `${figure(finished)} finished, ${figure(per_minute)} a minute, ${figure(failed)} failed (${figure(failure_rate * 100)}%)${time}`;
}

function statsText({ hosts, tasks, items, steps, destinations, backlog }: Stats, window: string): string {
  const columns: Column<Stats["steps" | "destinations"][number]>[] = [
    ["FINISHED", (row) => figure(row.finished)],
    ["FAILED", (row) => `${figure(row.failure_rate * 100)}%`],
    ["RETRIES", (row) => figure(row.retries)],
    ["MEAN", (row) => duration(row.mean_ms)],
    ["P95", (row) => duration(row.p95_ms)],
  ];
  const host: typeof columns = hosts.length > 1 ? [["HOST", (row) => row.host]] : [];
  const parts = [
    fields({
      Window: `the last ${window} on ${hosts.join(", ")}`,
      Tasks: summary(tasks),
      Items: summary(items),
      "Open runs": `${figure(backlog.runs_running)} running, ${figure(backlog.runs_waiting)} waiting for a person; ${figure(backlog.steps_ready)} steps ready`,
      "Open items": `${figure(backlog.items_pending)} pending, ${figure(backlog.items_in_progress)} in progress, ${figure(backlog.items_blocked)} blocked`,
    }),
    table(
      steps,
      [
        ...host,
        ["WORKFLOW", (row) => row.workflow],
        ["STEP", (row) => row.step],
        ...columns,
        ["OPEN", (row) => row.open],
      ],
      "",
    ),
    table(destinations, [...host, ["DESTINATION", (row) => row.destination], ...columns], ""),
  ];
  return parts.filter(Boolean).join("\n\n");
}

export function register(program: Command): void {
  verb(program, "stats", "Show throughput, step times, failure rates and the backlog", [
    "rig stats",
    "rig stats --since 5m --all-hosts",
  ])
    .option("--since <time>", "how far back to look, such as 90s, 12h or 7d", "1h")
    .addOption(hostOption())
    .addOption(allHostsOption())
    .action(async (options) => {
      const windowMs = milliseconds(options.since, "length of time");
      const stats = joinStats(await fromHosts(options, (host) => readStats(rig, windowMs, { host })), windowMs);
      output(options, stats, () => statsText(stats, options.since));
      if (stats.more) note("There are more steps or destinations than these, which took the most time.");
    });
}

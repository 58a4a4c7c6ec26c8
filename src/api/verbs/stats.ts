import { milliseconds } from "../client/duration.js";
import { fromHosts } from "../client/hosts.js";
import { joinStats, type Rates, type Stats } from "../client/stats.js";
import { allHosts, host, text, withDefault } from "../fields.js";
import type { Column, Printer } from "../printer.js";
import { TaskRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_PEOPLE } from "./common.js";

/** Three significant digits at least, so that a rare failure never shows as none. */
function figure(value: number): string {
  return value.toLocaleString("en-US", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

function summary({ finished, failed, per_minute, failure_rate, mean_ms }: Rates, { duration }: Printer): string {
  if (finished === 0) return "none finished";
  const time = mean_ms === null ? "" : `, ${duration(mean_ms)} each`;
  return `${figure(finished)} finished, ${figure(per_minute)} a minute, ${figure(failed)} failed (${figure(failure_rate * 100)}%)${time}`;
}

function statsText(
  { hosts, tasks, items, steps, destinations, backlog }: Stats,
  print: Printer,
  window: string,
): string {
  const { duration, fields, table } = print;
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
      Tasks: summary(tasks, print),
      Items: summary(items, print),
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

export const stats = verb({
  rpc: TaskRpc.stats,
  access: "peer",
  effect: "reads",
  summary: "Show throughput, step times, failure rates and the backlog",
  input: {
    since: withDefault("1h", text("how far back to look, such as 90s, 12h or 7d", { cli: "--since <time>" })),
    host,
    allHosts,
  },
  run: async ({ since, allHosts }, { call, client, options }) => {
    const windowMs = milliseconds(since, "length of time");
    return joinStats(await fromHosts(client, allHosts, options, (via) => call({ windowMs }, via)), windowMs);
  },
  tool: FOR_PEOPLE,
  command: {
    examples: ["rig stats", "rig stats --since 5m --all-hosts"],
    notes: ({ more }) => (more ? ["There are more steps or destinations than these, which took the most time."] : []),
    text: (stats, print, { since }) => statsText(stats, print, since),
  },
});

import { milliseconds } from "../client/duration.js";
import { fromHosts, fromOtherHosts, notingMissingHosts } from "../client/hosts.js";
import { formatCost, formatCount, joinUsage, USAGE_GROUPS, type UsageRow, type UsageRows } from "../client/usage.js";
import { allHosts, choice, host, no, text, withDefault } from "../fields.js";
import type { Column, Printer } from "../printer.js";
import { UsageRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_PEOPLE } from "./common.js";

export interface Usage extends UsageRows {
  /** The hosts that did not answer, and so are in no figure. */
  missingHosts: string[];
}

const UNKNOWN = "unknown";

function tokens(count: number | null): string {
  return count === null ? UNKNOWN : formatCount(count);
}

function usageText(
  { rows, total, more, missingHosts }: Usage,
  { table }: Printer,
  { by, since }: { by: string; since: string },
): string {
  const columns: Column<UsageRow>[] = [
    [by.toUpperCase(), (row) => (row === total ? "total" : (row.key ?? "(none)"))],
    ["INPUT", (row) => tokens(row.inputTokens)],
    ["CACHE READ", (row) => tokens(row.cacheReadTokens)],
    ["CACHE WRITE", (row) => tokens(row.cacheWriteTokens)],
    ["OUTPUT", (row) => tokens(row.outputTokens)],
    ["COST", formatCost],
  ];
  const gap = missingHosts.length > 0 ? `\nThis leaves out ${missingHosts.join(", ")}, which did not answer.` : "";
  if (rows.length === 0) return `No model was used in the last ${since}.${gap}`;
  const unpriced =
    total.costUsd === null ? " Some of it is not known: `rig usage --by model` says for which model." : "";
  const sums = table(rows.length > 1 && !more ? [...rows, total] : rows, columns, "");
  return `${sums}\nThe last ${since}. Cost is an estimate at list prices.${unpriced}${gap}`;
}

export const usage = verb({
  rpc: UsageRpc.read,
  access: "peer",
  effect: "reads",
  summary: "Show the tokens that models have used, and their estimated cost",
  input: {
    since: withDefault("24h", text("how far back to look, such as 90m, 12h or 30d", { cli: "--since <time>" })),
    by: withDefault("seat", choice(USAGE_GROUPS, "what each row is", { cli: "--by <what>" })),
    host,
    allHosts,
  },
  run: async ({ since, by, allHosts }, { call, client, options: given }): Promise<Usage> => {
    const { options: noting, missing } = notingMissingHosts(given);
    // A caller that is not told of a missing host gets its error.
    const options = given.onMissingHost ? noting : given;
    const windowMs = milliseconds(since, "length of time");
    const reports = await fromHosts(client, allHosts, options, (via) => call({ windowMs, by }, via));
    const { rigs, otherHosts = [] } = (!allHosts && !options.host && reports[0]) || {};
    const rest = await fromOtherHosts(client, otherHosts, options, (via) => call({ windowMs, by, rigs }, via));
    return { missingHosts: [...missing.keys()], ...joinUsage([...reports, ...rest], by, allHosts === true) };
  },
  unused: { rigs: no("It is how the other hosts of a rig are asked.") },
  tool: FOR_PEOPLE,
  command: {
    examples: ["rig usage", "rig usage --since 30d --by model --all-hosts"],
    json: ({ rows }) => rows.map(({ pricedUsd: _forText, ...row }) => row),
    notes: ({ more }) => (more ? ["There are more rows than these, which cost the most. Use a shorter --since."] : []),
    text: usageText,
  },
});

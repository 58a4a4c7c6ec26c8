import { visible } from "../../base/visible.js";
import { type Digest, type Gap, type Happenings, joinDigests } from "../client/digest.js";
import { milliseconds } from "../client/duration.js";
import { fromHosts, notingMissingHosts } from "../client/hosts.js";
import { formatCost, formatCount } from "../client/usage.js";
import { allHosts, onHost, text, withDefault } from "../fields.js";
import type { Column, Printer } from "../printer.js";
import { DigestRpc, HostRpc } from "../services.js";
import { verb } from "../verb.js";
import { FOR_PEOPLE } from "./common.js";

const LINES_SHOWN = 20;
const RIGS_SHOWN = 5;

function digestText(digest: Digest, { age, paint, plural, table }: Printer, since: string): string {
  const { hosts, gaps, usage, needsYou } = digest;
  const host: Column<{ host: string }>[] = hosts.length > 1 ? [["HOST", (row) => row.host]] : [];
  const section = (title: string, summary: string, ...below: string[]): string =>
    [`${paint("bold", `${title}:`)} ${visible(summary)}`, ...below].filter(Boolean).join("\n");

  function happened(title: string, { counts, lines }: Happenings): string {
    const shown = lines.slice(0, LINES_SHOWN);
    const earlier =
      Object.values(counts).reduce((sum, count) => sum + count, 0) - shown.reduce((sum, { times }) => sum + times, 0);
    const columns: Column<Happenings["lines"][number]>[] = [
      ["AGO", (line) => age(line.at)],
      ...host,
      ["SUBJECT", (line) => line.subject],
      ["WHAT", ({ text, times }) => (times > 1 ? `${times} times; last: ${text}` : text)],
    ];
    const summary = Object.entries(counts).map(([noun, count]) => plural(count, noun));
    const rest = earlier > 0 ? paint("dim", `and ${formatCount(earlier)} more`) : "";
    return section(title, summary.join(", ") || "nothing", table(shown, columns, ""), rest);
  }

  const gap = ({ host, message, lastSeen }: Gap): string =>
    paint(
      "yellow",
      visible(`Gap: nothing from ${host}${lastSeen ? `, last seen ${age(lastSeen)} ago` : ""}. ${message}`),
    );
  const rigs = usage.rows.slice(0, RIGS_SHOWN).map((row) => `${row.key ?? "other"} ${formatCost(row)}`);
  const columns: Column<Digest["needsYou"]["alerts"][number]>[] = [
    ["AGO", (alert) => age(alert.since)],
    ...host,
    ["ID", (alert) => alert.id],
    ["CODE", (alert) => alert.code],
    ["WHAT", (alert) => alert.summary],
  ];
  return [
    [`The last ${since} on ${visible(hosts.join(", "))}.`, ...gaps.map(gap)].join("\n"),
    happened("Finished", digest.finished),
    happened("Failed", digest.failed),
    happened("Done by the node", digest.automatic),
    section(
      "Cost",
      rigs.length > 0
        ? `${formatCost(usage.total)}, an estimate at list prices (${rigs.join(", ")})`
        : "no model was used",
    ),
    section(
      "Needs you",
      needsYou.count > 0 ? `${plural(needsYou.count, "alert")}; see \`rig inbox\`` : "nothing",
      table(needsYou.alerts.slice(0, LINES_SHOWN), columns, ""),
    ),
  ].join("\n\n");
}

export const digest = verb({
  rpc: DigestRpc.read,
  access: "peer",
  effect: "reads",
  summary: "Show what happened lately on every host, and what needs you",
  input: {
    since: withDefault("12h", text("how far back to look, such as 90m, 12h or 7d", { cli: "--since <time>" })),
    host: onHost("only this host"),
    allHosts: { ...allHosts, help: `${allHosts.help}, which is the default` },
  },
  run: async ({ since }, { call, client, options: given }) => {
    const windowMs = milliseconds(since, "length of time");
    const { options, missing } = notingMissingHosts(given);
    const answers = await fromHosts(client, !options.host, options, (via) => call({ windowMs }, via));
    const linked = missing.size > 0 ? (await client.call(HostRpc.list, {})).hosts : [];
    const gaps = [...missing].map(([host, { code: error, message }]) => ({
      ...{ host, error, message },
      lastSeen: linked.find(({ id }) => id === host)?.lastSeen ?? null,
    }));
    return joinDigests(answers, gaps);
  },
  tool: FOR_PEOPLE,
  command: {
    examples: ["rig digest", "rig digest --since 3d"],
    text: (digest, print, { since }) => digestText(digest, print, since),
  },
});

import type { Command } from "@commander-js/extra-typings";
import {
  DEFAULT_LIST_LIMIT,
  type ItemQuery,
  itemTransitions,
  listItems,
  type QueueItem,
  showItem,
} from "../../core/queue.js";
import { fromHosts, joinListings } from "../across-hosts.js";
import { paintState, table } from "../output.js";
import { allHostsOption, commaList, hostOption, rig, verb, wholeNumber } from "../verb.js";
import { itemVerb, printItem, printItems, printQueue } from "./print.js";

function listVerb(queue: Command, name: string, description: string, examples: string[]) {
  return verb(queue, name, description, examples)
    .option("-A, --all-rigs", "in a seat: every rig's items, not only those to and from yours")
    .option("--limit <n>", "how many", wholeNumber, DEFAULT_LIST_LIMIT)
    .addOption(hostOption())
    .addOption(allHostsOption());
}

async function list(
  options: { host?: string; allHosts?: boolean; limit: number },
  query: ItemQuery,
): Promise<QueueItem[]> {
  const listings = await fromHosts(options, async (host) => ({
    host,
    ...(await listItems(rig, { ...query, limit: options.limit }, { host })),
  }));
  // An item is listed once, as its own host has it; a copy stands in only if that host did not list it.
  const atHome = new Set(
    listings.flatMap(({ entries, host }) => entries.filter((item) => item.host === host).map((item) => item.qitemId)),
  );
  const own = listings.map((listing) => ({
    ...listing,
    entries: listing.entries.filter((item) => item.host === listing.host || !atHome.has(item.qitemId)),
  }));
  return joinListings(own, options.limit, (a, b) => b.tsCreated.localeCompare(a.tsCreated));
}

export function registerReads(queue: Command): void {
  listVerb(queue, "list", "List open items, newest first", [
    "rig queue list --mine",
    "rig queue list -a --state done,failed --all-hosts",
  ])
    .alias("ls")
    .option("-a, --all", "closed items too")
    .option("--mine", "only those for you")
    .option("--sent", "only those from you")
    .option("--destination <seat>", "only those for this seat")
    .option("--source <seat>", "only those from this seat")
    .option("--state <states>", "only in these states, separated by commas", commaList)
    .action(async (options) => {
      printItems(
        options,
        await list(options, { ...options, closedToo: options.all, states: options.state }),
        "No items.",
      );
    });

  listVerb(queue, "overdue", "List claimed items that are past their tier's deadline", [
    "rig queue overdue --all-hosts",
  ]).action(async (options) => {
    printItems(options, await list(options, { ...options, overdue: true }), "Nothing is overdue.");
  });

  itemVerb(queue, "show", "Show an item", ["rig queue show $ID"])
    .addOption(hostOption())
    .action(async (id, options) => printItem(options, await showItem(rig, id, options)));

  itemVerb(queue, "transitions", "Show an item's history", ["rig queue transitions $ID"])
    .addOption(hostOption())
    .action(async (id, options) => {
      const steps = await itemTransitions(rig, id, options);
      printQueue(options, steps, () =>
        table(
          steps,
          [
            ["TIME", (step) => step.ts],
            ["VERB", (step) => step.verb],
            ["STATE", (step) => step.state, paintState],
            ["BY", (step) => step.actorSession],
            ["NOTE", (step) => step.note],
          ],
          "",
        ),
      );
    });
}

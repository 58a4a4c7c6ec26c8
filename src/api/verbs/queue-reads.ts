import { fromHosts, fromOtherHosts } from "../client/hosts.js";
import { brief, itemFrom, itemTable, itemText, type QueueItem } from "../client/items.js";
import type { CallOptions, NodeClient } from "../client/node-client.js";
import { collectPages, joinListings, type Listing } from "../client/pages.js";
import { allHosts, flag, host, limit, list, no, text, withDefault } from "../fields.js";
import type { ListItemsRequest, OtherHosts } from "../gen/rigmesh/v1/queue.js";
import { QueueRpc } from "../services.js";
import { targetOf } from "../targets.js";
import { verb } from "../verb.js";
import { ITEM_STATES } from "../vocabulary.js";
import { FOR_PEOPLE, itemId } from "./common.js";

const scope = {
  allRigs: flag("in a seat: every rig's items, not only those to and from yours", { cli: "-A, --all-rigs", tool: "" }),
  limit: withDefault(100, limit("how many", { help: "", default: 30, max: 1000 })),
  host,
  allHosts,
};

async function listItems(
  { allHosts, limit, ...query }: Partial<ListItemsRequest> & { allHosts: boolean | undefined; limit: number },
  { client, options }: { client: NodeClient; options: CallOptions },
): Promise<Listing<QueueItem>> {
  let rest: OtherHosts = { rigs: [], otherHosts: [] };
  const ask = async (via: CallOptions, rigs: string[] = []) => ({
    host: via.host,
    ...(await collectPages(limit, async (page) => {
      const { items, next, rest: others } = await client.call(QueueRpc.list, { ...query, ...page, rigs }, via);
      if (!via.host && others) rest = others;
      return { entries: items.map(itemFrom), next };
    })),
  });
  const listings = await fromHosts(client, allHosts, options, ask);
  // This host has copies of most of a rig's items, so one of its hosts that is away fails no call.
  const { onMissingHost = () => {} } = options;
  const { rigs, otherHosts } = rest;
  listings.push(...(await fromOtherHosts(client, otherHosts, { ...options, onMissingHost }, (via) => ask(via, rigs))));
  // An item is listed once, as its own host has it; a copy stands in only if that host did not list it.
  const isOwn = (item: QueueItem, host?: string): boolean =>
    host ? item.host === host : !otherHosts.includes(item.host);
  const listed = new Set(
    listings.flatMap(({ entries, host }) => entries.filter((item) => isOwn(item, host)).map((item) => item.qitemId)),
  );
  const own = listings.map(({ entries, more, host }) => ({
    more,
    entries: entries.filter((item) => isOwn(item, host) || (!listed.has(item.qitemId) && listed.add(item.qitemId))),
  }));
  return joinListings(own, limit, (a, b) => b.tsCreated.localeCompare(a.tsCreated));
}

export const reads = {
  list: verb({
    rpc: QueueRpc.list,
    access: "peer",
    effect: "reads",
    summary: "List open items, newest first",
    input: {
      closedToo: flag("closed items too", { cli: "-a, --all", tool: "" }),
      mine: flag("only those for you", { tool: "Only for you" }),
      sent: flag("only those from you", { tool: "Only from you" }),
      destination: text("only those for this seat", { cli: "--destination <seat>", tool: "" }),
      source: text("only those from this seat", { cli: "--source <seat>", tool: "" }),
      states: list("only in these states, separated by commas", {
        choices: ITEM_STATES,
        cli: "--state <states>",
        tool: "",
      }),
      overdue: flag("only claimed items past their deadline", { cli: no("It is `rig queue overdue`.") }),
      livingOn: text("only those that live on the host with this id, as copies or not", {
        cli: no("With --host, that host lists them."),
        tool: FOR_PEOPLE,
      }),
      ...scope,
    },
    run: (input, context) => {
      const [destination, source] = [input.destination, input.source].map((name) =>
        name === undefined ? undefined : targetOf(name),
      );
      return listItems({ ...input, destination, source }, context);
    },
    tool: {
      description: "List your rig's open items in brief, newest first.",
      answer: ({ entries, more }) => ({ items: entries.map(brief), more }),
    },
    command: {
      alias: "ls",
      examples: ["rig queue list --mine", "rig queue list -a --state done,failed --all-hosts"],
      jsonInPipe: true,
      text: ({ entries }, print) => itemTable(entries, print, "No items."),
    },
  }),

  overdue: verb({
    rpc: QueueRpc.list,
    access: "peer",
    effect: "reads",
    summary: "List claimed items that are past their tier's deadline",
    input: scope,
    run: (input, context) => listItems({ overdue: true, ...input }, context),
    tool: no("rig_queue_list takes `overdue`."),
    command: {
      examples: ["rig queue overdue --all-hosts"],
      jsonInPipe: true,
      text: ({ entries }, print) => itemTable(entries, print, "Nothing is overdue."),
    },
  }),

  show: verb({
    rpc: QueueRpc.show,
    access: "peer",
    effect: "reads",
    summary: "Show an item",
    input: { id: itemId, host },
    args: ["id"],
    run: async (input, { call }) => itemFrom(await call(input)),
    tool: { description: "Read an item in full, with its body and result." },
    command: { examples: ["rig queue show $ID"], jsonInPipe: true, text: itemText },
  }),

  transitions: verb({
    rpc: QueueRpc.transitions,
    access: "peer",
    effect: "reads",
    summary: "Show an item's history",
    input: { id: itemId, host },
    args: ["id"],
    run: async (input, { call }) => (await call(input)).transitions,
    tool: { description: "Read an item's history and notes." },
    command: {
      examples: ["rig queue transitions $ID"],
      jsonInPipe: true,
      text: (steps, { table, paintState }) =>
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
    },
  }),
};

import { visible } from "../../base/visible.js";
import { fromHosts } from "../client/hosts.js";
import { isMergeOpen, mergeFailure, mergeLine, shortCommit } from "../client/merges.js";
import type { NodeClient } from "../client/node-client.js";
import { SEAT_TOKEN_VARIABLE } from "../environment.js";
import { allHosts, directory, flag, host, hostNamed, integer, no, source, text, withDefault } from "../fields.js";
import { mintMergeId } from "../ids.js";
import { MergeRpc } from "../services.js";
import { group, verb } from "../verb.js";
import { FOR_PEOPLE, NEEDS_FILES } from "./common.js";

const POLL_MS = 30_000;
/** Taking a change reads a whole checkout, and a pull may carry a whole history. */
const timeoutMs = 3_600_000;

const ownRig = no("A tool submits to its own seat's rig.");
const rig = text("the rig, where several have a queue", { cli: "--rig <name>", tool: ownRig });
const queueHost = { ...hostNamed("the queue's host, for a rig that has no part on this one"), tool: ownRig };

/** An agent asks for its tools only once, so a seat whose node is away gets this one too. */
async function hasQueue(client: NodeClient): Promise<boolean> {
  const asked = client.call(MergeRpc.hasQueue, {}, { start: false, timeoutMs: 2000 });
  return asked.then(
    (answer) => answer.hasQueue,
    () => client.env[SEAT_TOKEN_VARIABLE] !== undefined,
  );
}

export const merge = verb({
  rpc: MergeRpc.submit,
  access: "peer",
  effect: "writes",
  summary: "Submit a change to its rig's merge queue; follows it, and exits 0 once it has landed",
  input: {
    what: text("an item that has a change, or a seat (default: this folder's HEAD)", {
      cli: "[item|seat]",
      tool: "An item or seat; default: your HEAD",
    }),
    item: text("the item that the change is for, if the seat holds several", {
      cli: "--item <id>",
      tool: "Its item, if you hold several",
    }),
    detach: flag("return once it is submitted", { tool: no("An agent is told the outcome, and need not wait.") }),
    rig,
    host: queueHost,
    source,
    directory,
  },
  args: ["what"],
  timeoutMs,
  async run({ detach, directory = process.cwd(), ...input }, { call, options }) {
    const request = { ...input, directory, unattended: options.unattended };
    let entry = await call({ ...request, id: mintMergeId(), waitMs: 0, seen: "" });
    while (!detach && !options.unattended && isMergeOpen(entry)) {
      options.onProgress?.(mergeLine(entry));
      entry = await call({ ...request, id: entry.id, waitMs: POLL_MS, seen: entry.state });
    }
    return entry;
  },
  tool: {
    description: "Submit committed work to the merge queue. You are told how it ends.",
    isOffered: hasQueue,
    answer: ({ id, state, commit, reason }) => ({ id, state, commit, reason }),
  },
  command: {
    examples: ["rig merge", "rig merge dev-impl@shop --detach"],
    text: (entry) => visible(mergeLine(entry)),
    failure: mergeFailure,
  },
  pageFailure: mergeFailure,
  page: true,
});

export const merges = group("See the merge queues, and fetch what has landed", {
  list: verb({
    rpc: MergeRpc.list,
    access: "peer",
    effect: "reads",
    summary: "List the changes in the merge queue, and the latest to leave it",
    input: {
      rig: text("only this rig's", { cli: "--rig <name>" }),
      limit: withDefault(20, integer("how many of those that have left it", { max: 10_000 })),
      host,
      allHosts,
    },
    async run({ rig, limit, allHosts }, { call, client, options }) {
      const lists = await fromHosts(client, allHosts, options, (via) => call({ rig, limit }, via));
      return [...new Map(lists.flatMap(({ merges }) => merges).map((entry) => [entry.id, entry])).values()];
    },
    tool: FOR_PEOPLE,
    command: {
      words: "merge ls",
      examples: ["rig merge ls"],
      text: (entries, { table, paintState, age }) =>
        table(
          entries,
          [
            ["ID", (each) => each.id],
            ["RIG", (each) => each.rig],
            ["STATE", (each) => each.state, paintState],
            ["AGE", (each) => age(each.createdAt)],
            ["AUTHOR", (each) => each.author],
            ["ITEM", (each) => each.item],
            ["COMMIT", (each) => shortCommit(each.commit)],
            ["ABOUT", (each) => each.reason ?? each.title],
          ],
          "Nothing has been submitted. `rig merge` does that, for a rig that has `merge` in its file.",
        ),
    },
  }),

  pull: verb({
    rpc: MergeRpc.pull,
    access: "local",
    effect: "writes",
    summary: "Fast-forward this repository to what has landed at the rig's home",
    input: { rig, host: queueHost, directory },
    timeoutMs,
    run: ({ directory = process.cwd(), ...input }, { call }) => call({ ...input, directory }),
    tool: FOR_PEOPLE,
    command: {
      words: "merge pull",
      examples: ["rig merge pull"],
      progress: "Fetching",
      text: ({ into, commit, commits }, { plural }) =>
        commits === 0
          ? `${into} has all that has landed.`
          : `${into} has gained ${plural(commits, "commit")}, and is at ${shortCommit(commit)}.`,
    },
    page: NEEDS_FILES,
  }),
});

import { attach, takeFiles } from "../client/attachments.js";
import { branch, checkout, takeChange } from "../client/branches.js";
import { brief, itemFrom, itemText, queuedNotes } from "../client/items.js";
import { RigError, refusalOnly } from "../errors.js";
import { choice, content, flag, hostNamed, list, no, required, source, text } from "../fields.js";
import { mintItemId } from "../ids.js";
import { QueueRpc, SeatRpc } from "../services.js";
import { targetOf } from "../targets.js";
import { group, verb } from "../verb.js";
import { PRIORITIES, TIERS } from "../vocabulary.js";
import { FOR_SEATS, namesakeNotes, ownId, SEND_WAIT_MS, waitMs } from "./common.js";
import { changes } from "./queue-changes.js";
import { handoffs } from "./queue-handoffs.js";
import { reads } from "./queue-reads.js";

const create = verb({
  rpc: QueueRpc.create,
  // A peer sends its items as records, under its own name, so that they also reach a host that is away.
  access: "local",
  effect: "writes",
  summary: "Give a seat a piece of work, and nudge it",
  input: {
    destination: required(
      text("who is to do it", {
        cli: "--destination <seat>",
        tool: "pod-member@rig; on a linked host, give `host` too",
      }),
    ),
    body: required(
      content("body", "what to do", {
        fileFlag: "--body-file",
        tool: "What to do, and how to tell that it is done. The owner sees nothing else of your conversation",
      }),
    ),
    attach,
    branch,
    directory: checkout,
    summary: text("one line, for lists and the nudge", { tool: "One line" }),
    priority: choice(PRIORITIES, `${PRIORITIES.join(", ")} (default: routine)`, { tool: "" }),
    tier: choice(TIERS, `sets a deadline from the claim: ${TIERS.join(", ")}`, {
      tool: "Due 15m, 30m, 4h or 24h after the claim",
    }),
    tags: list("separated by commas", { tool: "" }),
    id: ownId("item"),
    taskId: text("the task that it is part of, for its worker's logs and state", { cli: "--task-id <id>", tool: "" }),
    expiresAt: text("cancel it if it is still pending then, such as 2027-01-31T17:00Z", {
      cli: "--expires-at <time>",
      tool: "ISO time; canceled if still pending then",
    }),
    after: list("nobody can take it until these items are done", {
      cli: "--after <ids>",
      tool: "Item ids to be done first",
    }),
    notBefore: text("nobody can take it until then, such as 2h or 2027-01-31T17:00Z", {
      cli: "--not-before <when>",
      tool: "ISO time, or a delay such as 2h",
    }),
    nudge: flag("send no message about it, to the seat or back", {
      cli: "--no-nudge",
      tool: no("Agents do not poll, so they would never see the item or its end."),
    }),
    waitMs,
    host: hostNamed("the linked host that the destination is on"),
    source,
  },
  run: async (input, { call, client, options }) => {
    // On Node 20 a spread that is followed by more fields is slow, and this runs for each item.
    const request = Object.assign(input, {
      id: input.id ?? mintItemId(),
      destination: targetOf(input.destination, input.host),
      change: input.branch ? await takeChange(client, input.branch, options, input.directory) : undefined,
      files: input.attach?.length ? await takeFiles(client, input.attach, options, input.directory) : undefined,
      noNudge: input.nudge === false,
      waitMs: input.waitMs ?? SEND_WAIT_MS,
    });
    const { item, queued, namesakes } = await call(request);
    return { item: itemFrom(item), queued, namesakes };
  },
  tool: {
    description: "Give a seat work that it must own and close. You are told when it closes.",
    answer: ({ item, ...fate }) => ({ ...brief(item), ...fate }),
  },
  command: {
    examples: [
      'rig queue create --destination dev-main@shop --body "Fix the login" --priority urgent',
      "rig queue create --destination dev-main@shop --host build-1 --body-file task.md",
      "rig queue create --from-file items.jsonl",
    ],
    progress: "Creating",
    jsonInPipe: true,
    notes: ({ item, queued, namesakes }) => [
      ...namesakeNotes(item.destinationSession, namesakes),
      ...queuedNotes(queued, item),
    ],
    json: ({ item }) => item,
    text: ({ item }, print) => itemText(item, print),
  },
  page: true,
});

/** An agent that is told only `null` takes it that it has nothing to do, though it may have forgotten a claim. */
const nextTool = verb({
  rpc: QueueRpc.next,
  access: "peer",
  effect: "writes",
  summary: "Claim your next item, or else learn which you hold",
  input: changes.next.input,
  run: async (input, { client, options }): Promise<object | undefined> => {
    const item = await changes.next.perform(client, input, options);
    if (item || options.host !== undefined) return item;
    const self = await client.call(SeatRpc.whoami, {}).catch(refusalOnly);
    return self instanceof RigError || self.heldItems.length === 0
      ? undefined
      : { next: null, youHold: self.heldItems };
  },
  tool: { name: "queue_next", description: "Claim and read your most urgent, oldest item; null if there is none." },
  command: no("It is `rig queue next`."),
  library: no("It is `queue.next`."),
  page: FOR_SEATS,
});

export const queue = group("Hand out owned work, and follow it to its end", {
  create,
  ...reads,
  ...changes,
  ...handoffs,
  nextTool,
});

import * as z from "zod/v4";
import { CLOSURE_REASONS, ITEM_STATES, PRIORITIES, TIERS } from "../../../api/vocabulary.js";
import {
  changeItem,
  createItem,
  handOffItem,
  type ItemChange,
  itemTransitions,
  listItems,
  nextItems,
  type QueueItem,
  showItem,
} from "../../core/queue.js";
import { type Context, count, flag, host, type Tool, text, tool, waitSeconds } from "../tool.js";

const PREVIEW_LENGTH = 200;
const LIST_LIMIT = 30;

const id = text("The item's id");
const note = text("For the item's history").optional();
const attempt = count("The item's `attempt` when you claimed it; refused if it was claimed again since", 2 ** 31);
const summary = text("One line, for lists").optional();

/** Enough to tell items apart. An agent pays for every word, and has just written or read the rest. */
function brief(item: QueueItem) {
  const { qitemId, state, priority, sourceSession, destinationSession, host, blockedOn, attempt } = item;
  const summary = item.summary ?? item.body.slice(0, PREVIEW_LENGTH);
  return { qitemId, state, priority, sourceSession, destinationSession, host, blockedOn, attempt, summary };
}

async function change(where: { id: string; host?: string | undefined }, wanted: ItemChange, { client }: Context) {
  return brief(await changeItem(client, where.id, wanted, { host: where.host }));
}

export const queueTools: Tool[] = [
  tool({
    name: "rig_queue_create",
    description:
      "Give a seat a piece of work that it must own and close. It is told now, and you are told when it closes.",
    effect: "writes",
    input: {
      destination: text("pod-member@rig; for a seat on a linked host, give `host` too"),
      body: text("What to do, and how to tell that it is done. The owner sees nothing else of your conversation"),
      summary,
      priority: z.enum(PRIORITIES).optional(),
      tier: z.enum(TIERS).optional().describe("Sets a deadline from the claim: 15 min, 30 min, 4 h or 24 h"),
      tags: z.array(z.string()).optional(),
      host,
    },
    run: async (wanted, { client }) => {
      const { item, ...fate } = await createItem(client, wanted);
      return { ...brief(item), ...fate };
    },
  }),
  tool({
    name: "rig_queue_list",
    description: "List your rig's open items in brief, newest first.",
    effect: "reads",
    input: {
      mine: flag("Only those for you"),
      sent: flag("Only those from you"),
      destination: text("Only those for this seat").optional(),
      states: z.array(z.enum(ITEM_STATES)).optional().describe("Only in these states, which may be closed ones"),
      overdue: flag("Only claimed items past their deadline"),
      all_rigs: flag("Other rigs' items too"),
      limit: count(`How many (default: ${LIST_LIMIT})`, 1000),
      host,
    },
    run: async ({ all_rigs, limit = LIST_LIMIT, host, ...query }, { client }) => {
      const { entries, more } = await listItems(client, { ...query, allRigs: all_rigs, limit }, { host });
      return { items: entries.map(brief), more };
    },
  }),
  tool({
    name: "rig_queue_show",
    description: "Read an item in full: its body, state and result.",
    effect: "reads",
    input: { id, host },
    run: ({ id, host }, { client }) => showItem(client, id, { host }),
  }),
  tool({
    name: "rig_queue_transitions",
    description: "Read an item's history: who changed it, when, and their notes.",
    effect: "reads",
    input: { id, host },
    run: ({ id, host }, { client }) => itemTransitions(client, id, { host }),
  }),
  tool({
    name: "rig_queue_next",
    description: "Claim your most urgent, oldest item and read it. Returns null if there is none.",
    effect: "writes",
    input: { wait_seconds: waitSeconds.default(0).describe("How long to wait for one") },
    run: async ({ wait_seconds }, { client, signal }) =>
      (await nextItems(client, { waitMs: Math.round(wait_seconds * 1000) }, { signal }))[0],
  }),
  tool({
    name: "rig_queue_claim",
    description: "Take up one of your pending or blocked items, and read it.",
    effect: "writes",
    input: { id, note, host },
    run: ({ id, note, host }, { client }) => changeItem(client, id, { verb: "claim", note }, { host }),
  }),
  tool({
    name: "rig_queue_unclaim",
    description: "Put a claimed item back, to be taken up later.",
    effect: "writes",
    input: { id, note, attempt, host },
    run: (input, context) => change(input, { ...input, verb: "unclaim" }, context),
  }),
  tool({
    name: "rig_queue_done",
    description: "Finish an item when nothing is left to do. Whoever created it is told, with your result.",
    effect: "writes",
    input: { id, result: z.unknown().optional().describe("What came of it: text or any JSON"), note, attempt, host },
    run: (input, context) =>
      change(input, { ...input, verb: "done", resultJson: JSON.stringify(input.result) }, context),
  }),
  tool({
    name: "rig_queue_block",
    description:
      "Set an item aside until something else happens. You are woken when another item closes or a person decides.",
    effect: "writes",
    input: {
      id,
      on: text("Another item's id, human@host, or external:TEXT"),
      note: text("What you need; for human@host, the question").optional(),
      attempt,
      host,
    },
    run: (input, context) => change(input, { ...input, verb: "block", blockedOn: input.on }, context),
  }),
  tool({
    name: "rig_queue_update",
    description:
      "Add a note to an item, or set its state: failed if it cannot be done, denied to decline, canceled to withdraw it.",
    effect: "writes",
    input: {
      id,
      state: z.enum(ITEM_STATES).exclude(["handed-off", "blocked"]).optional(),
      note,
      closure_reason: z.enum(CLOSURE_REASONS).optional().describe("Needed for done"),
      closure_target: text("What the reason refers to").optional(),
      reopen: flag("Open a closed item again"),
      attempt,
      host,
    },
    run: ({ closure_reason: closureReason, closure_target: closureTarget, ...input }, context) =>
      change(input, { ...input, verb: "update", closureReason, closureTarget }, context),
  }),
  tool({
    name: "rig_queue_handoff",
    description: "Close your item and create its successor for another seat, in one step.",
    effect: "writes",
    input: {
      id,
      to: text("pod-member@rig; for a seat on a linked host, give `host` too"),
      body: text("What the next owner must do and know (default: the same body)").optional(),
      summary,
      note,
      complete: flag("Close yours as done rather than handed-off"),
      attempt,
      host,
    },
    run: async ({ id, ...handoff }, { client }) => {
      const { closed, created, queued } = await handOffItem(client, id, handoff);
      return { closed: brief(closed), created: brief(created), queued };
    },
  }),
];

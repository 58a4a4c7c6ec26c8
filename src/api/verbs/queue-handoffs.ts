import { attach, takeFiles, WITH_FILES } from "../client/attachments.js";
import { branch, checkout, takeChange } from "../client/branches.js";
import { brief, itemFrom, itemText, type QueueItem, queuedNotes } from "../client/items.js";
import { content, flag, hostNamed, no, required, source, text } from "../fields.js";
import { mintItemId } from "../ids.js";
import { QueueRpc } from "../services.js";
import { targetOf } from "../targets.js";
import { type CommandSpec, verb } from "../verb.js";
import { attempt, FOR_SEATS, itemId, note, SEND_WAIT_MS } from "./common.js";

export interface HandedOff {
  closed: QueueItem;
  created: QueueItem;
  /** The successor is stored here, and its host has not taken it yet. */
  queued: boolean;
}

const base = { rpc: QueueRpc.handoff, access: "peer", effect: "writes", args: ["id"] } as const;

const input = {
  id: itemId,
  to: required(
    text("who gets the successor", { cli: "--to <seat>", tool: "pod-member@rig; on a linked host, give `host` too" }),
  ),
  host: hostNamed("the linked host that the seat is on"),
  body: content("body", "the successor's body (default: the same)", {
    fileFlag: "--body-file",
    tool: "What the next owner must do and know (default: the same)",
  }),
  summary: text("the successor's summary (default: the same)", { tool: "" }),
  attach: {
    ...attach,
    help: "a file for the successor; repeat it for more (default: the same files)",
    tool: "Paths; replace the item's files",
  },
  branch: {
    ...branch,
    help: "give the successor the commits of this branch (default: HEAD; without it, the same change)",
    tool: "",
  },
  directory: checkout,
  note,
  attempt,
  source,
};

function command(word: string): CommandSpec<unknown, HandedOff> {
  return {
    examples: [`rig queue ${word} $ID --to dev-qa@shop --note "Ready for review"`],
    progress: "Handing off",
    jsonInPipe: true,
    notes: ({ queued, created }) => queuedNotes(queued, created),
    json: ({ closed, created }) => ({ closed, created }),
    text: ({ closed, created }, print) =>
      `${closed.qitemId} is ${closed.state}. Its successor:\n\n${itemText(created, print)}`,
  };
}

const handoff = verb({
  ...base,
  summary: "Close an item as handed-off and create its successor; both happen or neither",
  input: {
    ...input,
    complete: flag("Close yours as done, not handed-off", { cli: no("It is `rig queue handoff-and-complete`.") }),
  },
  run: async (input, { call, client, options }): Promise<HandedOff> => {
    const to = targetOf(input.to, input.host);
    const change = input.branch ? await takeChange(client, input.branch, options, input.directory) : undefined;
    const files = input.attach?.length ? await takeFiles(client, input.attach, options, input.directory) : undefined;
    const request = { ...input, to, files, change, successorId: mintItemId(), waitMs: SEND_WAIT_MS };
    const { closed, created, queued } = await call(request, (files || change) && WITH_FILES);
    return { closed: itemFrom(closed), created: itemFrom(created), queued };
  },
  tool: {
    description: "Close your item and create its successor for another seat, in one step.",
    answer: ({ closed, created, queued }) => ({ closed: brief(closed), created: brief(created), queued }),
  },
  command: command("handoff"),
  page: true,
});

const handoffAndComplete = verb({
  ...base,
  summary: "Close an item as done and create its successor; both happen or neither",
  input,
  run: (input, { client, options }) => handoff.perform(client, { complete: true, ...input }, options),
  tool: no("rig_queue_handoff takes `complete`."),
  command: command("handoff-and-complete"),
  page: FOR_SEATS,
});

export const handoffs = { handoff, handoffAndComplete };

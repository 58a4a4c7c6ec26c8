import { attach, takeFiles, WITH_FILES } from "../client/attachments.js";
import { branch, checkout, takeChange } from "../client/branches.js";
import { brief, itemFrom, itemText, type QueueItem, queuedNotes } from "../client/items.js";
import { RigError } from "../errors.js";
import { choice, flag, host, json, no, required, seconds, source, text } from "../fields.js";
import { QueueRpc } from "../services.js";
import { type CommandSpec, verb } from "../verb.js";
import { CLOSURE_REASONS, ITEM_STATES, isOpen } from "../vocabulary.js";
import { attempt, FOR_OPERATORS, FOR_SEATS, itemId, note, TOOL_WAIT_SECONDS } from "./common.js";

/** One call can wait 49 days at most, so a longer wait is made of calls of a day. */
const LONGEST_WAIT_MS = 86_400_000;
const BLOCKER = "an item's id, human@host, or external:TEXT";
const SETTABLE_STATES = ITEM_STATES.filter((state) => state !== "handed-off");

const change = { rpc: QueueRpc.change, access: "peer", effect: "writes", args: ["id"] } as const;
const common = { id: itemId, note, host, source };

function showsItem(example: string): CommandSpec<unknown, QueueItem> {
  return { examples: [`rig queue ${example}`], jsonInPipe: true, text: itemText };
}

export const changes = {
  next: verb({
    rpc: QueueRpc.next,
    access: "peer",
    effect: "writes",
    summary: "Claim your most urgent, oldest item; prints null if there is none",
    input: {
      waitSeconds: seconds("wait for one, without end or for this long", {
        cli: "--wait [seconds]",
        tool: { help: "", max: TOOL_WAIT_SECONDS },
      }),
      host,
      source,
    },
    unused: { count: no("Taking several at once is for workers, whose claims are leases.") },
    run: async ({ waitSeconds = 0 }, { call }) => {
      const deadline = performance.now() + waitSeconds * 1000;
      do {
        const waitMs = Math.ceil(Math.max(0, Math.min(deadline - performance.now(), LONGEST_WAIT_MS)));
        const [item] = (await call({ waitMs })).items;
        if (item) return itemFrom(item);
      } while (performance.now() < deadline);
      return undefined;
    },
    tool: no("Its tool is `nextTool`."),
    command: {
      examples: ["rig queue next --wait"],
      progress: "Waiting for an item",
      jsonInPipe: true,
      text: (item, print) => (item ? itemText(item, print) : "Nothing is waiting for you."),
    },
    page: FOR_SEATS,
  }),

  claim: verb({
    ...change,
    summary: "Take up a pending or blocked item",
    input: common,
    run: async (input, { call }) => itemFrom(await call({ verb: "claim", ...input })),
    tool: { description: "Take up and read one of your pending or blocked items." },
    command: showsItem("claim $ID"),
    page: FOR_SEATS,
  }),

  unclaim: verb({
    ...change,
    summary: "Put a claimed item back",
    input: { ...common, attempt },
    run: async (input, { call }) => itemFrom(await call({ verb: "unclaim", ...input })),
    tool: { description: "Put a claimed item back.", answer: brief },
    command: showsItem("unclaim $ID"),
    page: FOR_SEATS,
  }),

  done: verb({
    ...change,
    summary: "Finish an item, with nothing to follow",
    input: {
      ...common,
      result: json("result", "what came of it", { tool: "Text or any JSON" }),
      attach,
      branch,
      directory: checkout,
      attempt,
    },
    run: async (input, { call, client, options }) => {
      const change = input.branch ? await takeChange(client, input.branch, options, input.directory) : undefined;
      const files = input.attach?.length ? await takeFiles(client, input.attach, options, input.directory) : undefined;
      return itemFrom(
        await call(
          { verb: "done", resultJson: input.result, files, change, ...input },
          (files || change) && WITH_FILES,
        ),
      );
    },
    tool: { description: "Finish an item when nothing is left to do. Its creator gets your result.", answer: brief },
    command: showsItem(`done $ID --result '{"tests": "green"}'`),
    page: true,
  }),

  block: verb({
    ...change,
    summary: "Set an item aside until something else happens",
    input: {
      ...common,
      note: { ...note, tool: "What you need; for human@host, the question" },
      on: text(BLOCKER, { cli: "--on <blocker>" }),
      wakeAfter: text("wake its owner once after this long, such as 30m", {
        cli: "--wake-after <duration>",
        tool: "Wakes you once, such as 30m",
      }),
      attempt,
    },
    run: async (input, { call }) => {
      const blockedOn = input.on ?? (input.wakeAfter && "external:a pause");
      if (!blockedOn) {
        const hint = `Add --on with ${BLOCKER}; or --wake-after with a duration.`;
        throw new RigError("invalid_argument", "A blocked item must say what it waits for.", hint);
      }
      const item = itemFrom(await call({ verb: "block", blockedOn, ...input }));
      if (input.wakeAfter === undefined || item.wakeAt !== undefined) return item;
      const message = `${item.qitemId} is blocked, but ${item.host} is too old to wake its owner.`;
      throw new RigError("protocol_mismatch", message, "Upgrade rigmesh there.");
    },
    tool: {
      description: "Set an item aside. You are woken when the other item closes or a person decides.",
      answer: brief,
    },
    command: showsItem('block $ID --on human@host --note "Which region?"'),
    page: FOR_SEATS,
  }),

  resolve: verb({
    ...change,
    summary: "Unblock an item, and wake its owner with your decision",
    input: { id: itemId, decision: required(text("what the owner is told")), host, source },
    run: async ({ id, decision }, { call }) => itemFrom(await call({ verb: "resolve", id, note: decision })),
    tool: FOR_OPERATORS,
    command: showsItem('resolve $ID --decision "Use eu-west"'),
    page: true,
  }),

  update: verb({
    ...change,
    summary: "Change an item's state, or add a note",
    input: {
      ...common,
      state: {
        ...choice(SETTABLE_STATES, SETTABLE_STATES.join(", "), { tool: "" }),
        choices: SETTABLE_STATES.filter((state) => state !== "blocked"),
      },
      closureReason: choice(CLOSURE_REASONS, `needed for done: ${CLOSURE_REASONS.join(", ")}`, {
        cli: "--closure-reason <reason>",
        tool: "Needed for done",
      }),
      closureTarget: text("what the reason refers to"),
      blockedOn: text(BLOCKER, { cli: "--blocked-on <blocker>", tool: no("It is rig_queue_block.") }),
      reopen: flag("open a closed item again", { tool: "" }),
      attempt,
    },
    run: async (input, { call }) => itemFrom(await call({ verb: "update", ...input })),
    tool: {
      description:
        "Add a note to an item, or set its state: failed if it cannot be done, denied to decline, canceled to withdraw it.",
      answer: brief,
    },
    command: {
      ...showsItem('update $ID --state failed --note "The API is gone"'),
      notes: (item, { state }) => queuedNotes(state === "canceled" && isOpen(item.state), item),
    },
    page: no("Of the states, only `cancel` is a person's to set."),
  }),

  cancel: verb({
    ...change,
    summary: "Withdraw an item",
    input: common,
    run: async (input, { call }) => itemFrom(await call({ verb: "update", state: "canceled", ...input })),
    tool: no("It is rig_queue_update with the state `canceled`."),
    command: no("It is `rig queue update --state canceled`."),
    page: true,
  }),
};

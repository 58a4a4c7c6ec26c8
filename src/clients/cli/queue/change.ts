import { type Command, Option } from "@commander-js/extra-typings";
import { CLOSURE_REASONS, ITEM_STATES, isOpen } from "../../../api/vocabulary.js";
import { changeItem, type ItemChange, nextItems } from "../../core/queue.js";
import { textFrom } from "../input.js";
import { withProgress } from "../output.js";
import { hostOption, rig, sourceOption, verb, wholeNumber } from "../verb.js";
import { describeItem, itemVerb, noteQueued, printItem, printQueue } from "./print.js";

/** The longest wait that one call can carry is 49 days; this is a day. */
const LONGEST_WAIT_MS = 86_400_000;

export function attemptOption() {
  return new Option("--attempt <n>", "refuse this unless the claim with this attempt number still stands").argParser(
    (text) => Math.min(wholeNumber(text), 2 ** 32 - 1),
  );
}

function changeVerb(queue: Command, name: string, description: string, example: string) {
  return itemVerb(queue, name, description, [`rig queue ${name} $ID ${example}`.trim()])
    .option("--note <text>", "for the history")
    .addOption(hostOption())
    .addOption(sourceOption());
}

async function apply(
  id: string,
  options: { json?: boolean; host?: string; source?: string },
  change: ItemChange,
): Promise<void> {
  const item = await changeItem(rig, id, change, options);
  if (change.state === "canceled" && isOpen(item.state)) noteQueued(item.host);
  printItem(options, item);
}

export function registerChanges(queue: Command): void {
  verb(queue, "next", "Claim your most urgent, oldest item; prints null if there is none", ["rig queue next --wait"])
    .option("--wait [seconds]", "wait for one, without end or for this long", wholeNumber)
    .addOption(hostOption())
    .addOption(sourceOption())
    .action(async (options) => {
      const deadline = Date.now() + (options.wait === true ? Number.POSITIVE_INFINITY : (options.wait ?? 0) * 1000);
      const take = async () => {
        do {
          const [item] = await nextItems(
            rig,
            { waitMs: Math.max(0, Math.min(deadline - Date.now(), LONGEST_WAIT_MS)) },
            options,
          );
          if (item) return item;
        } while (Date.now() < deadline);
        return undefined;
      };
      const item = await withProgress("Waiting for an item", take());
      printQueue(options, item, () => (item ? describeItem(item) : "Nothing is waiting for you."));
    });

  changeVerb(queue, "claim", "Take up a pending or blocked item", "").action((id, options) =>
    apply(id, options, { ...options, verb: "claim" }),
  );

  changeVerb(queue, "unclaim", "Put a claimed item back", "")
    .addOption(attemptOption())
    .action((id, options) => apply(id, options, { ...options, verb: "unclaim" }));

  changeVerb(queue, "done", "Finish an item, with nothing to follow", `--result '{"tests": "green"}'`)
    .option("--result <json>", "what came of it; - reads it from stdin")
    .addOption(attemptOption())
    .action(async (id, options) =>
      apply(id, options, { ...options, verb: "done", resultJson: await textFrom(options.result, undefined, "result") }),
    );

  changeVerb(queue, "block", "Set an item aside until something else happens", '--on human@host --note "Which region?"')
    .requiredOption("--on <blocker>", "an item's id, human@host, or external:TEXT")
    .addOption(attemptOption())
    .action((id, options) => apply(id, options, { ...options, verb: "block", blockedOn: options.on }));

  itemVerb(queue, "resolve", "Unblock an item, and wake its owner with your decision", [
    'rig queue resolve $ID --decision "Use eu-west"',
  ])
    .requiredOption("--decision <text>", "what the owner is told")
    .addOption(hostOption())
    .addOption(sourceOption())
    .action((id, options) => apply(id, options, { verb: "resolve", note: options.decision }));

  changeVerb(queue, "update", "Change an item's state, or add a note", '--state failed --note "The API is gone"')
    .option("--state <state>", ITEM_STATES.filter((state) => state !== "handed-off").join(", "))
    .option("--closure-reason <reason>", `needed for done: ${CLOSURE_REASONS.join(", ")}`)
    .option("--closure-target <text>", "what the reason refers to")
    .option("--blocked-on <blocker>", "an item's id, human@host, or external:TEXT")
    .option("--reopen", "open a closed item again")
    .addOption(attemptOption())
    .action((id, options) => apply(id, options, { ...options, verb: "update" }));
}

import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import { PRIORITIES, TIERS } from "../../../api/vocabulary.js";
import { visible } from "../../../base/visible.js";
import { createItem, handOffItem, type NewItem } from "../../core/queue.js";
import { noteNamesakes } from "../across-hosts.js";
import { textFrom } from "../input.js";
import { note, withProgress } from "../output.js";
import { commaList, hostOption, rig, sourceOption, verb } from "../verb.js";
import { attemptOption } from "./change.js";
import type { CreatedMany } from "./create-many.js";
import { describeItem, itemVerb, noteQueued, printItem, printQueue } from "./print.js";

const ERRORS_SHOWN = 20;

async function createFromFile(path: string, options: Partial<NewItem> & { json?: boolean }): Promise<void> {
  if (options.id !== undefined)
    throw new RigError(
      "invalid_argument",
      "--id names one item, and --from-file makes many.",
      'Give each line its own "id".',
    );
  const { createMany } = await import("./create-many.js");
  const result: CreatedMany = { total: 0, created: 0, failed: 0, ids: [], errors: [] };
  await withProgress(() => `Created ${result.created}`, createMany(path, options, result));
  for (const { line, message, hint } of result.errors.slice(0, ERRORS_SHOWN))
    note(visible(`${path}:${line}: ${message} ${hint}`));
  if (result.failed > ERRORS_SHOWN) note(`${result.failed - ERRORS_SHOWN} more lines failed; --json lists them all.`);
  if (result.failed > 0) process.exitCode = 1;
  printQueue(options, result, () => `Created ${result.created} of ${result.total} items.`);
}

export function registerCreate(queue: Command): void {
  verb(queue, "create", "Give a seat a piece of work, and nudge it", [
    'rig queue create --destination dev-main@shop --body "Fix the login" --priority urgent',
    "rig queue create --destination dev-main@shop --host build-1 --body-file task.md",
    "rig queue create --from-file items.jsonl",
  ])
    .option("--destination <seat>", "who is to do it")
    .option("--body <text>", "what to do; - reads it from stdin")
    .option("--body-file <path>", "read the body from a file")
    .option("--from-file <path>", "many items, as JSON Lines with destination, body, summary, priority, tags and id")
    .option("--summary <text>", "one line, for lists and the nudge")
    .option("--priority <priority>", `${PRIORITIES.join(", ")} (default: routine)`)
    .option("--tier <tier>", `sets a deadline from the claim: ${TIERS.join(", ")}`)
    .option("--tags <tags>", "separated by commas", commaList)
    .option("--id <id>", "your own id for the item, which makes a repeat harmless")
    .option("--task-id <id>", "the task that it is part of, for its worker's logs and state")
    .option("--expires-at <time>", "cancel it if it is still pending then, such as 2027-01-31T17:00Z")
    .option("--no-nudge", "send no message about it, to the seat or back")
    .addOption(hostOption("the linked host that the destination is on"))
    .addOption(sourceOption())
    .action(async (options) => {
      const { destination, fromFile } = options;
      const body = await textFrom(options.body, options.bodyFile, "body");
      if (fromFile !== undefined) return createFromFile(fromFile, { ...options, body });
      if (destination === undefined || body === undefined) {
        const missing = destination === undefined ? "--destination" : "--body or --body-file";
        throw new RigError("invalid_argument", `An item needs ${missing}.`, "See `rig queue create --help`.");
      }
      const { item, queued, namesakes } = await withProgress(
        "Creating",
        createItem(rig, { ...options, destination, body }),
      );
      noteNamesakes(item.destinationSession, namesakes);
      if (queued) noteQueued(item.host);
      printItem(options, item);
    });
}

export function registerHandoff(queue: Command): void {
  for (const [name, closes] of [
    ["handoff", "handed-off"],
    ["handoff-and-complete", "done"],
  ] as const) {
    itemVerb(queue, name, `Close an item as ${closes} and create its successor; both happen or neither`, [
      `rig queue ${name} $ID --to dev-qa@shop --note "Ready for review"`,
    ])
      .requiredOption("--to <seat>", "who gets the successor")
      .addOption(hostOption("the linked host that the seat is on"))
      .option("--body <text>", "the successor's body (default: the same); - reads it from stdin")
      .option("--body-file <path>", "read the body from a file")
      .option("--summary <text>", "the successor's summary (default: the same)")
      .option("--note <text>", "for the history")
      .addOption(attemptOption())
      .addOption(sourceOption())
      .action(async (id, options) => {
        const body = await textFrom(options.body, options.bodyFile, "body");
        const handing = handOffItem(rig, id, { ...options, body, complete: closes === "done" });
        const { closed, created, queued } = await withProgress("Handing off", handing);
        if (queued) noteQueued(created.host);
        printQueue(
          options,
          { closed, created },
          () => `${closed.qitemId} is ${closed.state}. Its successor:\n\n${describeItem(created)}`,
        );
      });
  }
}

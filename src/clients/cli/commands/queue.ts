import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import { queue } from "../../../api/verbs/queue.js";
import { visible } from "../../../base/visible.js";
import { addCommands, onCommand, withoutMandatoryFlags } from "../declared.js";
import { note, output, wantsJson, withProgress } from "../output.js";
import type { CreatedMany } from "../queue/create-many.js";
import type { NewItem } from "../queue/item-file.js";

const ERRORS_SHOWN = 20;
const FROM_FILE = "many items, as JSON Lines with destination, body, summary, priority, tags and id";

async function createFromFile(path: string, defaults: Partial<NewItem>, json: boolean): Promise<void> {
  if (defaults.id !== undefined) {
    const message = "--id names one item, and --from-file makes many.";
    throw new RigError("invalid_argument", message, 'Give each line its own "id".');
  }
  if (defaults.attach || defaults.branch) {
    const message = `${defaults.attach ? "--attach" : "--branch"} is for one item, and --from-file makes many.`;
    throw new RigError("invalid_argument", message, "Create each item that has files or commits by itself.");
  }
  const { createMany } = await import("../queue/create-many.js");
  const result: CreatedMany = { total: 0, created: 0, failed: 0, ids: [], errors: [] };
  await withProgress(() => `Created ${result.created}`, createMany(path, defaults, result));
  for (const { line, message, hint } of result.errors.slice(0, ERRORS_SHOWN))
    note(visible(`${path}:${line}: ${message} ${hint}`));
  if (result.failed > ERRORS_SHOWN) note(`${result.failed - ERRORS_SHOWN} more lines failed; --json lists them all.`);
  if (result.failed > 0) process.exitCode = 1;
  output({ json }, result, () => `Created ${result.created} of ${result.total} items.`);
}

export function register(program: Command): void {
  addCommands(program, { queue });
  onCommand(
    queue.create,
    (command) => withoutMandatoryFlags(command).option("--from-file <path>", FROM_FILE),
    async ({ given, perform, show }, flags) =>
      flags.fromFile === undefined ? show(await perform()) : createFromFile(flags.fromFile, given, wantsJson(flags)),
  );
}

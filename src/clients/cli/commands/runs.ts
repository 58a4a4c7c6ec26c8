import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { runs } from "../../../api/verbs/runs.js";
import { addCommands, noFlags, onCommand } from "../declared.js";
import { readText } from "../input.js";
import { warn } from "../output.js";
import { outcomeText, printCheck, printRun, runText, stepText, watchRun } from "../runs/print.js";
import { rig } from "../verb.js";

export function register(program: Command): void {
  addCommands(program, runs);

  onCommand(
    runs.start,
    (command) =>
      command
        .option("--workflow <file>", "the same as the argument")
        .option("--detach", "return once the run is stored")
        .option("--dry-run", "check everything, and run nothing"),
    async ({ given, perform }, flags) => {
      const file = given.file ?? flags.workflow;
      if (file === undefined || (given.file !== undefined && flags.workflow !== undefined)) {
        throw new RigError("invalid_argument", "Name one workflow file.", "For example: rig run triage.yaml");
      }
      const workflow =
        file === "-" ? { file: "stdin", text: await readText("-", "workflow", LIMITS.fileBytes) } : { file };
      if (flags.dryRun) return printCheck(flags, await runs.check.perform(rig, { ...given, ...workflow }));
      const { warnings, ...run } = await perform(workflow);
      warn(warnings);
      await watchRun(run, { ...flags, host: given.host });
    },
  );

  onCommand(runs.get, noFlags, async ({ given: { step: name }, perform }, flags) => {
    const run = await perform();
    const step = name === undefined ? undefined : run.steps[name];
    printRun(flags, run, () => (name !== undefined && step ? stepText(name, step) : runText(run)));
  });

  onCommand(
    runs.resume,
    (command) => command.option("--detach", "return once the run is going"),
    async ({ given, perform }, flags) => {
      const { warnings, ...run } = await perform();
      warn(warnings);
      await watchRun(run, { ...flags, host: given.host });
    },
  );

  onCommand(runs.cancel, noFlags, async ({ given, perform }, flags) => {
    const run = await perform();
    printRun(flags, run, () => outcomeText(run, given.host));
  });
}

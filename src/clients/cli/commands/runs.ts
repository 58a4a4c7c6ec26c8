import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { cancelRun, checkRun, getRun, listRuns, resumeRun, startRun } from "../../core/runs.js";
import { fromHosts, joinListings } from "../across-hosts.js";
import { jsonFlag, readText } from "../input.js";
import { age, output, paintState, table, warn, withProgress } from "../output.js";
import { checkText, duration, outcomeText, printRun, runText, stepText, watchRun } from "../runs/print.js";
import { allHostsOption, hostOption, rig, sourceOption, verb, wholeNumber } from "../verb.js";

const DEFAULT_LIMIT = 100;

function registerRun(program: Command): void {
  verb(program, "run", "Run a workflow file, and follow it to its end", [
    `rig run triage.yaml --input '{"ticket": 7}'`,
    "rig run triage.yaml --dry-run",
    "rig run nightly.yaml --detach --priority urgent",
  ])
    .argument("[file]", "the workflow file; - reads it from stdin")
    .option("--workflow <file>", "the same as the argument")
    .option("--input <json>", "its inputs as a JSON object; - reads it from stdin")
    .option("--priority <priority>", "routine, urgent or critical: who goes first when the node is full")
    .option("--detach", "return once the run is stored")
    .option("--dry-run", "check everything, and run nothing")
    .addOption(hostOption("run it on this linked host, from a file there"))
    .addOption(sourceOption())
    .action(async (argument, options) => {
      const file = argument ?? options.workflow;
      if (file === undefined || (argument !== undefined && options.workflow !== undefined)) {
        throw new RigError("invalid_argument", "Name one workflow file.", "For example: rig run triage.yaml");
      }
      const text = file === "-" ? await readText("-", "workflow", LIMITS.fileBytes) : undefined;
      const input = await jsonFlag("--input", options.input);
      const request = { file: file === "-" ? "stdin" : file, text, input, priority: options.priority };
      const via = { host: options.host, source: options.source };
      if (options.dryRun) {
        const check = await checkRun(rig, request, via);
        if (!options.json) warn(check.warnings);
        return printRun(options, { valid: true, ...check }, () => checkText(check));
      }
      const { warnings, ...run } = await startRun(rig, request, via);
      warn(warnings);
      await watchRun(run, options);
    });
}

function registerReaders(program: Command): void {
  verb(program, "list", "List runs, newest first", ["rig list", "rig list --status failed --limit 10"])
    .option("--limit <n>", "how many", wholeNumber, DEFAULT_LIMIT)
    .option("--status <status>", "running, waiting, succeeded, failed or canceled")
    .addOption(hostOption())
    .addOption(allHostsOption())
    .action(async (options) => {
      const runs = joinListings(
        await fromHosts(options, (host) => listRuns(rig, options, { host })),
        options.limit,
        (a, b) => b.started_at.localeCompare(a.started_at),
      );
      output(options, runs, () =>
        table(
          runs,
          [
            ["ID", (run) => run.id],
            ["STATUS", (run) => run.status, paintState],
            ["AGE", (run) => age(run.started_at)],
            ["TOOK", (run) => duration(run.duration_ms)],
            ["NAME", (run) => run.name],
          ],
          "There are no runs. Start one with `rig run FILE`.",
        ),
      );
    });

  verb(program, "get", "Show a run with its steps, or one step in full", ["rig get $RUN", "rig get $RUN --step fetch"])
    .argument("<id>", "the run's id")
    .option("--step <name>", "only this step")
    .addOption(hostOption())
    .action(async (id, options) => {
      const { step: name, host } = options;
      const run = await getRun(rig, id, { step: name, host });
      const step = name === undefined ? undefined : run.steps[name];
      printRun(options, run, () => (name !== undefined && step ? stepText(name, step) : runText(run)));
    });
}

function registerChanges(program: Command): void {
  verb(program, "resume", "Go on with a run, roll it back, or answer for a step", [
    "rig resume $RUN",
    "rig resume $RUN --from fetch",
    `rig resume $RUN --step score --output '{"points": 9}'`,
    "rig resume $RUN --step notify --skip",
  ])
    .argument("<id>", "the run's id")
    .option("--from <step>", "run this step and its descendants again")
    .option("--step <step>", "the step to answer for")
    .option("--output <json>", "with --step: its output; - reads it from stdin")
    .option("--skip", "with --step: go on without it")
    .option("--input <json>", "the run's input again, if it asks for a secret that was in it")
    .option("--detach", "return once the run is going")
    .addOption(hostOption())
    .action(async (id, options) => {
      const { from, step, skip, host } = options;
      const values = {
        output: await jsonFlag("--output", options.output),
        input: await jsonFlag("--input", options.input),
      };
      await watchRun(await resumeRun(rig, id, { from, step, skip, ...values }, { host }), options);
    });

  verb(program, "cancel", "End a run, with its processes and items", ["rig cancel $RUN"])
    .argument("<id>", "the run's id")
    .addOption(hostOption())
    .action(async (id, options) => {
      const run = await withProgress("Ending its processes", cancelRun(rig, id, { host: options.host }));
      printRun(options, run, () => outcomeText(run, options.host));
    });
}

export function register(program: Command): void {
  registerRun(program);
  registerReaders(program);
  registerChanges(program);
}

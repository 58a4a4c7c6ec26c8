import type { Command } from "@commander-js/extra-typings";
import { updateEnv } from "../../../api/fields.js";
import type { RigChange, SeatChange } from "../../../api/gen/rigmesh/v1/seats.js";
import type { Column } from "../../../api/printer.js";
import * as verbs from "../../../api/verbs/rigs.js";
import { visible } from "../../../base/visible.js";
import { addCommands } from "../declared.js";
import { fullName } from "../help.js";
import { output, paint, paintState, plural, table, warn, withProgress } from "../output.js";
import { downPipeline, restartAgent, rigNamed, upPipeline, validateRunFile } from "../pipeline/commands.js";
import { commaList, hostOption, rig, verb } from "../verb.js";

const CHANGE_COLUMNS: Column<SeatChange>[] = [
  ["SEAT", (seat) => seat.sessionName],
  ["RUNTIME", (seat) => seat.runtime],
  ["RESULT", (seat) => seat.outcome + (seat.detail ? `: ${seat.detail}` : ""), paintState],
];

function changeTable(seats: SeatChange[], ifNone: string): string {
  const hosts: Column<SeatChange>[] = seats.some(({ host }) => host) ? [["HOST", (seat) => seat.host]] : [];
  return table(seats, CHANGE_COLUMNS.toSpliced(1, 0, ...hosts), ifNone);
}

function describe({ name, status, seats, attachCommand, home }: RigChange, planned: boolean, host?: string): string {
  const heading = planned ? `Plan for ${name}; nothing was changed.` : `${paint("bold", name)}: ${paintState(status)}`;
  const where = host ? `On ${host}, attach` : "Attach";
  const attach = attachCommand && !planned ? [`${where} with \`rig attach ${name}\`, or: ${attachCommand}`] : [];
  return [heading, changeTable(seats, "It has no seats."), ...(home ? [`Its home is ${home}.`] : []), ...attach].join(
    "\n",
  );
}

function registerValidate(program: Command): void {
  for (const parent of [
    program,
    program
      .command("spec")
      .description("Work with rig files; `rig spec validate` is OpenRig's name for `rig validate`"),
  ]) {
    verb(parent, "validate", "Check a rig, pipeline or workflow file; lists every problem in it", [
      `${fullName(parent)} validate team.yaml`,
    ])
      .argument("[file]", "the file to check (default: rig.yaml or agents.yaml here)")
      .action(async (target, options) => {
        if (await validateRunFile(target, options)) return;
        const { warnings, ...result } = await verbs.validate.perform(rig, { target });
        const seats = plural(result.seatCount, "seat");
        const verdict = `${result.file} is valid: the rig ${result.name}, with ${seats}.`;
        const jobs = [
          ...result.schedules.map(
            ({ id, when, next }) =>
              `The schedule ${id} (${when}) is next due at ${next.map((time) => time.replace(/\.\d+/, "")).join(", ") || "no time"}.`,
          ),
          ...result.triggers.map((path) => `A trigger takes POST ${path}.`),
        ];
        output(options, { valid: true, ...result }, () => visible([...warnings, verdict, ...jobs].join("\n")));
      });
  }
}

/** These commands take a rig or a pipeline, so each stands for two verbs. */
export function register(program: Command): void {
  addCommands(program, verbs);
  registerValidate(program);

  verb(program, "up", "Start a rig or a pipeline; a running rig is brought in line with its file", [
    "rig up",
    "rig up team.yaml --cwd ~/src/shop",
    "rig up shop --plan",
    "rig up --all",
  ])
    .argument("[file-or-name]", "a file, a known rig or a starter (default: rig.yaml or agents.yaml here)")
    .option("--cwd <folder>", "run every seat in this folder")
    .option("--plan", "show what would be done, and do nothing")
    .option("--fresh", "start seats anew instead of restoring them")
    .option("-y, --yes", "remove seats that the file no longer has")
    .option("--all", "restore every rig that was up, as after a reboot")
    .option("--detach", "for a pipeline: return once it has started")
    .addOption(hostOption())
    .action(async (target, { host, ...options }) => {
      if (!host && !options.all && (await upPipeline(target, options))) return;
      const rigs = await withProgress("Starting seats", verbs.up.perform(rig, { ...options, target, host }));
      if (!options.json) warn(rigs.flatMap((change) => change.warnings));
      const text = (): string => rigs.map((change) => describe(change, options.plan === true, host)).join("\n\n");
      output(options, options.all ? rigs : rigs[0], () => text() || "No rig was up.");
      if (rigs.some(({ seats }) => seats.some((seat) => seat.outcome === "failed"))) process.exitCode = 1;
    });

  verb(program, "down", "Stop a rig or a pipeline; all that it started ends, and waiting work stays", [
    "rig down shop",
    "rig down shop --delete",
  ])
    .argument("[name]", "a rig, or a pipeline's file (default: the pipeline here)")
    .option("--delete", "forget the rig as well")
    .addOption(hostOption())
    .action(async (typed = "", { host, ...options }) => {
      if (!host && (await downPipeline(typed, options))) return;
      const name = (host ? undefined : await rigNamed(typed)) ?? typed;
      const result = await withProgress("Stopping seats", verbs.down.perform(rig, { ...options, name, host }));
      if (!options.json) warn(result.warnings);
      const next = result.deleted ? "The rig is deleted." : `\`rig up ${name}\` starts it again.`;
      output(options, result, () => `Stopped ${plural(result.stopped, "seat")} of ${name}. ${next}`);
    });

  verb(
    program,
    "restart",
    "Restart a seat, or rerun a pipeline from one agent; a seat starts as its file now describes it",
    ["rig restart dev-main@shop", "rig restart count --debug"],
  )
    .argument("[seat-or-agent]", "pod-member@rig, or an agent of the pipeline here (default: all its agents)")
    .option("--debug", "for an agent: pass it --debug and lift its timeout")
    .option("--detach", "for an agent: return once it has started")
    .option("--file <file>", "for an agent: its pipeline's file")
    .option("--update-env <names>", `for an agent: ${updateEnv.help}`, commaList)
    .option("--fresh", "start it anew instead of restoring it")
    .addOption(hostOption())
    .action(async (typed = "", options) => {
      if (await restartAgent(typed, options)) return;
      const change = await withProgress("Restarting", verbs.restart.perform(rig, { ...options, seat: typed }));
      output(options, change, () => changeTable([change], ""));
      if (change.outcome === "failed") process.exitCode = 1;
    });
}

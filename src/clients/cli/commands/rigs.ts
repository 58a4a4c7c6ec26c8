import type { Command } from "@commander-js/extra-typings";
import { withoutVariables } from "../../../api/environment.js";
import { RigError } from "../../../api/errors.js";
import type { RigChange, SeatChange } from "../../../api/gen/rigmesh/v1/seats.js";
import { SeatRpc } from "../../../api/services.js";
import { targetOf } from "../../../api/targets.js";
import { type Column, output, paint, paintState, table, warn, withProgress } from "../output.js";
import { downPipeline, restartAgent, rigNamed, upPipeline } from "../pipeline/commands.js";
import { hostOption, rig, verb } from "../verb.js";

/** Hundreds of seats on a small machine take minutes. */
const timeoutMs = 3_600_000;

const CHANGE_COLUMNS: Column<SeatChange>[] = [
  ["SEAT", (seat) => seat.sessionName],
  ["RUNTIME", (seat) => seat.runtime],
  ["RESULT", (seat) => seat.outcome + (seat.detail ? `: ${seat.detail}` : ""), paintState],
];

/** The caller's folder and environment mean nothing on another host, and never cross a link. */
function runEnvironment(host: string | undefined): { directory?: string; env?: Record<string, string> } {
  return host ? {} : { directory: process.cwd(), env: withoutVariables(process.env, []) };
}

function describe({ name, status, seats, attachCommand }: RigChange, planned: boolean, host?: string): string {
  const heading = planned ? `Plan for ${name}; nothing was changed.` : `${paint("bold", name)}: ${paintState(status)}`;
  const where = host ? `On ${host}, attach` : "Attach";
  const attach = attachCommand && !planned ? [`${where} with \`rig attach ${name}\`, or: ${attachCommand}`] : [];
  return [heading, table(seats, CHANGE_COLUMNS, "It has no seats."), ...attach].join("\n");
}

export function register(program: Command): void {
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
      if (options.all && (target || options.cwd)) {
        throw new RigError("invalid_argument", "--all takes neither a rig nor --cwd.", "Run `rig up --all` by itself.");
      }
      if (!host && !options.all && (await upPipeline(target, options))) return;
      const call = rig.call(SeatRpc.up, { ...options, target, ...runEnvironment(host) }, { host, timeoutMs });
      const { rigs } = await withProgress("Starting seats", call);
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
      const call = rig.call(SeatRpc.down, { ...options, name }, { host, timeoutMs });
      const result = await withProgress("Stopping seats", call);
      if (!options.json) warn(result.warnings);
      const next = result.deleted ? "The rig is deleted." : `\`rig up ${name}\` starts it again.`;
      output(
        options,
        result,
        () => `Stopped ${result.stopped} seat${result.stopped === 1 ? "" : "s"} of ${name}. ${next}`,
      );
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
    .option("--fresh", "start it anew instead of restoring it")
    .addOption(hostOption())
    .action(async (typed = "", options) => {
      if (await restartAgent(typed, options)) return;
      const target = targetOf(typed, options.host);
      const call = rig.call(
        SeatRpc.restart,
        { ...options, seat: target.seat, ...runEnvironment(target.host ?? target.suffix) },
        { target, timeoutMs },
      );
      const change = await withProgress("Restarting", call);
      output(options, change, () => table([change], CHANGE_COLUMNS, ""));
      if (change.outcome === "failed") process.exitCode = 1;
    });
}

// `up`, `down`, `restart`, `attach` and `validate` are shared with rigs. Each function here resolves to whether the
// command was meant for it, and has then done it.

import { runInfo } from "../../../api/client/runs.js";
import { RigError } from "../../../api/errors.js";
import type { FileIdentity, PipelineStatus } from "../../../api/gen/rigmesh/v1/pipelines.js";
import { PipelineRpc, SeatRpc } from "../../../api/services.js";
import { pipelines } from "../../../api/verbs/pipelines.js";
import { runs } from "../../../api/verbs/runs.js";
import { shellWords } from "../../../base/shell.js";
import { notFromStdin } from "../input.js";
import { note, output, print, toJson, warn, withProgress } from "../output.js";
import { followWithProgress, printCheck } from "../runs/print.js";
import { describeSeats } from "../seat-table.js";
import { join } from "../terminal.js";
import { rig } from "../verb.js";
import { type Format, printPreview, printStatus } from "./print.js";

type Flag = boolean | undefined;
type Watching = Format & { detach?: Flag; debug?: Flag };

function identify(target: string | undefined, preferPipeline: boolean): Promise<FileIdentity> {
  if (target === "-") throw notFromStdin();
  return rig.call(PipelineRpc.identify, { target, directory: process.cwd(), preferPipeline });
}

function noPipeline(target: string | undefined, otherwise: string): RigError {
  const message = target ? `${target} is not a pipeline.` : "There is no pipeline in this folder.";
  return new RigError("invalid_argument", message, `${otherwise} \`rig init\` writes an agents.yaml to start from.`);
}

function onTerminal({ json }: Format): boolean {
  return !json && process.stdin.isTTY && process.stdout.isTTY;
}

/** Attaches on a terminal, and otherwise follows the run to its end. Then it says how things stand. */
async function watch(file: string, started: PipelineStatus, options: Watching): Promise<void> {
  const { run, attachArgv, joined, warnings } = started;
  if (!options.json) warn(warnings);
  if (joined && !options.json) note("Joining the run in progress.");
  // A debugger waits for a person, who cannot reach it from here.
  if (!run || options.detach || (options.debug && !onTerminal(options))) return printStatus(options, started);
  const attached = onTerminal(options) && attachArgv.length > 0 && (await join(attachArgv)) === 0;
  if (!attached) await followWithProgress(runInfo(run), options);
  const status = await pipelines.status.perform(rig, { file });
  printStatus(options, { ...status, joined, warnings });
  if (status.run?.status !== "succeeded" && !(attached && status.run?.status === "running")) process.exitCode = 1;
}

async function check({ kind, file }: FileIdentity, options: Format, detail: "verdict" | "full"): Promise<boolean> {
  if (kind === "pipeline") printPreview(options, await pipelines.check.perform(rig, { file }), detail);
  if (kind !== "workflow") return kind === "pipeline";
  printCheck(options, await runs.check.perform(rig, { file }));
  return true;
}

export async function validateRunFile(target: string | undefined, options: Format): Promise<boolean> {
  return check(await identify(target, false), options, "verdict");
}

export async function dryRun(target: string | undefined, options: Format): Promise<void> {
  if (await check(await identify(target, true), options, "full")) return;
  throw noPipeline(target, "For a rig, use `rig up --plan`.");
}

export async function showStatus(target: string | undefined, options: Format): Promise<void> {
  const { kind, file } = await identify(target, true);
  if (kind === "pipeline") return printStatus(options, await pipelines.status.perform(rig, { file }));
  const name = kind === "rig" ? await rigNamed(target) : undefined;
  const { seats } = target && !name ? { seats: [] } : await rig.call(SeatRpc.listSeats, { rig: name });
  if (seats.length === 0) throw noPipeline(target, "`rig ps` shows rigs, and `rig list` shows runs.");
  output(options, seats, () => describeSeats(seats));
}

/** The rig that `target` is the name, the file or the folder of. */
export async function rigNamed(target = ""): Promise<string | undefined> {
  const { kind, file } = await identify(target, false);
  if (kind !== "rig") return undefined;
  if (!file) return target;
  return (await rig.call(SeatRpc.listRigs, {})).rigs.find((each) => each.file === file)?.name;
}

export async function upPipeline(
  target: string | undefined,
  options: Watching & { plan?: Flag; cwd?: string | undefined },
): Promise<boolean> {
  const found = await identify(target, false);
  const { kind, file } = found;
  if (kind === "workflow") {
    throw new RigError("invalid_argument", `${file} is a workflow.`, `Start it with \`rig run ${target ?? file}\`.`);
  }
  if (kind !== "pipeline") return false;
  if (options.cwd) throw new RigError("invalid_argument", "--cwd is for rigs.", "Agents run in their file's folder.");
  if (options.plan) return check(found, options, "full");
  await watch(file, await pipelines.up.perform(rig, { file }), options);
  return true;
}

export async function downPipeline(target: string, options: Format): Promise<boolean> {
  const { kind, file } = await identify(target, true);
  if (kind !== "pipeline" && (target || (await rigNamed()))) return false;
  if (kind !== "pipeline") throw noPipeline(target, "To stop a rig, name it.");
  printStatus(options, await withProgress("Stopping agents", pipelines.down.perform(rig, { file })));
  return true;
}

export async function restartAgent(
  name: string,
  options: Watching & { file?: string | undefined; host?: string | undefined; updateEnv?: string[] | undefined },
): Promise<boolean> {
  const forAgent = !name || options.debug || options.updateEnv || options.file !== undefined;
  const found = options.host || name.includes("@") ? undefined : await identify(options.file, true);
  if (found?.kind !== "pipeline") {
    if (!forAgent) return false;
    throw noPipeline(found ? options.file : name, "To restart a seat, give only its name, as pod-member@rig.");
  }
  const request = { file: found.file, agent: name || undefined, debug: options.debug, updateEnv: options.updateEnv };
  await watch(found.file, await pipelines.restart.perform(rig, request), options);
  return true;
}

/** The pipeline that `target` is the file of, or else the one here if `target` is one of its agents. */
async function panesOf(target: string): Promise<PipelineStatus | undefined> {
  const { kind, file } = await identify(target, true);
  if (kind === "pipeline") return pipelines.status.perform(rig, { file });
  if (!target) throw noPipeline(target, "To join a rig or a seat, name it.");
  const here = kind === "none" ? await identify("", true) : undefined;
  if (here?.kind !== "pipeline") return undefined;
  return pipelines.status.perform(rig, { file: here.file, agent: target });
}

export async function attachPipeline(target: string, options: Format): Promise<boolean> {
  const status = target.includes("@") ? undefined : await panesOf(target);
  if (!status) return false;
  const { attachArgv: argv } = status;
  const command = shellWords(argv);
  if (argv.length === 0) {
    throw new RigError("seat_not_running", "The pipeline has no panes.", "`rig status` says where its logs are.");
  }
  if (options.json) print(toJson({ sessionName: argv.at(-1)?.slice(1), command, argv }));
  else if (process.stdin.isTTY) process.exitCode = await join(argv);
  else throw new RigError("invalid_argument", "Attaching needs a terminal.", `Run this in one: ${command}`);
  return true;
}

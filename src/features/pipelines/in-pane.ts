import { once } from "node:events";
import { createReadStream, existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { type Environment, TERMINAL_VARIABLES, withoutVariables } from "../../api/environment.js";
import { MIB } from "../../api/limits.js";
import { stepFailure } from "../../api/runs.js";
import type { JsonObject } from "../../base/json.js";
import { endProcesses, LAUNCH_VARIABLE } from "../../platform/process/end-processes.js";
import { asText } from "../../platform/templates/pieces.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { Attempt, CallAction, Start } from "../runs/action.js";
import { endOrphans, environmentOf } from "../runs/actions/process.js";
import type { StepFiles } from "../runs/plan.js";
import { stepVariables } from "../runs/prepare.js";
import type { PipelineSessions } from "./sessions.js";
import { filesOf, prepareFiles, readOutput } from "./workspace.js";

export interface Launch {
  config: JsonObject;
  files: StepFiles;
  launchId: string;
  debug: boolean;
  stepVariables: Environment;
}

/** A kind of agent that is one program in a pane. */
export interface PaneProgram {
  /** `env` is added to the run's environment. */
  command(launch: Launch): { argv: [string, ...string[]]; env: Environment };
  /** Ends what the program started outside its own tree of processes. */
  cleanUp?(attempt: Attempt): Promise<void>;
}

const TAIL_CHARACTERS = 1000;

export function listOf(value: unknown): string[] {
  return Array.isArray(value) ? value.map(asText) : [];
}

/** What an agent is told, with `files` as it sees them. */
export function agentVariables(config: JsonObject, { workspace, input, output, memory }: StepFiles): Environment {
  return {
    ...environmentOf(config.log_level ? { LOG_LEVEL: asText(config.log_level) } : {}, config.env),
    WORKSPACE_DIR: workspace,
    INPUT_FILE: input,
    OUTPUT_FILE: output,
    ...(memory && { MEMORY_DIR: memory }),
  };
}

function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

/** The end of what this attempt printed. The pane's label is where in the log it began. */
async function printedBy({ row }: Pane, log: string): Promise<string> {
  if (!existsSync(log)) return "";
  const start = Math.max(Number(row.label), sizeOf(log) - MIB / 2);
  return (await text(createReadStream(log, { start }))).trim();
}

/** A result that is already there counts, even if the timeout passed while the node was away. */
async function follow(sessions: PipelineSessions, attempt: Attempt, pane: Pane): Promise<unknown> {
  const { launchId, signal, step } = attempt;
  const { log } = filesOf(step);
  let printed: string;
  let exitCode = sessions.exitCodeOf(pane);
  try {
    // A pane can be known to be dead before it is known how it died.
    while (exitCode === undefined && !pane.gone && pane.row.signal === undefined) {
      await once(pane, "change", { signal });
      exitCode = sessions.exitCodeOf(pane);
    }
  } catch (error) {
    exitCode = sessions.exitCodeOf(pane);
    if (exitCode === undefined) throw error;
  } finally {
    if (exitCode !== 0) await endProcesses([{ launchId, pid: pane.alive ? pane.row.pid : undefined }]);
    printed = await printedBy(pane, log);
    if (printed) attempt.log("info", printed);
  }
  if (exitCode === 0) return readOutput(attempt);
  const ending = exitCode === undefined ? pane.ending : `exited with status ${exitCode}`;
  throw stepFailure(
    `The agent ${ending}${printed ? `: ${printed.slice(-TAIL_CHARACTERS)}` : "."}`,
    `See ${log}. \`rig restart ${step.name}\` runs it again, and \`--debug\` gives it a debugger.`,
  );
}

/** The action for agents that run as `program`. They go on without the node, and the next one finds their panes. */
export function inPane(sessions: PipelineSessions, program: PaneProgram): CallAction {
  async function join(attempt: Attempt, result: (pane: Pane) => Promise<unknown>): Promise<unknown> {
    const { launchId, run, signal } = attempt;
    try {
      const panes = await sessions
        .whenResponsive(() => sessions.panes(run.plan.file), signal)
        .catch(async (error) => {
          await endProcesses([{ launchId }]);
          throw error;
        });
      const pane = panes.find(({ row }) => row.launchId === launchId);
      return await (pane ? result(pane) : endOrphans(attempt));
    } finally {
      await program.cleanUp?.(attempt);
    }
  }

  async function run(call: Start & Attempt): Promise<unknown> {
    const { config, launchId, debug, secrets, step } = call;
    const { plan } = call.run;
    const files = prepareFiles(call);
    const own = stepVariables(call.run.id, step.name, call.key);
    const { argv, env } = program.command({ config, files, launchId, debug, stepVariables: own });
    const whole = { ...withoutVariables(call.env, TERMINAL_VARIABLES), ...env, [LAUNCH_VARIABLE]: launchId };
    const order = { launchId, argv, cwd: dirname(plan.file), env: whole, log: files.log, secrets };
    const beside = { ...call.env, WORKSPACE_DIR: files.workspace };
    const logStart = String(sizeOf(files.log));
    await sessions.whenResponsive(() => sessions.launch(plan, step.name, beside, order, logStart), call.signal);
    return join(call, (pane) => follow(sessions, call, pane));
  }

  function recover(attempt: Attempt): Promise<unknown> {
    return join(attempt, async (pane) => {
      // The run may have lost them with its values.
      attempt.hide(await sessions.whenResponsive(() => sessions.secretsOf(pane), attempt.signal));
      return follow(sessions, attempt, pane);
    });
  }

  function release({ run, step, launchId }: Attempt): Promise<void> {
    return sessions.forget(run.plan.file, step.name, launchId);
  }

  return { takesInput: true, outlivesNode: true, run, recover, release };
}

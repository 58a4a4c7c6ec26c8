import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { desc, eq } from "drizzle-orm";
import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import type {
  AgentStatus,
  FileIdentity,
  IdentifyRequest,
  PipelinePreview,
  PipelineRequest,
  PipelineStatus,
} from "../../api/gen/rigmesh/v1/pipelines.js";
import type { Address } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { indexBy } from "../../base/collections.js";
import { KeyedMutex } from "../../base/mutex.js";
import { didYouMean } from "../../base/nearest.js";
import { DataFile } from "../../platform/files/data-file.js";
import { readSource } from "../../platform/files/source.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Pane } from "../../platform/tmux/pane.js";
import type { TmuxServer } from "../../platform/tmux/server.js";
import { isActive } from "../runs/active-runs.js";
import { cancelRun } from "../runs/cancel.js";
import { compileFor } from "../runs/compilation.js";
import type { Engine } from "../runs/engine.js";
import type { Plan, PlanStep } from "../runs/plan.js";
import { summarize } from "../runs/read.js";
import { resumeRun } from "../runs/resume.js";
import { runStarter } from "../runs/start.js";
import { pipelines, RUN_HEAD, type RunHead, runs, type StepRow, stepId, steps, stepsOf } from "../runs/tables.js";
import { compilePipeline, digestOf, versionOf } from "./compile.js";
import { httpAgent } from "./http.js";
import { inPane } from "./in-pane.js";
import { filesAt, kindOf } from "./kind.js";
import { preview } from "./preview.js";
import { PANE_PROGRAMS } from "./programs.js";
import { PIPELINE_SCHEMA } from "./schema.js";
import { PipelineSessions } from "./sessions.js";
import { filesOf, noOutput, openWorkspace, realPath } from "./workspace.js";

function agentStatus(step: PlanStep, row: StepRow | undefined, pane: Pane | undefined, now: number): AgentStatus {
  const { log, output } = filesOf(step);
  const { status = "pending", attempts = 0, startedAt, finishedAt, launchId, error, size } = row ?? {};
  const wroteNothing = status === "succeeded" && size === "null".length && !existsSync(output);
  return {
    name: step.name,
    type: step.action,
    state: status,
    pid: pane?.alive && pane.row.launchId === launchId ? pane.row.pid : undefined,
    attempts,
    startedAt: isoTime(startedAt),
    durationMs: startedAt ? Math.max((finishedAt ?? now) - startedAt, 0) : undefined,
    log,
    outputFile: output,
    pane: pane?.row.id,
    error: error?.message,
    warning: wroteNothing ? noOutput(step) : undefined,
  };
}

function edited({ file, settings }: Plan): string[] {
  if (versionOf(readSource(file).text) === settings.version) return [];
  return [`${file} has changed, and this run keeps it as it was. \`rig down\` and \`rig up\` start a new one.`];
}

/** The pipelines of this host. Each file has one run at a time, and its commands take turns. */
export class Pipelines {
  readonly #sessions: PipelineSessions;
  readonly #locks = new KeyedMutex();
  readonly #start: ReturnType<typeof runStarter>;

  /** Adds the agents' actions, so it must be made before the engine starts. */
  constructor(
    private readonly engine: Engine,
    tmux: TmuxServer,
    private readonly home: string,
  ) {
    this.#sessions = new PipelineSessions(tmux, home);
    this.#start = runStarter(engine);
    engine.actions.set("http", httpAgent);
    for (const [type, program] of PANE_PROGRAMS)
      engine.actions.set(type, { ...inPane(this.#sessions, program), readsEnvironment: true });
  }

  /** The file that a command means, if any. A pipeline that has run is known even once its file has gone. */
  async identify({ target, directory, preferPipeline }: IdentifyRequest): Promise<FileIdentity> {
    const path = resolve(directory, target);
    const found = filesAt(path).map((file) => ({ kind: kindOf(file), file }));
    const [first] = found;
    const meant = preferPipeline ? found.find(({ kind }) => kind === "pipeline") : first;
    if (meant) return meant.kind === "pipeline" ? { ...meant, file: realPath(meant.file) } : meant;
    const known = await this.engine.store.db.select().from(pipelines).orderBy(desc(pipelines.run));
    const real = realPath(path);
    const last = known.find(({ file }) => file === real || dirname(file) === real);
    return last ? { kind: "pipeline", file: last.file } : (first ?? { kind: "none", file: path });
  }

  async check(request: PipelineRequest): Promise<PipelinePreview> {
    const { runEnvironment, ...compiled } = await this.#open(request, true);
    const { masker } = runEnvironment;
    return masker.value({ ...preview(compiled, (text) => masker.text(text)), warnings: compiled.warnings });
  }

  /** Starts a run, or joins the one in progress. */
  up(request: PipelineRequest, startedBy: Address): Promise<PipelineStatus> {
    const { id, file } = request;
    return this.#locks.run(file, async () => {
      const last = await this.#latest(file);
      if (last && (isActive(last) || last.id === id)) {
        return { ...(await this.#describe(last)), joined: last.id !== id, warnings: edited(last.plan) };
      }
      const { plan, workspace, cleanup, runEnvironment, warnings } = await this.#open(request, false);
      await this.#sessions.close(file);
      openWorkspace(workspace, plan.steps, runEnvironment.env, cleanup);
      await this.#arrange(plan, runEnvironment.env);
      const alongside = (tx: Transaction): void => {
        tx.delete(pipelines, digestOf(file));
        tx.insert(pipelines, { id: digestOf(file), file, run: id });
      };
      const row = await this.#start({
        id,
        plan,
        inputs: {},
        priority: "routine",
        startedBy,
        runEnvironment,
        alongside,
      });
      return { ...(await this.#describe(row)), warnings };
    });
  }

  /** With an `agent`, its pane is also brought to the front. */
  async status({ file, agent }: PipelineRequest): Promise<PipelineStatus> {
    return this.#describe(await this.#require(file, agent), agent);
  }

  /** Runs one agent and its descendants again, or all of them. */
  restart({ file, agent, debug, env, updateEnv }: PipelineRequest): Promise<PipelineStatus> {
    return this.#locks.run(file, async () => {
      const last = await this.#require(file, agent);
      const { id, plan } = last;
      const from = agent === undefined ? plan.steps.map(({ name }) => name) : [agent];
      const { row, environment, warnings } = await resumeRun(this.engine, { id, from, debug, env, updateEnv });
      await this.#arrange(plan, environment.env);
      return { ...(await this.#describe(row, agent)), warnings: [...edited(last.plan), ...warnings] };
    });
  }

  /** Does `work` on a run, unless that is a pipeline's whose panes and files have passed to a newer one. */
  async unlessReplaced<T>(id: string, work: () => Promise<T>): Promise<T> {
    const [run] = await this.engine.store.db.select({ plan: runs.plan }).from(runs).where(eq(runs.id, id));
    if (run?.plan.format !== "pipeline") return work();
    const { file } = run.plan;
    return this.#locks.run(file, async () => {
      const last = await this.#latest(file);
      if (!last || last.id === id) return work();
      const message = `${file} has a newer run, ${last.id}, which now has its panes and files.`;
      throw new RigError("invalid_transition", message, "Go on with that one: `rig status`, `rig restart NAME`.");
    });
  }

  down({ file }: PipelineRequest): Promise<PipelineStatus> {
    return this.#locks.run(file, async () => {
      const last = await this.#latest(file);
      if (last && isActive(last)) {
        await cancelRun(this.engine, last.id).catch((error) => {
          // It has just ended by itself.
          if (RigError.from(error).code !== "invalid_transition") throw error;
        });
      }
      await this.#sessions.close(file);
      const row = await this.#latest(file);
      return row ? this.#describe(row) : { run: undefined, agents: [], attachArgv: [], joined: false, warnings: [] };
    });
  }

  #arrange(plan: Plan, env: Environment): Promise<unknown> {
    return this.#sessions.arrange(plan, { ...env, WORKSPACE_DIR: plan.steps[0]?.files?.workspace ?? "" });
  }

  #open(request: PipelineRequest, dryRun: boolean) {
    const file = new DataFile(request.file, PIPELINE_SCHEMA);
    return compileFor(request, file, (compilation) =>
      compilePipeline(file, { ...compilation, home: this.home, dryRun }),
    );
  }

  async #latest(file: string): Promise<RunHead | undefined> {
    const [found] = await this.engine.store.db
      .select(RUN_HEAD)
      .from(pipelines)
      .innerJoin(runs, eq(runs.id, pipelines.run))
      .where(eq(pipelines.id, digestOf(file)));
    return found;
  }

  async #require(file: string, agent: string | undefined): Promise<RunHead> {
    const last = await this.#latest(file);
    if (!last) throw new RigError("run_not_found", `${file} has not been started.`, "Start it with `rig up`.");
    const names = last.plan.steps.map(({ name }) => name);
    if (agent === undefined || names.includes(agent)) return last;
    const hint = didYouMean(agent, names, "`rig status` lists its agents.");
    throw new RigError("step_not_found", `The pipeline has no agent ${JSON.stringify(agent)}.`, hint);
  }

  async #describe(run: RunHead, focus?: string): Promise<PipelineStatus> {
    const { id, plan } = run;
    const [stored, panes] = await Promise.all([
      this.engine.store.db.select().from(steps).where(stepsOf(id)),
      this.#sessions.panes(plan.file),
    ]);
    const now = this.engine.store.clock.now();
    const rows = indexBy(stored, (row) => row.id);
    const paneOf = (agent: string): Pane | undefined => this.#sessions.paneOf(panes, plan.file, agent);
    return {
      run: summarize(run, now),
      agents: plan.steps.map((step) => agentStatus(step, rows.get(stepId(id, step.name)), paneOf(step.name), now)),
      attachArgv: await this.#sessions.attachArgv(panes, focus === undefined ? undefined : paneOf(focus)),
      joined: false,
      warnings: [],
    };
  }
}

import { oneOf, RigError } from "../../api/errors.js";
import type { ResumeRunRequest } from "../../api/gen/rigmesh/v1/runs.js";
import { mintRunId } from "../../api/ids.js";
import { checkId } from "../../api/names.js";
import { RunRpc } from "../../api/services.js";
import { PRIORITIES } from "../../api/vocabulary.js";
import { stringifyJson } from "../../base/json.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { pageThrough } from "../../platform/store/paging.js";
import { cancelRun } from "./cancel.js";
import type { Engine } from "./engine.js";
import { describeStep, newestRuns, readRun, summarize } from "./read.js";
import { type ResumeOptions, resumeRun } from "./resume.js";
import { runStarter } from "./start.js";
import { parseGiven, workflowOpener } from "./workflow/open.js";

function resumeOptionsOf(request: ResumeRunRequest): ResumeOptions {
  const { id, from, debug, step, outputJson, skip, env, updateEnv, inputJson } = request;
  const answers = Number(outputJson !== undefined) + Number(skip);
  if (answers !== Number(step !== undefined) || (step !== undefined && from !== undefined)) {
    const hint = "Give --from STEP, or else --step STEP with either --output JSON or --skip.";
    throw new RigError("invalid_argument", "These options do not go together.", hint);
  }
  const output = outputJson === undefined ? undefined : parseGiven("output", outputJson);
  return {
    id: checkId(id),
    from: from === undefined ? [] : [from],
    debug,
    answer: step === undefined ? undefined : { step, output },
    env,
    updateEnv,
    input: inputJson === undefined ? undefined : stringifyJson(parseGiven("input", inputJson)),
  };
}

/** Runs `resume`, or refuses if a newer run has taken this one's place. */
type ResumeGuard = <T>(run: string, resume: () => Promise<T>) => Promise<T>;

export function runRoutes(engine: Engine, unlessReplaced: ResumeGuard): Route[] {
  const { store } = engine;
  const open = workflowOpener(engine.actions);
  const start = runStarter(engine);
  return [
    route(RunRpc.start, async (request, { caller: { seat, host } }) => {
      const id = checkId(request.id || mintRunId());
      const priority = oneOf("priority", request.priority ?? "routine", PRIORITIES);
      const { warnings, ...workflow } = await open({ ...request, id }, false);
      return summarize(
        await start({ id, priority, startedBy: { seat, host }, ...workflow }),
        store.clock.now(),
        warnings,
      );
    }),
    route(RunRpc.check, async (request) => {
      oneOf("priority", request.priority ?? "routine", PRIORITIES);
      const { plan, runEnvironment, warnings } = await open(request, true);
      const steps = plan.steps.map((step) =>
        describeStep({ ...step, config: runEnvironment.masker.value(step.config) }),
      );
      return { name: plan.name, file: plan.file, steps, warnings };
    }),
    route(RunRpc.list, (request) => pageThrough([newestRuns(store, request.status)], request)),
    route(RunRpc.get, (request) => readRun(store, request)),
    route(RunRpc.resume, async (request, { caller }) => {
      const options = { seen: caller.seen, ...resumeOptionsOf(request) };
      const { row, warnings } = await unlessReplaced(options.id, () => resumeRun(engine, options));
      return summarize(row, store.clock.now(), warnings);
    }),
    route(RunRpc.cancel, async ({ id }, { caller }) =>
      summarize(await cancelRun(engine, checkId(id), caller), store.clock.now()),
    ),
  ];
}

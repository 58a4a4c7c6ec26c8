import { stringifyJson } from "../../base/json.js";
import { fromHosts } from "../client/hosts.js";
import { type CallOptions, type NodeClient, unlessRemote } from "../client/node-client.js";
import { collectPages, joinListings } from "../client/pages.js";
import { followRun, getRun, type RunCheck, type RunReport, runInfo } from "../client/runs.js";
import { JsonText, parseStored } from "../data.js";
import { callerEnvironment } from "../environment.js";
import { oneOf, RigError, refusalOnly } from "../errors.js";
import {
  allHosts,
  choice,
  directory,
  flag,
  host,
  json,
  limit,
  no,
  onHost,
  required,
  seconds,
  source,
  text,
  updateEnv,
  withDefault,
} from "../fields.js";
import type { StartRunRequest } from "../gen/rigmesh/v1/runs.js";
import { mintRunId } from "../ids.js";
import { LIMITS, MIB } from "../limits.js";
import { RunRpc } from "../services.js";
import { type Input, verb } from "../verb.js";
import { PRIORITIES } from "../vocabulary.js";
import { FOR_OPERATORS, NEEDS_FILES, ownId, TOOL_WAIT_SECONDS } from "./common.js";

const IN_RIG_RUN = no("rig_run does this.");
const limitBytes = LIMITS.outputBytes;
const id = required(text("the run's id"));

const newRun = {
  file: required(text("the workflow file; - reads it from stdin", { cli: "[file]" })),
  text: text("the file's text, in place of what is at that path", { cli: no("The file `-` is read from stdin.") }),
  input: json("input", "its inputs as a JSON object", { type: "object", limitBytes, tool: "" }),
  priority: choice(PRIORITIES, "routine, urgent or critical: who goes first when the node is full", { tool: "" }),
  id: ownId("run"),
  directory,
  host: onHost("run it on this linked host, from a file there"),
  source,
};

function startRequest(run: Input<typeof newRun>, client: NodeClient, { host }: CallOptions): Partial<StartRunRequest> {
  const { id = mintRunId(), file, text, input, priority, directory } = run;
  const local = unlessRemote(host, callerEnvironment(client.env), directory);
  return { id, file, source: text, inputJson: input, priority, ...local };
}

/** Resolves once the run is stored. */
const start = verb({
  rpc: RunRpc.start,
  access: "manage",
  effect: "runs",
  summary: "Run a workflow file, and follow it to its end",
  input: newRun,
  run: async (input, { call, client, options }) => {
    const run = await call(startRequest(input, client, options));
    return { warnings: run.warnings, ...runInfo(run) };
  },
  tool: IN_RIG_RUN,
  command: {
    words: "run",
    examples: [
      `rig run triage.yaml --input '{"ticket": 7}'`,
      "rig run triage.yaml --dry-run",
      "rig run nightly.yaml --detach --priority urgent",
    ],
  },
  page: NEEDS_FILES,
});

const check = verb({
  rpc: RunRpc.check,
  access: "manage",
  effect: "reads",
  summary: "Make every check that a start makes; the input is checked only if it is given",
  input: newRun,
  run: async (input, { call, client, options }): Promise<RunCheck> => {
    const { steps, ...preview } = await call(startRequest(input, client, options));
    return {
      ...preview,
      steps: steps.map(({ name, action, dependsOn, configJson }) => ({
        name,
        action,
        depends_on: dependsOn,
        config: parseStored(configJson),
      })),
    };
  },
  tool: IN_RIG_RUN,
  command: { words: "run" },
});

const list = verb({
  rpc: RunRpc.list,
  access: "peer",
  effect: "reads",
  summary: "List runs, newest first",
  input: {
    limit: withDefault(100, limit()),
    status: text("running, waiting, succeeded, failed or canceled", { cli: "--status <status>" }),
    host,
    allHosts,
  },
  run: async ({ limit, status, allHosts }, { call, client, options }) => {
    const listings = await fromHosts(client, allHosts, options, (via) =>
      collectPages(limit, (page) => call({ status, ...page }, via)),
    );
    const { entries, more } = joinListings(listings, limit, (a, b) => b.startedAt.localeCompare(a.startedAt));
    return { entries: entries.map(runInfo), more };
  },
  tool: no("An agent follows the runs that it started, by their ids."),
  command: {
    words: "list",
    examples: ["rig list", "rig list --status failed --limit 10"],
    text: ({ entries }, { table, paintState, age, duration }) =>
      table(
        entries,
        [
          ["ID", (run) => run.id],
          ["STATUS", (run) => run.status, paintState],
          ["AGE", (run) => age(run.started_at)],
          ["TOOK", (run) => duration(run.duration_ms)],
          ["NAME", (run) => run.name],
        ],
        "There are no runs. Start one with `rig run FILE`.",
      ),
  },
});

const get = verb({
  rpc: RunRpc.get,
  access: "peer",
  effect: "reads",
  summary: "Show a run with its steps, or one step in full",
  input: { id, step: text("only this step", { cli: "--step <name>" }), host },
  args: ["id"],
  run: ({ id, step }, { client, options }) => getRun(client, id, { step, ...options }),
  tool: IN_RIG_RUN,
  command: { words: "get", examples: ["rig get $RUN", "rig get $RUN --step fetch"] },
});

const resume = verb({
  rpc: RunRpc.resume,
  access: "manage",
  effect: "runs",
  summary: "Go on with a run, roll it back, or answer for a step",
  input: {
    id,
    from: text("run this step and its descendants again", { cli: "--from <step>" }),
    debug: flag("with `from`: no timeout, and a debugger", { cli: no("It is `rig restart --debug`.") }),
    step: text("the step to answer for", { cli: "--step <step>" }),
    output: json("output", "with --step: its output", { limitBytes }),
    skip: flag("with --step: go on without it"),
    input: json("input", "the run's input again, if it asks for a secret that was in it", { limitBytes }),
    updateEnv,
    host,
  },
  args: ["id"],
  run: async (given, { call, client, options }) => {
    const env = options.host ? {} : callerEnvironment(client.env);
    const run = await call({ env, outputJson: given.output, inputJson: given.input, ...given });
    return { ...runInfo(run), warnings: run.warnings };
  },
  tool: FOR_OPERATORS,
  command: {
    words: "resume",
    examples: [
      "rig resume $RUN",
      "rig resume $RUN --from fetch",
      "rig resume $RUN --update-env API_KEY",
      `rig resume $RUN --step score --output '{"points": 9}'`,
      "rig resume $RUN --step notify --skip",
    ],
  },
  page: true,
});

/** Resolves once the run's processes have ended. */
const cancel = verb({
  rpc: RunRpc.cancel,
  access: "manage",
  effect: "runs",
  summary: "End a run, with its processes and items",
  input: { id, host },
  args: ["id"],
  run: async (input, { call }) => runInfo(await call(input)),
  tool: FOR_OPERATORS,
  command: { words: "cancel", examples: ["rig cancel $RUN"], progress: "Ending its processes" },
  page: true,
});

function brief({ id, name, status, outputs, error, hint, duration_ms }: RunReport): object {
  const answer = { id, name, status, outputs, error, hint, duration_ms };
  if (status === "running") return { ...answer, hint: "Call rig_run with this id to wait for its end." };
  if (stringifyJson(outputs).length <= MIB) return answer;
  return { ...answer, outputs: null, hint: `The outputs are over 1 MiB. Save them with \`rig get ${id} --json\`.` };
}

/** Start, check and get as one tool, which costs an agent a third of their descriptions. */
const runTool = verb({
  rpc: RunRpc.start,
  access: "manage",
  effect: "runs",
  summary: "Start a run or pick one up, and wait a while for its end",
  input: {
    file: text("A path on the host that runs it"),
    input: newRun.input,
    priority: newRun.priority,
    dryRun: flag(""),
    id: text(""),
    waitSeconds: withDefault(45, seconds("", { tool: { max: TOOL_WAIT_SECONDS } })),
    host,
  },
  run: async ({ file, input, priority, dryRun, id, waitSeconds }, { client, options }): Promise<object> => {
    const given = input === undefined ? undefined : new JsonText(input);
    const request =
      file === undefined || id !== undefined
        ? undefined
        : {
            file,
            input: given,
            priority: priority === undefined ? undefined : oneOf("priority", priority, PRIORITIES),
          };
    if (!request && (id === undefined || (file ?? input ?? priority ?? dryRun) !== undefined)) {
      const hint = "Give `file` to start a run, or `id` alone to wait for one.";
      throw new RigError("invalid_argument", "These arguments do not name one run.", hint);
    }
    const via = { host: options.host };
    if (request && dryRun) return { valid: true, ...(await check.perform(client, request, via)) };
    const look = (runId: string): Promise<RunReport> => getRun(client, runId, { ...via, withoutSteps: true });
    const run = request ? await start.perform(client, request, via) : await look(id ?? "");
    if (run.status === "running" && waitSeconds > 0) {
      const waited = new AbortController();
      const timer = setTimeout(() => waited.abort(), waitSeconds * 1000);
      const signal = AbortSignal.any([waited.signal, options.signal ?? waited.signal]);
      // The run goes on whatever ends the wait, and the agent needs its id.
      await followRun(client, run, { ...via, signal }).catch(refusalOnly);
      clearTimeout(timer);
    }
    return brief(await look(run.id));
  },
  tool: {
    name: "run",
    description: "Run a workflow file and give its outputs. If it outlasts the wait, call again with only its id.",
  },
  command: no("It is `rig run`."),
  library: no("It is `runs.run`."),
  page: NEEDS_FILES,
});

export const runs = { start, check, list, get, resume, cancel, runTool };

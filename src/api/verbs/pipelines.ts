import { resolve } from "node:path";
import type { NodeClient } from "../client/node-client.js";
import { callerEnvironment } from "../environment.js";
import { directory, flag, no, required, text, updateEnv } from "../fields.js";
import type { PipelineRequest } from "../gen/rigmesh/v1/pipelines.js";
import { mintRunId } from "../ids.js";
import { PipelineRpc } from "../services.js";
import { type Input, verb } from "../verb.js";
import { FOR_OPERATORS, NEEDS_FILES } from "./common.js";

const input = { file: required(text("the pipeline's file")), directory };
const common = { access: "local", args: ["file"], input, tool: FOR_OPERATORS } as const;
/** Ending agents that ignore signals, or containers, takes a while. */
const changes = { ...common, effect: "runs", timeoutMs: 120_000, page: NEEDS_FILES } as const;

function request({ file, directory }: Input<typeof input>, client: NodeClient): Partial<PipelineRequest> {
  const folder = directory ?? process.cwd();
  return { file: resolve(folder, file), directory: folder, env: callerEnvironment(client.env) };
}

export const pipelines = {
  check: verb({
    ...common,
    rpc: PipelineRpc.check,
    effect: "reads",
    summary: "Show what a pipeline would do",
    run: (input, { call, client }) => call(request(input, client)),
    command: { words: "dry-run" },
  }),

  up: verb({
    ...changes,
    rpc: PipelineRpc.up,
    summary: "Start a pipeline's run, or join the one in progress",
    run: (input, { call, client }) => call({ id: mintRunId(), ...request(input, client) }),
    command: { words: "up" },
  }),

  status: verb({
    ...common,
    rpc: PipelineRpc.status,
    effect: "reads",
    summary: "Show each agent of a pipeline",
    input: { ...input, agent: text("whose pane to bring to the front", { cli: no("It is `rig attach AGENT`.") }) },
    run: (input, { call, client }) => call({ agent: input.agent, ...request(input, client) }),
    command: { words: "status" },
  }),

  restart: verb({
    ...changes,
    rpc: PipelineRpc.restart,
    summary: "Run a pipeline again, from one agent or from the start",
    input: {
      ...input,
      agent: text("the agent", { cli: "[agent]" }),
      debug: flag("pass it --debug and lift its timeout"),
      updateEnv,
    },
    run: (input, { call, client }) => call({ ...input, ...request(input, client) }),
    command: { words: "restart" },
  }),

  down: verb({
    ...changes,
    rpc: PipelineRpc.down,
    summary: "End a pipeline's agents and their panes",
    run: (input, { call, client }) => call(request(input, client)),
    command: { words: "down" },
  }),
};

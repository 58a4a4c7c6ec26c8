import type { AGENT_CLIS } from "../../../api/agent-clis.js";
import type { RuntimeName } from "../spec/plan.js";
import { command } from "./command.js";
import type { Runtime } from "./runtime.js";
import { stub } from "./stub/runtime.js";
import { terminal } from "./terminal.js";
import { worker } from "./worker/runtime.js";

export type Runtimes = Record<RuntimeName, Runtime>;

/** The real agents are a feature above this one, so the node hands their runtimes in. */
export type AgentRuntimes = Pick<Runtimes, keyof typeof AGENT_CLIS>;

export function allRuntimes(agents: AgentRuntimes): Runtimes {
  return { stub, terminal, command, worker, ...agents };
}

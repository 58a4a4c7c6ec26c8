import type { AgentRuntimes } from "../seats/runtimes/registry.js";
import { claudeCode } from "./claude/runtime.js";
import { codex } from "./codex/runtime.js";
import { pi } from "./pi/runtime.js";

export const agentRuntimes: AgentRuntimes = { "claude-code": claudeCode, codex, pi };

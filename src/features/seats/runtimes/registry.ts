import { claudeCode } from "../../agents/claude/runtime.js";
import { codex } from "../../agents/codex/runtime.js";
import { pi } from "../../agents/pi/runtime.js";
import type { RuntimeName, SeatPlan } from "../spec/plan.js";
import { command } from "./command.js";
import type { Runtime } from "./runtime.js";
import { stub } from "./stub/runtime.js";
import { terminal } from "./terminal.js";
import { worker } from "./worker/runtime.js";

const RUNTIMES: Record<RuntimeName, Runtime> = {
  stub,
  terminal,
  command,
  worker,
  "claude-code": claudeCode,
  codex,
  pi,
};

export function runtimeOf(seat: SeatPlan): Runtime {
  return RUNTIMES[seat.runtime];
}

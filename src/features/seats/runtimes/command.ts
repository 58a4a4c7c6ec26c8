import { findProgram } from "../../../platform/process/find-program.js";
import { questionOf } from "../../../platform/tmux/question.js";
import type { Runtime } from "./runtime.js";
import { isShellCommand, shellRefusal } from "./shell-prompt.js";
import { TypedChannel } from "./typed-channel.js";

/** Any interactive program. */
export const command: Runtime = {
  guidanceFile: "AGENTS.md",
  refusal: ({ name, command = [] }) => (isShellCommand(command) ? shellRefusal(name) : undefined),
  check: (request) => void findProgram(request.seat.command?.[0] ?? "", request),
  launch: async ({ seat: { command = [] }, env }) => ({ argv: command, env, resumed: false }),
  connect: (pane, _seat, changed) =>
    new TypedChannel(pane, changed, {
      ready: "paste-or-quiet",
      program: "any",
      state: async () => ((await questionOf(pane)) ? "needs_input" : "unknown"),
    }),
};

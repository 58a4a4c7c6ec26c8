import { findProgram } from "../../../platform/process/find-program.js";
import { asksPassword } from "../../../platform/tmux/question.js";
import type { LaunchRequest, Runtime } from "./runtime.js";
import { shellRefusal } from "./shell-prompt.js";
import { TypedChannel } from "./typed-channel.js";

function shell(request: LaunchRequest): string {
  return findProgram(request.env.SHELL || "/bin/sh", request);
}

/** The caller's shell. It is not a login shell, whose profile could replace the PATH that holds `rig`. */
export const terminal: Runtime = {
  refusal: ({ name }) => shellRefusal(name),
  check: (request) => void shell(request),
  launch: async (request) => ({
    argv: [shell(request)],
    env: request.env,
    resumed: false,
    insideTmux: true,
  }),
  connect: (pane, _seat, changed) =>
    new TypedChannel(pane, changed, {
      ready: "now",
      program: "shell",
      // Raw text answers any other question as it is. A password must be known for one, or it would be stored.
      state: async () => (!pane.blank && (await asksPassword(pane)) ? "needs_input" : "unknown"),
    }),
};

import { findProgram } from "../../../platform/process/find-program.js";
import { ASKING } from "../../../platform/tmux/paste.js";
import type { Runtime } from "./runtime.js";
import { TypedChannel } from "./typed-channel.js";

/** Any interactive program. */
export const command: Runtime = {
  guidanceFile: "AGENTS.md",
  check: (request) => void findProgram(request.seat.command?.[0] ?? "", request),
  launch: async ({ seat, env }) => ({ argv: seat.command ?? [], env, resumed: false, watched: true }),
  connect: (pane, _seat, changed) =>
    new TypedChannel(pane, changed, {
      ready: "paste-or-quiet",
      avoidQuestions: true,
      state: async () => ((await pane.expand(ASKING)) === "1" ? "needs_input" : "unknown"),
    }),
};

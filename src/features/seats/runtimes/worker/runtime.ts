import { WORKING_TITLE } from "../../../../api/work.js";
import { findProgram } from "../../../../platform/process/find-program.js";
import { programCommand } from "../../../../platform/process/node-command.js";
import type { Runtime } from "../runtime.js";

/**
 * A program that takes items. The pane runs a supervisor that is a client of the node like any other, which is why the
 * program and its item outlive the node.
 */
export const worker: Runtime = {
  refusal: ({ name: seat }) => ({
    message: `${seat} is a worker: it takes items, not messages.`,
    hint: `Use \`rig queue create --destination ${seat} --body "..."\`.`,
  }),
  check: (request) => void findProgram(request.seat.command?.[0] ?? "", request),
  launch: async ({ seat, env }) => ({
    argv: [...programCommand("supervisor"), String(seat.heartbeatSec), ...(seat.command ?? [])],
    env,
    resumed: false,
    watched: false,
  }),
  connect: (pane) => ({
    started: Promise.resolve(),
    state: async () => ((await pane.expand("#{pane_title}").catch(() => "")) === WORKING_TITLE ? "running" : "idle"),
    deliver: async () => ({ status: "failed", reason: "a worker takes items, and nothing can be typed into it" }),
    receipt: async () => "",
    close: () => {},
  }),
};

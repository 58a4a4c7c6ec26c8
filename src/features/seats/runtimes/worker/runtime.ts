import { PANE_SCRIPT, WORKING_TITLE } from "../../../../api/work.js";
import { findProgram } from "../../../../platform/process/find-program.js";
import type { Runtime } from "../runtime.js";
import { handOver, makePipes, removePipes } from "./hand-over.js";

/**
 * A program that takes items. It is run by the workers' supervisor, a client of the node like any other, which is why
 * the program and its item outlive the node. The pane shows its log, and has a shell that stands in for it.
 */
export const worker: Runtime = {
  refusal: ({ name: seat }) => ({
    message: `${seat} is a worker: it takes items, not messages.`,
    hint: `Use \`rig queue create --destination ${seat} --body "..."\`.`,
  }),
  check: (request) => void findProgram(request.seat.command?.[0] ?? "", request),
  launch: async ({ home, seat, env }) => ({
    argv: ["/bin/sh", "-c", PANE_SCRIPT, "worker", await makePipes(home, seat.name)],
    env,
    resumed: false,
  }),
  connect: (pane, seat, _changed, { home }) => ({
    started: handOver(home, seat, pane),
    state: async () => ((await pane.expand("#{pane_title}").catch(() => "")) === WORKING_TITLE ? "running" : "idle"),
    deliver: async () => ({ status: "failed", reason: "a worker takes items, and nothing can be typed into it" }),
    receipt: async () => "",
    close: () => {},
  }),
  forget: removePipes,
};

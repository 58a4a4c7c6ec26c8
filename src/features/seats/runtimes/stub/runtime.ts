import { withoutVariables } from "../../../../api/environment.js";
import { programCommand } from "../../../../platform/process/node-command.js";
import type { Runtime } from "../runtime.js";
import { TypedChannel } from "../typed-channel.js";
import { BUSY_TITLE, parseScript, SCRIPT_VARIABLE } from "./script.js";

const SMALL_HEAP = ["--max-semi-space-size=1", "--v8-pool-size=1"];

/** A stand-in for an agent. */
export const stub: Runtime = {
  guidanceFile: "AGENTS.md",
  check: ({ env }) => void parseScript(env[SCRIPT_VARIABLE]),
  launch: async ({ env }) => ({
    argv: programCommand("stub", ...SMALL_HEAP),
    // Each of these would slow every stub's start, and it needs neither.
    env: withoutVariables(env, ["NODE_OPTIONS", "NODE_EXTRA_CA_CERTS"]),
    resumed: false,
    watched: true,
  }),
  connect: (pane, _seat, changed) =>
    new TypedChannel(pane, changed, {
      ready: "paste",
      program: "stub",
      state: async () => ((await pane.expand("#{pane_title}")) === BUSY_TITLE ? "running" : "idle"),
    }),
};

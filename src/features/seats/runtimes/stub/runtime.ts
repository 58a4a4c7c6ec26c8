import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { withoutVariables } from "../../../../api/environment.js";
import { programCommand } from "../../../../platform/process/node-command.js";
import { resetPromptFolder } from "../asking/protocol.js";
import type { Runtime } from "../runtime.js";
import { appendSpend, spendFile } from "../spend.js";
import { StubChannel } from "./channel.js";
import { asks, PLACE_VARIABLE, parseScript, SCRIPT_VARIABLE, SPEND_VARIABLE, spends } from "./script.js";

const SMALL_HEAP = ["--max-semi-space-size=1", "--v8-pool-size=1"];

export function placeFile(home: string, seat: string): string {
  return join(home, "stubs", seat);
}

/** A stand-in for an agent. */
export const stub: Runtime = {
  guidanceFile: "AGENTS.md",
  printsChanges: true,
  check: ({ env }) => void parseScript(env[SCRIPT_VARIABLE]),
  async launch({ home, seat, env, occasion }) {
    const place = placeFile(home, seat.name);
    if (occasion !== "restore") rmSync(place, { force: true });
    const steps = parseScript(env[SCRIPT_VARIABLE]);
    resetPromptFolder(home, seat.name, steps.some(asks));
    const spent = spendFile(home, seat.name);
    // The file tells the node that this stub is worth following.
    if (steps.some(spends)) appendSpend(spent);
    return {
      argv: programCommand("stub", ...SMALL_HEAP),
      // Each of these would slow every stub's start, and it needs neither.
      env: {
        ...withoutVariables(env, ["NODE_OPTIONS", "NODE_EXTRA_CA_CERTS"]),
        [PLACE_VARIABLE]: place,
        [SPEND_VARIABLE]: spent,
      },
      resumed: existsSync(place),
    };
  },
  connect: (pane, seat, changed, { home }) => new StubChannel(pane, changed, home, seat.name),
  forget(home, seat) {
    rmSync(placeFile(home, seat), { force: true });
    resetPromptFolder(home, seat, false);
  },
};

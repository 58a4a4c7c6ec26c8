import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import {
  type Environment,
  NODE_SECRETS,
  SEAT_NAME_VARIABLE,
  SEAT_TOKEN_VARIABLE,
  TERMINAL_VARIABLES,
  withoutVariables,
} from "../../api/environment.js";
import { programPath } from "../../base/programs.js";
import { shellWords } from "../../base/shell.js";
import type { SeatPlan } from "./spec/plan.js";

/** What marks a process as running inside a particular agent. Their settings and keys are not among these. */
const AGENT_IDENTITY = [
  /^CLAUDECODE$/,
  /^CLAUDE_(PID|PROJECT_DIR|ENV_FILE|PLUGIN_ROOT)$/,
  /^CLAUDE_CODE_(ENTRYPOINT|SSE_PORT|CHILD_SESSION|SESSION_\w+|MESSAGING_\w+)$/,
  /^CODEX_(THREAD_ID|SESSION_ID|SANDBOX\w*|CI)$/,
  /^PI_(CODING_AGENT|SESSION_\w+)$/,
  /^OPENRIG_(NODE_ID|RUNTIME)$/,
  /^RIGMESH_(AGENT_SETUP|MCP_\d+)$/,
];
/** These describe the caller's terminal and folder, not the seat's. */
const CALLER_ONLY = [...TERMINAL_VARIABLES, "OLDPWD", "_"];
/** The names that a rig file set for this seat, so that a rig started from inside it does not inherit them. */
const OWN_VARIABLES = "RIGMESH_SEAT_VARIABLES";

export interface SeatIdentity {
  home: string;
  token: string;
}

function binFolder(home: string): string {
  return join(home, "bin");
}

/** Puts a `rig` in the home that runs this very build on this very Node, however the package was installed. */
export function installRigCommand(home: string): void {
  mkdirSync(binFolder(home), { recursive: true });
  const script = `#!/bin/sh\nexec ${shellWords([process.execPath, programPath("rig")])} "$@"\n`;
  for (const name of ["rig", "openrig", "openmontage"]) {
    const path = join(binFolder(home), name);
    // Seats may be running the old one.
    writeFileSync(`${path}.new`, script, { mode: 0o700 });
    renameSync(`${path}.new`, path);
  }
}

export function seatEnvironment(caller: NodeJS.ProcessEnv, seat: SeatPlan, { home, token }: SeatIdentity): Environment {
  const foreign = Object.keys(caller).filter((name) => AGENT_IDENTITY.some((pattern) => pattern.test(name)));
  const callersOwn = caller[OWN_VARIABLES]?.split(" ").filter((name) => name !== "PATH" && name !== "HOME") ?? [];
  const inherited = withoutVariables(caller, [...NODE_SECRETS, ...CALLER_ONLY, ...foreign, ...callersOwn]);
  const env = { ...inherited, ...seat.env };
  return {
    ...env,
    PWD: seat.cwd,
    PATH: [binFolder(home), env.PATH ?? "/usr/local/bin:/usr/bin:/bin"].join(delimiter),
    OPENRIG_HOME: home,
    [SEAT_NAME_VARIABLE]: seat.name,
    [SEAT_TOKEN_VARIABLE]: token,
    [OWN_VARIABLES]: Object.keys(seat.env).join(" "),
  };
}

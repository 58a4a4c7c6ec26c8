import { createHash } from "node:crypto";
import { homeFrom } from "../../../api/home.js";
import { programPath } from "../../../base/programs.js";

/** What a service manager is asked to run. It holds no secret: the node reads its saved settings. */
export interface Service {
  name: string;
  home: string;
  argv: string[];
  env: Record<string, string>;
}

/** A service manager, as the files and commands that drive it. */
export interface Manager {
  file: string;
  text: string;
  /** Succeeds if the manager is there for this user. */
  probe: string[];
  /** Enable the service and start it anew. */
  install: Step[];
  /** Run while the file is still there. */
  uninstall: Step[];
}

export interface Step {
  argv: string[];
  /** If set, the step may fail, and this is what the user is then told; empty for nothing. */
  ifRefused?: string;
}

/** A manager starts programs with next to no environment, and seats need these to find and run their agents. */
const CARRIED = ["PATH", "LANG", "SHELL"];

/** Each home has a service of its own. */
export function serviceFor(home: string, env: NodeJS.ProcessEnv): Service {
  const suffix = home === homeFrom({}) ? "" : `-${createHash("sha256").update(home).digest("hex").slice(0, 8)}`;
  const carried = CARRIED.flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  return {
    name: `rigmesh${suffix}`,
    home,
    argv: [process.execPath, programPath("rig"), "daemon", "run", "--service"],
    env: { ...Object.fromEntries(carried), OPENRIG_HOME: home },
  };
}

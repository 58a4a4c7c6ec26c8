import { createHash } from "node:crypto";
import { join } from "node:path";
import { homeFrom } from "../../../api/home.js";
import { binFolder } from "../../../platform/process/home-commands.js";
import type { Argv } from "../../../platform/process/node-command.js";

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
  probe: Argv;
  /** Enable the service and start it anew. */
  install: Step[];
  /** Run while the file is still there. */
  uninstall: Step[];
}

export interface Step {
  argv: Argv;
  /** If set, the step may fail, and this is what the user is then told; empty for nothing. */
  ifRefused?: string;
}

/** A manager starts programs with next to no environment. Seats need these to find their agents, logins and history. */
const CARRIED = [
  /^(PATH|SHELL|LANG|LC_ALL|LC_CTYPE|TZ|XDG_(CONFIG|DATA|STATE|CACHE)_HOME)$/,
  /^(CLAUDE_CONFIG_DIR|CODEX_(SQLITE_)?HOME|PI_CODING_AGENT_(SESSION_)?DIR)$/,
  /^(CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY)|AWS_(PROFILE|REGION)|CLOUD_ML_REGION|ANTHROPIC_VERTEX_PROJECT_ID)$/,
  /^(GIT_CONFIG_GLOBAL|GH_CONFIG_DIR|GNUPGHOME|NVM_DIR|VOLTA_HOME|(ASDF|MISE)_DATA_DIR)$/,
  /^(NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|CODEX_CA_CERTIFICATE)$/,
];
/** Carried too, unless the value may hold a password or a key. */
const ADDRESS = /^((HTTPS?|ALL|NO)_PROXY|(ANTHROPIC|OPENAI)_BASE_URL|OLLAMA_HOST)$/i;
const PLAIN_ADDRESS = /^(\w+:\/\/)?[^@?/]*(\/(v?\d+\/?)?(,[^@?]*)?)?$/;
const AGENT_KEY = /^((ANTHROPIC|OPENAI|CODEX)_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN)$/;

function isCarried(name: string, value: string): boolean {
  return CARRIED.some((pattern) => pattern.test(name)) || (ADDRESS.test(name) && PLAIN_ADDRESS.test(value));
}

/** The variables of `env` that seats would miss, and that are kept out of the service's file as secrets. */
export function withheldVariables(env: NodeJS.ProcessEnv): string[] {
  const needed = Object.keys(env).filter((name) => env[name] && (ADDRESS.test(name) || AGENT_KEY.test(name)));
  return needed.filter((name) => !isCarried(name, env[name] ?? ""));
}

/** Each home has a service of its own. */
export function serviceFor(home: string, env: NodeJS.ProcessEnv): Service {
  const suffix = home === homeFrom({}) ? "" : `-${createHash("sha256").update(home).digest("hex").slice(0, 8)}`;
  const carried = Object.entries(env).flatMap(([name, value]) =>
    value && isCarried(name, value) ? [[name, value]] : [],
  );
  return {
    name: `rigmesh${suffix}`,
    home,
    // The home's `rig` outlasts an upgrade of Node. systemd takes no quote or backslash in a program's own path.
    argv: ["/bin/sh", join(binFolder(home), "rig"), "daemon", "run", "--service"],
    env: { ...Object.fromEntries(carried), OPENRIG_HOME: home },
  };
}
